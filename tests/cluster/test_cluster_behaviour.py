"""The behaviour suite, against two shards of two replicas, and the answers of one machine."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import pytest

import palettedb
import palettedb_client
from palettedb.collection.rows import packed_row, stored_picture
from palettedb.collection.skip_copies import CopyCheck
from palettedb.evaluation.cases import made_cases
from palettedb_cluster import database
from palettedb_cluster.ledger import ledger
from palettedb_cluster.ledger.commit import committing
from palettedb_cluster.shards import Shard
from palettedb_cluster.transfer import copy_in
from palettedb_core import METHODS, File, InvalidArgumentError, Item, Move, NotFoundError, Skipped
from palettedb_core.labels import from_folders
from pictures import items, jpeg
from serving import wait_until
from test_behaviour_features import *  # noqa: F403
from test_behaviour_files import test_a_copy_with_a_companion_of_its_own_stays_by_the_records_alone  # noqa: F401
from test_behaviour_frames import *  # noqa: F403
from test_behaviour_pdf import *  # noqa: F403
from test_behaviour_records import *  # noqa: F403
from test_behaviour_search import *  # noqa: F403
from test_behaviour_tenants import *  # noqa: F403
from test_behaviour_tuning import *  # noqa: F403
from test_behaviour_tuning import QUICK
from test_behaviour_values import *  # noqa: F403
from test_behaviour_vectors import *  # noqa: F403
from test_behaviour_videos import *  # noqa: F403

del test_it_keeps_no_thumbnail_of_a_description_that_has_one  # noqa: F821  (it reads a folder)


@pytest.fixture
def hashed(created):
    return created("hashed", features=["copies", "similar", "pdq"])


@pytest.fixture
def blocklist(created):
    return created("blocklist", thumbnails=False)


def in_shard(number, prefix):
    return next(id for n in range(99) if Shard(number, 2).holds(id := f"{prefix}{n}"))


def test_indexing_a_file_again_fills_in_the_detail_that_its_record_lacks(four, name, api):
    """In place of the suite's own, which reaches into a folder."""
    api.index(items(2))
    with committing(four.members[0].node.ledger, name) as commit:
        head, generation = commit.head("p00000")._replace(extras={}), commit.generation
        commit.put(head._replace(row=packed_row(stored_picture(head), generation, {})))
    assert (api.info().lacking_detail, api.get("p00000").has_detail) == (1, False)
    assert api.index(items(2), skip_copies=True).unchanged == 1
    assert (api.info().lacking_detail, api.get("p00000").has_detail) == (0, True)


@pytest.mark.parametrize("method", METHODS)
def test_the_shards_together_give_one_machines_answers(gallery, embedded, edited_cat, method):
    for subject in ({"image": edited_cat}, {"image": jpeg(999)}, {"like": "coffee"}):
        options = {"k": 20, "method": method, "exact": True, **subject}
        assert gallery.query(**options) == embedded.query(**options)


def test_listings_are_those_of_one_machine(gallery, embedded):
    assert list(gallery.ids()) == list(embedded.ids())
    assert gallery.fields() == embedded.fields()
    assert gallery.query_colors(["navy"], 30) == embedded.query_colors(["navy"], 30)
    assert gallery.query_colors(["tan", "brown"], 30) == embedded.query_colors(["tan", "brown"], 30)
    assert [gallery.get(id) for id in ("coffee", "p00003")] == [
        embedded.get(id) for id in ("coffee", "p00003")
    ]
    assert gallery.duplicates(level="edited") == embedded.duplicates(level="edited")


def test_auto_is_as_accurate_as_on_one_machine(gallery, embedded):
    edits = list(made_cases(embedded.collection, 24, seed=3)[1])

    def firsts(db):
        found = db.query_batch([case.picture.pictures[0].pixels for case in edits], k=1)
        return [(hits[0].id, hits[0].relation) for hits in found]

    assert firsts(gallery) == firsts(embedded)


def test_groups_of_values_that_chain_across_shards(four, db):
    values = [1, 1.0, True, "1", ["x", "y"], ["y", "z"], ["z", "w"], "w", [], None]
    db.index(
        Item(f"{n:02}", jpeg(n % 30), {"big": max(n - 36, 0), "mixed": values[n % 10]}) for n in range(40)
    )
    copy_in(db, four.url, "listings")
    with four.connect(collection="listings") as api:
        for seed, field, k, offset in product(range(3), ("big", "mixed"), (2, 20), (0, 2)):
            options = {"k": k, "method": "gmrf", "group_by": field, "offset": offset}
            assert api.query(jpeg(seed), **options) == db.query(jpeg(seed), **options)


