"""What is particular to the embedded database. What it shares with the SDK has a suite of its own."""

import gc
import io
import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

import palettedb
from palettedb import CancelledError, InvalidArgumentError, Item, NotFoundError, StorageError
from palettedb.pictures import sources
from palettedb_core.cancellation import cancellable
from pictures import encoded, items, jpeg, photo, solid, synthetic
from profiles import WIDE_GAMUT


def test_only_a_vacant_folder_becomes_a_database(tmp_path):
    (tmp_path / "holiday.jpg").write_bytes(jpeg(0))
    with pytest.raises(NotFoundError):
        palettedb.open(tmp_path / "typo", create=False)
    with pytest.raises(InvalidArgumentError, match="other files"):
        palettedb.open(tmp_path)
    with pytest.raises(StorageError, match="is a file"):
        palettedb.open(tmp_path / "holiday.jpg")
    assert os.listdir(tmp_path) == ["holiday.jpg"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("grpc://127.0.0.1:50051", "connect"), (os.fsdecode(b"caf\xe9"), "UTF-8"), ("", "path"), (7, "path")],
)
def test_what_cannot_name_a_folder_creates_nothing(db, tmp_path, monkeypatch, path, cause):
    monkeypatch.chdir(tmp_path)
    for call in (palettedb.open, db.backup):
        with pytest.raises(InvalidArgumentError, match=cause):
            call(path)
    assert os.listdir() == ["db"]


def test_a_loop_of_links_is_a_storage_error(db, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for call in (palettedb.open, db.backup):
        with pytest.raises(StorageError, match="loop"):
            call(tmp_path / "loop")


def test_a_failed_call_frees_its_items_without_the_collector(db):
    class Failing:
        def __iter__(self):
            yield Item("bad", np.zeros(3))
            raise ConnectionError

    db.index(items(2))  # compiling makes cycles of its own
    gc.disable()
    try:
        reference = weakref.ref(failing := Failing())
        with suppress(ConnectionError):
            db.index(failing)
        del failing
        assert reference() is None
    finally:
        gc.enable()


def test_one_picture_does_not_pass_for_a_batch(db):
    pixels = np.asarray(synthetic(1))
    for one in (pixels, pixels[..., 0], io.BytesIO(jpeg(1)), bytearray(jpeg(1)), "a.jpg", synthetic(1)):
        with pytest.raises(InvalidArgumentError, match="use query"):
            db.query_batch(one)
    for stack in (np.stack([pixels] * 2), np.stack([pixels[..., 0]] * 2)):
        assert db.query_batch(stack) == [[], []]


def test_handles_on_one_folder_close_apart(db, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "db")
    with palettedb.open(tmp_path / "link") as other:
        other.index(items(2))
    other.close()
    assert db.count() == 2
    with pytest.raises(StorageError) as raised:
        other.count()
    assert raised.value.reason == "closed"


def test_close_waits_for_a_search(db):
    db.index(items(70))
    with ThreadPoolExecutor(1) as pool, db.collection.snapshot() as snapshot:
        closing = pool.submit(db.close)
        with pytest.raises(TimeoutError):
            closing.result(0.2)
        assert snapshot.id(69) == "p00069"
    closing.result()


def test_counting_and_deleting_load_no_compiler(db, tmp_path):
    db.index(items(70))
    script = """
import sys, palettedb
with palettedb.open(sys.argv[1]) as db:
    print(db.delete("p00002"), db.count({"even": True}), len(list(db.ids())), db.check().problems)
print("numba" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "db"], text=True)
    assert output == "1 34 69 ()\nFalse\n"


def test_a_forked_child_is_refused_and_the_parent_goes_on(db, tmp_path):
    script = """
import os, sys, palettedb
db = palettedb.open(sys.argv[1])
if not os.fork():
    for use in (db.count, lambda: palettedb.open(sys.argv[1])):
        try:
            use()
        except palettedb.StorageError as error:
            print("forked" in error.message)
    sys.exit()
os.wait()
print(db.count())
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "db"], text=True)
    assert output == "True\nTrue\n0\n"


