"""Writers that race: threads, processes and clients. RACE_PICTURES=200 RACE_WRITERS=8 is the full run."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from random import Random

import pytest

import palettedb
import palettedb_client
from palettedb.collection import skip_copies
from palettedb_core import Item, Skipped
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import encoded, jpeg, synthetic

PICTURES = int(os.environ.get("RACE_PICTURES", 10))
WRITERS = int(os.environ.get("RACE_WRITERS", 2))  # processes, and as many gRPC clients
SIZE = (400, 300)


def version(number, writer):
    """The original, or one of three resaves."""
    image = synthetic(number, SIZE)
    size, quality = ((SIZE, 92), (SIZE, 75), ((320, 240), 85), ((360, 270), 80))[writer % 4]
    return encoded(image.resize(size), quality=quality)


def race(place, writer, start):
    """Uploads every picture, alone or a few at a time, and then edits a field of its own."""
    opened = palettedb.open if isinstance(place, os.PathLike) else palettedb_client.connect
    uploads = [Item(f"{n}/{writer}", version(n, writer), {"picture": n}) for n in range(PICTURES)]
    random, skipped = Random(writer), []
    with opened(place) as db:
        db.query(uploads[0].image)
        start.wait(300)
        while uploads:
            size = random.choice((1, 1, 4))
            report, uploads = db.index(uploads[:size], skip_copies=True), uploads[size:]
            assert not report.failed
            skipped += report.skipped
        start.wait(1200)
        for step in range(PICTURES):
            if step % 2:
                db.update_metadata("shared", {f"{writer}/{step}": step})
            else:
                db.index([Item("shared", jpeg(999), {f"{writer}/{step}": step})], merge_metadata=True)
    return skipped


def test_racing_writers_store_each_picture_once_and_lose_no_edit(db, tmp_path):
    db.index([Item("shared", jpeg(999))])
    spawn = multiprocessing.get_context("spawn")
    with (
        Server(db, Settings(port=0, workers=2 * WRITERS)) as server,
        spawn.Manager() as manager,
        ProcessPoolExecutor(WRITERS, spawn) as processes,
        ThreadPoolExecutor(WRITERS) as threads,
    ):
        start = manager.Barrier(2 * WRITERS)
        runs = [processes.submit(race, tmp_path / "db", writer, start) for writer in range(WRITERS)]
        runs += [threads.submit(race, server.address, WRITERS + each, start) for each in range(WRITERS)]
        skipped = [each for run in runs for each in run.result()]
    stored = [id for id in db.ids() if id != "shared"]
    assert sorted(int(id.split("/")[0]) for id in stored) == list(range(PICTURES))
    assert len(skipped) == PICTURES * (2 * WRITERS - 1)
    assert all(
        each.copy_of in stored and each.copy_of.split("/")[0] == each.id.split("/")[0] for each in skipped
    )
    assert len(db.get("shared").metadata) == 2 * WRITERS * PICTURES


@pytest.fixture
def meanwhile(db, monkeypatch):
    """Has another thread write after an `index` has searched, and before it takes the write lock."""

    def arrange(interfere):
        write = db.collection.write

        def late(*arguments, **options):
            monkeypatch.undo()
            other = threading.Thread(target=interfere)
            other.start()
            other.join()
            return write(*arguments, **options)

        monkeypatch.setattr(db.collection, "write", late)

    return arrange


def upload(db, *ids):
    batch = [Item(id, jpeg(1), {"live": True}) for id in ids]
    return db.index(batch, skip_copies=True, among={"live": True}).skipped


def test_a_copy_that_arrives_after_the_search_is_seen(db, meanwhile):
    meanwhile(lambda: upload(db, "rival"))
    assert upload(db, "a", "b") == [Skipped(id, "rival", "identical") for id in "ab"]


def test_a_copy_that_comes_among_after_the_search_is_seen(db, meanwhile):
    db.index([Item("draft", jpeg(1))])
    meanwhile(lambda: db.update_metadata("draft", {"live": True}))
    assert upload(db, "a") == [Skipped("a", "draft", "identical")]


@pytest.mark.parametrize(
    "remove",
    [
        lambda db: db.delete("old"),
        lambda db: db.index([Item("old", jpeg(2), {"live": True})]),
        lambda db: db.update_metadata("old", {"live": None}),
    ],
    ids=["deleted", "replaced", "no longer among"],
)
def test_nothing_is_skipped_for_an_original_that_goes_after_the_search(db, meanwhile, remove):
    upload(db, "old")
    meanwhile(lambda: remove(db))
    assert upload(db, "a", "b") == [Skipped("b", "a", "identical")]
    assert db.get("a")


def test_another_original_takes_the_place_of_one_that_goes(db, meanwhile):
    db.index([Item(id, jpeg(1), {"live": True}) for id in ("first", "second")])
    meanwhile(lambda: db.delete("first"))
    assert upload(db, "a") == [Skipped("a", "second", "identical")]


def test_nothing_is_skipped_for_an_item_that_then_fails(db, meanwhile):
    meanwhile(lambda: db.index([Item("a", jpeg(2), origin="there")]))
    report = db.index([Item(id, jpeg(1), origin="here") for id in "ab"], skip_copies=True)
    assert ([each.reason for each in report.failed], report.skipped, report.indexed) == (["id_taken"], [], 1)


@pytest.mark.parametrize("original_goes", [False, True])
def test_under_the_lock_only_what_arrived_is_searched(db, meanwhile, original_goes):
    db.index([Item(str(n), jpeg(n), {"live": True}) for n in range(2 - original_goes, 8)])
    searched, search_for = [], skip_copies.search_for

    def noted(records, *given):
        with ThreadPoolExecutor(1) as other:  # the lock may be reentrant
            searched.append((len(records.view.allowed), other.submit(is_locked).result()))
        return search_for(records, *given)

    def is_locked():
        if is_free := db.collection.store.environment.writing.acquire(blocking=False):
            db.collection.store.environment.writing.release()
        return not is_free

    meanwhile(lambda: (db.index([Item("late", jpeg(9), {"live": True})]), db.delete("1")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(skip_copies, "search_for", noted)
        assert upload(db, "a") == []
    assert searched == ([(7, False), (7, False)] if original_goes else [(6, False), (1, True)])