def test_files_move_and_are_chosen_across_shards(api):
    old, new, twin = in_shard(0, "old"), in_shard(1, "new"), in_shard(0, "twin")
    api.index([Item(id, jpeg(1), {"n": 1}, "/a", File(f"/a/{id}", "stamp")) for id in (old, twin)])
    digest = hashlib.sha256(jpeg(1)).hexdigest()
    assert (
        api.move([Move(id=old, digest=digest, new_id=new, origin="/b", file=File(f"/b/{new}", "moved"))]) == 1
    )
    assert (sorted(api.ids()), api.count(), api.get(new).metadata) == ([new, twin], 2, {"n": 1})
    assert api.stamps("/b") == {new: "moved"}
    assert [each.file.path for each in api.files([twin, old, new])] == [f"/a/{twin}", f"/b/{new}"]
    for keeper in (twin, new):
        api.choose(keep=keeper, forget=[twin, new])
        assert [group.keeper for group in api.duplicates()] == [keeper]
    api.choose(apart=[twin, new])
    assert api.duplicates() == []


def test_of_racing_uploads_through_every_server_one_is_stored(four, name, api):
    def upload(number):
        with palettedb_client.connect(four.members[number].address, collection=name) as db:
            for n in range(8):
                db.index([Item(f"{n}/{number}", jpeg(n))], skip_copies=True)
                db.update_metadata("shared", {f"{n}/{number}": True})

    api.index([Item("shared", jpeg(99))])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(upload, range(4)))
    assert [id.partition("/")[0] for id in api.ids()] == [*"01234567", "shared"]
    assert len(api.get("shared").metadata) == 32


@pytest.mark.parametrize("change", ["arrives", "leaves", "is one of two that leaves"])
def test_skip_copies_sees_what_changed_after_its_search(api, monkeypatch, change):
    first, second, update, calls = in_shard(0, "a"), in_shard(1, "b"), CopyCheck.update, []
    stored, then, original = {
        "arrives": ([], lambda: api.index([Item(second, jpeg(1))]), second),
        "leaves": ([first], lambda: api.delete(first), None),
        "is one of two that leaves": ([first, second], lambda: api.delete(first), second),
    }[change]
    api.index([Item(id, jpeg(1)) for id in stored])

    def then_change(check, may_search):
        is_done = update(check, may_search)
        calls.append(check)
        if len(calls) == 2:  # the last before the lock
            changing.submit(then).result()
        return is_done

    monkeypatch.setattr(CopyCheck, "update", then_change)
    with ThreadPoolExecutor(1) as changing:
        skipped = api.index([Item("upload", jpeg(1))], skip_copies=True).skipped
    assert skipped == ([Skipped("upload", original, "identical")] if original else [])


def test_a_delete_by_a_filter_goes_on_past_a_page(api, monkeypatch):
    monkeypatch.setattr(database, "_DOOMED_PAGE", 3)
    monkeypatch.setattr(ledger, "PAGE_ROWS", 2)
    api.index(items(20))
    assert api.delete(where={"even": True}) == 10
    assert (api.count(), api.count({"even": False}), api.count({"even": True})) == (10, 10, 0)


def test_every_server_takes_up_a_tune(four, name, api, blues, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "TUNED_PICTURES", 4)  # a sample, and the labelled pictures
    api.index(blues)
    result = api.tune("gmrf", from_folders(api.ids()), refit_palette=True, **QUICK)
    assert result.palette_refitted and result.after.acc_at_1 == 1
    key = four.members[0].node.ledger.head(name).key
    for member in four.members:
        with member.node.follower.cache.use(key) as replica:
            own = replica.db.info()
        assert (own.palette_fitted, own.parameters["gmrf"]) == (True, result.parameters)
    api.index([replace(blues[0], id="later")])
    api.backup(tmp_path / "copy")
    with palettedb.open(tmp_path / "copy") as copy:
        assert copy.info().palette_fitted
        assert api.query(blues[0].image, method="gmrf") == copy.query(blues[0].image, method="gmrf")
    bases = f"select distinct basis from palettedb.records where collection = '{key}'"
    wait_until(lambda: len(four.sql(bases)) == 1)
    assert api.check().problems == ()


def test_collections_are_apart_and_a_drop_reaches_every_folder(four, api):
    api.create_collection("brief")
    with pytest.raises(InvalidArgumentError, match="already exists"):
        api.create_collection("brief")
    key = four.members[0].node.ledger.head("brief").key
    with four.connect(collection="brief") as brief:
        brief.index(items(4))
        assert ("brief" in api.collections(), api.query(jpeg(0)), api.get("p00000")) == (True, [], None)
        wait_until(lambda: len(list(four.root.glob(f"*/{key.hex}*"))) == 4)
        api.drop_collection("brief")
        for call in (
            brief.count,
            lambda: brief.get("a"),
            lambda: brief.query(jpeg(0)),
            lambda: brief.delete("a"),
        ):
            with pytest.raises(NotFoundError, match="no collection 'brief'"):
                call()
    wait_until(lambda: not list(four.root.glob(f"*/{key.hex}*")))
    assert four.sql(f"select 1 from palettedb.records where collection = '{key}'") == []