def test_ids_come_back_unchanged_and_ties_are_in_their_order(db):
    ids = ["B07YSTB5HX", "007", "a/b", "Füße 写真", "x" * 600, "x" * 599 + "y", "é" * 2048, "a\0", "a"]
    report = db.index(Item(id, jpeg(1)) for id in [*ids, "", "x" * 4097, 7])
    assert [failure.reason for failure in report.failed] == [
        "invalid_argument",
        "limit_exceeded",
        "invalid_argument",
    ]
    assert "empty" in report.failed[0].message
    listed = list(db.ids())
    assert sorted(listed) == sorted(ids) == [db.get(id).id for id in sorted(ids)]
    assert all(list(db.ids(after=id)) == listed[n + 1 :] for n, id in enumerate(listed))
    assert [hit.id for hit in db.query(jpeg(1), 4, "similar")] == sorted(ids)[:4]


def test_a_deleted_picture_is_gone_from_every_search_after_a_restart(tmp_path):
    def found(db):
        searches = [db.query(jpeg(n), 70, method) for method in palettedb.METHODS for n in (3, 69)]
        return {hit.id for hits in [*searches, db.query_colors(["red"], 70)] for hit in hits}

    with palettedb.open(tmp_path) as db:
        db.index(items(66))
        db.index(items(4, 66))
        assert found(db) >= {"p00003", "p00069"}
        assert [db.delete([id, "never"]) for id in ("p00003", "p00003", "p00069")] == [1, 0, 1]
        assert not found(db) & {"p00003", "p00069"}
    with palettedb.open(tmp_path) as db:
        assert not found(db) & {"p00003", "p00069"}
        assert db.get("p00003") is None and db.count() == 68


def test_a_narrow_filter_among_twenty_thousand_still_gives_k_hits(db):
    db.index(items(50))
    with db.collection.store.read() as reader:
        entries = [reader.entry(serial) for serial in range(50)]
    with db.collection.write() as writer:
        for n in range(20_000):
            entry = entries[n % 50]
            writer.put(
                entry._replace(
                    record=entry.record._replace(id=f"r{n}", metadata={"lot": n % 61}), thumbnail=b"-"
                )
            )
    for method in ("similar", "gmrf"):
        assert [hit.metadata for hit in db.query(jpeg(1), 10, method, {"lot": 7})] == [{"lot": 7}] * 10
        assert len(db.query(jpeg(1), 1000, method, {"lot": 7})) == db.count({"lot": 7}) == 328


def test_a_known_file_is_not_decoded_again(db, monkeypatch):
    db.index([Item("a", jpeg(0), {"v": 1}), Item("b", jpeg(1), {"v": 1})])
    hits, revision = db.query(jpeg(0), 2, "similar"), db.info().revision
    monkeypatch.delattr(sources, "decode_file")
    assert db.index([Item("a", jpeg(0), {"v": 1})]) == palettedb.IndexReport(1, 1)
    assert db.info().revision == revision
    assert db.index([Item("a", jpeg(0), {"v": True}), Item("b", jpeg(1), {"v": 1})]) == palettedb.IndexReport(
        2, 1
    )
    assert db.get("a").metadata["v"] is True
    assert [hit.score for hit in db.query(like="a", method="similar")] == [hit.score for hit in hits]


@pytest.mark.parametrize(
    "info", [{"transparency": (200, 30, 30)}, {"icc_profile": WIDE_GAMUT}], ids=["clear", "wide"]
)
def test_equal_samples_that_look_different_replace_the_stored_picture(db, info):
    image = solid((200, 30, 30))
    db.index([Item("a", image)])
    image.info |= info
    assert db.index([Item("a", image)]).unchanged == 0
    assert db.get("a").colors == db.colors(image) != db.colors(solid((200, 30, 30)))


def test_the_last_item_of_an_id_wins_even_if_it_was_stored_before(db):
    db.index([Item("a", jpeg(0))])
    digest = db.get("a").digest
    db.index([Item("a", jpeg(1)), Item("a", jpeg(0))])
    assert (db.get("a").digest, db.count(), db.check().problems) == (digest, 1, ())


def test_a_picture_from_elsewhere_does_not_take_an_id(db):
    report = db.index([Item("a", jpeg(0), origin="spring"), Item("a", jpeg(1), origin="autumn")])
    assert (report.indexed, [failure.reason for failure in report.failed]) == (1, ["id_taken"])
    assert "'spring'" in report.failed[0].message and "replace_other_origins" in report.failed[0].message
    edited, moved = Item("a", jpeg(2), origin="spring"), Item("a", jpeg(2), origin="archive")
    assert db.index([edited, moved]).indexed == 2 and db.get("a").origin == "archive"
    assert db.index([Item("a", jpeg(1), origin="autumn")], replace_other_origins=True).indexed == 1


