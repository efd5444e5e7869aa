"""Records of many frames in PostgreSQL, in the copies and between the servers."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest

import palettedb
from animations import film
from palettedb.collection.query import Query
from palettedb.collection.skip_copies import CopyCheck
from palettedb.pictures.sources import Source
from palettedb.tuning import fitted_palettes
from palettedb_cluster import codec
from palettedb_cluster.ledger import ledger, upkeep
from palettedb_cluster.node import Node
from palettedb_cluster.record_store import LedgerStore
from palettedb_cluster.shards import WHOLE, Shard
from palettedb_cluster.transfer import copy_in
from palettedb_core import File, Item, Move, Skipped, StorageError
from pictures import items, jpeg

FILMS = {"a": film([1, 2, 3]), "b": film([4, 5])}


def holders(db, seed):
    return [hit.id for hit in db.query(jpeg(seed), level="edited")]


def move(id, new_id, file):
    return Move(
        id=id,
        digest=hashlib.sha256(file).hexdigest(),
        new_id=new_id,
        origin="",
        file=File(f"/{new_id}", "stamp"),
    )


def entries(db):
    return [db.collection.entry(id)[0] for id in db.ids()]


def blocks_on_disk(cluster):
    """Where and by which transaction each piece of the later frames was written."""
    ((toast,),) = cluster.sql("select reltoastrelid::regclass::text from pg_class where relname = 'frames'")
    return cluster.sql(f"select ctid::text, xmin::text from {toast} order by 1")


def blocks_in_copy(member):
    member.db.count({"catch": "up"})
    (replica,) = member.node.follower.cache.opened()
    with replica.db.collection.store.read() as reader:
        return {id: reader.record_value(reader.serial(id)).later for id in replica.db.ids()}


def test_no_edit_of_a_head_writes_the_later_frames_again(cluster):
    db = (member := cluster.add()).db
    db.index(Item(id, file) for id, file in FILMS.items())
    on_disk, in_copy = blocks_on_disk(cluster), blocks_in_copy(member)
    assert on_disk and [len(in_copy[id]) for id in "ab"] == [2, 1]
    db.update_metadata("a", {"n": 1})
    db.choose(keep="b")
    assert db.index([Item("b", FILMS["b"], {"n": 2})]).unchanged == 0
    assert blocks_in_copy(member) == in_copy
    assert db.move([move("a", "b", FILMS["a"]), move("b", "a", FILMS["b"])]) == 2
    assert blocks_in_copy(member) == {"a": in_copy["b"], "b": in_copy["a"]}
    assert db.move([move("b", "c", FILMS["a"])]) == 1
    assert blocks_in_copy(member) == {"a": in_copy["b"], "c": in_copy["a"]}
    assert blocks_on_disk(cluster) == on_disk
    for each in (db, cluster.add().db):
        assert (holders(each, 3), holders(each, 5), each.get("c").metadata) == (["c"], ["a"], {"n": 1})
    assert db.check().problems == ()


def test_a_move_takes_the_frames_to_another_shard_and_over_a_twin(api):
    old, new = (next(id for id in "abcdefgh" if Shard(number, 2).holds(id)) for number in (0, 1))
    api.index(Item(id, FILMS["a"]) for id in (old, "twin"))
    assert holders(api, 3) == [old, "twin"]
    api.move([move(old, new, FILMS["a"])])
    assert holders(api, 3) == [new, "twin"]
    api.move([move("twin", new, FILMS["a"])])
    assert (holders(api, 3), api.count(), api.check().problems) == ([new], 1, ())


def test_a_record_that_goes_takes_its_frames_and_their_bytes_along(cluster):
    db = cluster.add().db
    db.index([Item("a", jpeg(9))])
    still = db.info().disk_bytes
    db.index(Item(id, file) for id, file in FILMS.items())
    assert db.info().disk_bytes > 3 * still
    db.index([Item("a", jpeg(9))])
    db.delete("b")
    assert (cluster.sql("select from palettedb.frames"), db.info().disk_bytes) == ([], still)
    assert holders(db, 2) == holders(db, 5) == []


def test_a_page_is_bounded_in_bytes(cluster, monkeypatch):
    member = cluster.add()
    member.db.index([*(Item(f"film {n}", film([n, 10 + n])) for n in range(5)), *items(2, 20)])
    ((largest,),) = cluster.sql("select max(bytes) from palettedb.frames")
    key = member.node.ledger.head("").key
    for limit, length in ((2 * largest, 2), (1, 1)):
        monkeypatch.setattr(ledger, "PAGE_BLOCK_BYTES", limit)
        page = member.node.ledger.page(key, WHOLE, 0)
        assert (page.end, [len(each.entry.later) for each in page.writes]) == (length, [1] * length)
    member.close()
    fresh = cluster.add().db
    assert ([holders(fresh, 10 + n) for n in range(5)], fresh.count({"even": True})) == (
        [[f"film {n}"] for n in range(5)],
        1,
    )


def test_a_copy_keeps_frames_under_new_palettes(cluster, cli, db, tmp_path, monkeypatch):
    db.index([Item("a", FILMS["a"]), Item("pages", film([4, 5], "TIFF")), *items(2, 6)])
    copy_in(db, cluster.url, "")
    member = cluster.add()
    assert member.db.query(like="a") == db.query(like="a")
    palettes = fitted_palettes(db.collection)
    db.collection.refit(palettes, {})
    monkeypatch.setattr(upkeep, "restate", lambda *_: None)  # so that the tables keep the old rows
    LedgerStore(member.node, "").refit(palettes, {})
    member.db.update_metadata("a", {"n": 1})  # its head and its block now differ in basis
    db.update_metadata("a", {"n": 1})
    assert cli("copy", cluster.url, tmp_path / "out").status == 0
    member.db.backup(tmp_path / "backup")
    for folder in ("out", "backup"):
        with palettedb.open(tmp_path / folder) as copy:
            assert (entries(copy), copy.check().problems) == (entries(db), ())


@pytest.mark.parametrize("mending", ["file", "description", "delete"])
@pytest.mark.parametrize(
    "damage",
    [
        "update palettedb.frames set pictures = set_byte(pictures, 900, get_byte(pictures, 900) # 1)",
        "update palettedb.frames set columns = set_byte(columns, 9, get_byte(columns, 9) # 1)",
        "update palettedb.frames set basis = basis # 1",
        "delete from palettedb.frames",
    ],
    ids=["pictures", "columns", "basis", "missing"],
)
def test_damaged_later_frames_are_named_and_can_be_mended(four, name, api, damage, mending, tmp_path):
    api.index([item := Item("a", FILMS["a"])])
    four.sql(f"{damage} where collection = '{four.members[0].node.ledger.head(name).key}'")
    (problem,) = api.check().problems
    assert "the record 'a' fails its checksum" in problem
    for call in (lambda: api.thumbnail("a", 0.25), lambda: api.backup(tmp_path / "backup")):
        with pytest.raises(StorageError, match="'a' fails its checksum"):
            call()
    if mending == "delete":
        assert api.delete("a") == 1
    else:
        report = api.index([item] if mending == "file" else palettedb.describe([item]))
        assert (report.indexed, report.unchanged) == (1, 0)
    assert (api.check().problems, holders(api, 3)) == ((), [] if mending == "delete" else ["a"])


def test_the_last_releases_animations_are_counted_and_filled_in(cluster, cli, tmp_path):
    cluster.restore_release()
    reader = cluster.new_role()
    cluster.sql(f"alter role {urlsplit(reader).username} set default_transaction_read_only = on")
    assert cli("copy", reader, tmp_path / "out", "--collection", "films").out == "Copied 3 pictures.\n"
    with palettedb.open(tmp_path / "out") as out:
        assert out.info().lacking_frames == 2
    for shard in ("0/2", "1/2"):
        cluster.add(shard, has_names=True)
    with cluster.connect(collection="films") as db:
        assert (db.info().lacking_frames, db.get("gif").frames, holders(db, 3)) == (2, 1, [])
        files = {"gif": film([1, 2, 3], "GIF"), "tiff": film([4, 5], "TIFF")}
        report = db.index((Item(id, file) for id, file in files.items()), merge_metadata=True)
        assert (report.indexed, report.unchanged, report.replaced) == (2, 0, 0)
        assert (db.info().lacking_frames, db.get("gif").frames, db.get("gif").metadata) == (
            0,
            3,
            {"kind": "gif"},
        )
        assert (holders(db, 3), holders(db, 5), db.check().problems) == (["gif"], ["tiff"], ())


def test_a_query_of_many_frames_reaches_a_peer_whole():
    query = Query.of_source(Source.of(film([1, 2, 1]))).with_hash("5a" * 32)
    sent = codec.decode(codec.encode(query))
    assert sent.timeline == query.timeline and len(sent.timeline.showings) == 3
    assert [each.thumbnail for each in sent.pictures] == [each.thumbnail for each in query.pictures]
    assert np.array_equal(sent.columns[0]["pdq.hash"], query.columns[0]["pdq.hash"])


def test_under_the_lock_skip_copies_meets_the_arrivals_and_asks_no_shard(api, monkeypatch):
    update, ask, calls = CopyCheck.update, Node.ask, []

    def then_arrive(check, may_search):
        calls.append("outside" if may_search else "locked")
        is_done = update(check, may_search)
        if calls.count("outside") == 2 and may_search:
            with ThreadPoolExecutor(1) as other:
                other.submit(api.index, [Item("a", FILMS["a"])]).result()
        return is_done

    monkeypatch.setattr(CopyCheck, "update", then_arrive)
    monkeypatch.setattr(Node, "ask", lambda *given: calls.append("ask") or ask(*given))
    assert api.index([Item("still", jpeg(3))], skip_copies="edited").skipped == [
        Skipped("still", "a", "edited")
    ]
    assert calls == ["outside", "ask", "outside", "locked"]


def test_arrivals_are_unknown_only_once_history_is_lost(cluster, monkeypatch):
    monkeypatch.setattr(ledger, "PAGE_ROWS", 2)
    member = cluster.add()
    member.db.index(items(1))
    first = (store := LedgerStore(member.node, "")).arrivals(None)
    member.db.index(items(5, 1))
    member.db.delete("p00003")
    second = store.arrivals(first.mark)
    assert [each.record.id for each in second.entries] == ["p00001", "p00002", "p00004", "p00005"]
    assert first.entries == store.arrivals(second.mark).entries == []
    member.db.compact()
    assert store.arrivals(first.mark).entries is None