def test_a_generator_may_reuse_or_close_what_it_yields(db, tmp_path):
    def reusing():
        frame = np.empty((96, 128, 3), np.uint8)
        for n in range(0, 12, 3):
            frame[:] = synthetic(n)
            yield Item(str(n), frame)
            with io.BytesIO(jpeg(n + 1)) as file:
                yield Item(str(n + 1), file)
            (tmp_path / "frame.jpg").write_bytes(jpeg(n + 2))
            yield Item(str(n + 2), tmp_path / "frame.jpg")

    assert db.index(reusing()).failed == []
    assert [hits[0].id for hits in db.query_batch(map(jpeg, range(12)), 1, "similar")] == [
        *map(str, range(12))
    ]


def test_what_came_before_a_failing_iterable_is_stored(db):
    def failing():
        yield from items(5)
        raise ConnectionError

    with pytest.raises(ConnectionError):
        db.index(failing())
    assert db.count() == 5


def test_an_endless_iterable_is_read_lazily_and_can_be_cancelled(db):
    taken, cancelled, file = [], threading.Event(), jpeg(0, (16, 12))

    def endless():
        while True:
            taken.append(len(taken))
            yield Item(str(taken[-1]), file)

    with cancellable(cancelled.is_set), pytest.raises(CancelledError):
        db.index(endless(), progress=lambda report: cancelled.set())
    assert 0 < db.count() <= len(taken) < 1000


def test_copies_of_stored_and_of_earlier_pictures_are_skipped(db):
    def smaller(name):
        return encoded(photo(name, 250), quality=70)

    db.index([Item("cat", photo("chelsea")), Item("cup", photo("coffee"))])
    report = db.index(
        [
            Item("cat again", smaller("chelsea")),
            Item("pilot", photo("astronaut")),
            Item("pilot again", smaller("astronaut")),
            Item("cup", smaller("coffee")),  # a picture is no copy of the one that it replaces
        ],
        skip_copies="edited",
    )
    assert [(each.id, each.copy_of) for each in report.skipped] == [
        ("cat again", "cat"),
        ("pilot again", "pilot"),
    ]
    assert (report.indexed, list(db.ids()), db.get("cup").width) == (2, ["cat", "cup", "pilot"], 250)


def test_compare_says_what_a_query_does(db):
    stored = encoded(photo("astronaut"))
    db.index([Item("pilot", stored)])
    for image, is_copy in ((photo("astronaut").crop((40, 30, 340, 360)), True), (photo("coffee"), False)):
        (hit,) = db.query(image)
        assert db.compare(image, stored) == palettedb.Comparison(hit.score, is_copy, hit.match, hit.relation)


def test_animations_are_identical_only_as_files(db):
    def animation(second):
        return encoded(photo("chelsea"), "GIF", save_all=True, append_images=[photo(second)])

    db.index([Item("a", animation("coffee")), Item("b", animation("coffee")), Item("c", animation("rocket"))])
    hits = db.query(animation("coffee"))
    assert {hit.id: (hit.is_copy, hit.match.identical) for hit in hits} == {
        "a": (True, True),
        "b": (True, True),
        "c": (False, False),
    }


def test_weights_are_stored_by_name_and_shared_with_a_method_s_parts(db):
    defaults = db.info().parameters
    with db.collection.write() as writer:
        writer.set_weights({"gmrf": {"r1": 1.0, "retired": 3.0}})
    db.collection.store_weights("auto", {**defaults["auto"], "texture": 1.5})
    stored = db.info().parameters
    assert stored["gmrf"] == {**defaults["gmrf"], "r1": 1.0}
    assert stored["similar"]["texture"] == stored["auto"]["texture"] == 1.5
    db.reset_tuning()
    assert db.info().parameters == defaults


def test_warming_up_stores_nothing(db):
    before = db.info()
    db.warm_up()
    assert db.info() == before


def test_a_thumbnail_is_a_small_jpeg(db):
    db.index([Item("pilot", photo("astronaut"))])
    with Image.open(io.BytesIO(db.thumbnail("pilot"))) as thumbnail:
        assert (thumbnail.format, thumbnail.size, db.get("pilot").width) == ("JPEG", (160, 160), 384)
    with pytest.raises(NotFoundError):
        db.thumbnail("nobody")
