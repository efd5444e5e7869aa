"""Nothing is lost: real processes, killed or out of room, on real files."""

import hashlib
import itertools
import json
import os
import random
import resource
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import palettedb
import worker
from palette_changes import rolled, row_fits_palettes
from palettedb import BusyError, InvalidArgumentError, NotFoundError, StorageError
from pictures import items, jpeg
from processes import running

KILLS = int(os.environ.get("PALETTEDB_TEST_KILLS", "4"))


def changes_until_killed(path, kind, seed):
    """The changes that a worker acknowledged, and the one that it was making."""
    with running("worker.py", path, kind, seed) as process:
        lines = [process.stdout.readline() for _ in range(4)]  # by now its kernels are loaded
        time.sleep(random.Random(seed).uniform(0, 0.4))
        process.kill()
        lines += process.stdout.readlines()
        assert process.wait() == -9
    changes = [json.loads(line) for line in lines[::2] if line.endswith("\n")]
    done = len(lines) // 2
    return changes[:done], changes[done] if len(changes) > done else {}


def staged(db):
    with db.collection.store.read() as reader:
        return reader.revision.manifest.staged


def test_every_acknowledged_write_survives_a_kill(tmp_path):
    path, numbers = tmp_path / "db", {id: n for n, id in enumerate(worker.IDS[:100])}
    with palettedb.open(path) as db:
        db.index(worker.item(*each) for each in numbers.items())
        weights = db.info().parameters["gmrf"]
    for seed, kind in zip(range(KILLS), itertools.cycle(["index", "delete", "tune", "refit"])):
        acknowledged, under_way = changes_until_killed(path, kind, seed)
        for change in acknowledged:
            numbers |= change.get("pictures", {})
            weights = change.get("weights", weights)
        with palettedb.open(path, create=False) as db:
            assert db.check().problems == () and not staged(db)
            assert db.info().parameters["gmrf"] in (weights, under_way.get("weights"))
            weights = db.info().parameters["gmrf"]
            for id in worker.IDS:
                record, before = db.get(id), numbers.get(id)
                numbers[id] = record and record.metadata["number"]
                assert numbers[id] in (before, under_way.get("pictures", {}).get(id, before))
                if record:
                    file = jpeg(numbers[id], worker.SIZE)
                    assert record.digest == hashlib.sha256(file).hexdigest()
                    assert row_fits_palettes(db, id, file)


def test_a_killed_refit_blocks_no_other_and_is_swept_by_the_next_write(db, tmp_path):
    db.index(items(300, size=worker.SIZE))
    stall = """
import sys, time, palettedb, palette_changes
db = palettedb.open(sys.argv[1])
db.collection.store.sizes = (4, 12, 40)
def stall(news):
    if news.done > 100:
        print(flush=True)
        time.sleep(600)
db.collection.refit(palette_changes.rolled(db), {}, stall)
"""
    with running("-c", stall, tmp_path / "db") as process:
        process.stdout.readline()
        db.delete("p00000")
        assert staged(db) and db.check().problems == ()
        with pytest.raises(BusyError):
            db.collection.refit(rolled(db), {})
    db.delete("p00001")
    assert not staged(db) and db.check().problems == () and not db.info().palette_fitted


def test_a_killed_reader_does_not_make_the_file_grow(db, tmp_path):
    hold = """
import sys, time, palettedb
with palettedb.open(sys.argv[1]).collection.store.read():
    print(flush=True)
    time.sleep(600)
"""
    db.index(items(1))
    with running("-c", hold, tmp_path / "db") as process:
        process.stdout.readline()
    time.sleep(1.1)  # readers are checked once a second
    before = db.info().disk_bytes
    for n in range(200):
        db.set_metadata("p00000", {"n": n})
    assert db.info().disk_bytes - before < 2**20


def test_another_process_writes_and_refits_beside_queries_and_writes(db, tmp_path):
    db.index(items(30))
    generations = set()
    with running("worker.py", tmp_path / "db", "refit", 0) as process:
        process.stdout.readline()
        for n in itertools.count(30):
            assert process.poll() is None
            db.index(items(1, n))
            for method in ("gmrf", "csd1"):
                assert db.query(jpeg(n), 1, method, {"even": {"exists": True}})[0].id == f"p{n:05}"
            generations.add(db.info().generation)
            if len(generations) > 4:
                break
            time.sleep(0.02)
    assert db.count({"number": {"exists": True}}) > 0
    assert all(row_fits_palettes(db, f"p{each:05}", jpeg(each)) for each in range(n + 1))
    assert db.check().problems == ()


def test_writes_made_during_a_refit_are_in_the_new_generation(db):
    db.index(items(20))
    before = db.info()

    def meanwhile(news):
        assert (db.info().generation, db.info().parameters) == (before.generation, before.parameters)
        assert db.query(jpeg(3), 1, "gmrf")[0].id == "p00003"
        db.index([*items(2, 20), palettedb.Item("p00001", jpeg(77))])
        db.delete("p00002")
        db.set_metadata("p00004", {"moved": True})

    db.collection.refit(rolled(db), {"gmrf": {"r1": 1.0}}, meanwhile)
    after = db.info()
    assert (after.generation, after.palette_fitted, after.count) == (before.generation + 1, True, 21)
    assert after.parameters["gmrf"] == {**before.parameters["gmrf"], "r1": 1.0}
    assert row_fits_palettes(db, "p00021", jpeg(21)) and row_fits_palettes(db, "p00001", jpeg(77))
    assert list(db.ids({"moved": True})) == ["p00004"] and db.check().problems == ()


def test_a_picture_described_before_a_switch_is_described_again(db):
    def switching():
        yield from items(3)
        db.collection.refit(rolled(db), {})

    db.index(switching())
    assert db.info().palette_fitted
    assert all(row_fits_palettes(db, f"p{n:05}", jpeg(n)) for n in range(3))


def test_a_stopped_refit_changes_nothing(db):
    db.index(items(20))
    db.collection.store.sizes = (2, 4, 8)

    def stop(news):
        if staged(db):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        db.collection.refit(rolled(db), {}, stop)
    assert not staged(db) and not db.info().palette_fitted and db.check().problems == ()


@contextmanager
def writing(db):
    """Adds pairs of pictures and deletes older pairs, each in one commit, until the block ends."""
    stop = threading.Event()

    def write():
        for n in itertools.count(100, 2):
            db.index(items(2, n, worker.SIZE))
            db.delete([f"p{n - 20:05}", f"p{n - 19:05}"])
            if stop.wait(0.005):
                return

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
        writer.result()


def test_a_tune_runs_beside_queries_and_writes(db):
    db.index(items(30))
    heard = []

    def query(news):
        heard.append(db.query(jpeg(3), 1, "gmrf")[0].id)

    with writing(db):
        result = db.tune("gmrf", generations=3, samples=20, progress=query)
    assert set(heard) == {"p00003"} and db.check().problems == ()
    assert db.info().generation == 1 + result.applied


@pytest.mark.parametrize("is_refit", [False, True])
def test_a_tune_undoes_no_weight_that_was_stored_meanwhile(db, is_refit):
    def finish_tune(change):
        if is_refit:
            db.collection.refit(rolled(db), {"auto": start | change}, tuned_from=start)
        else:
            db.collection.store_weights("auto", start | change, tuned_from=start)

    start = db.info().parameters["auto"]
    db.collection.store_weights("similar", {"texture": 1.5})
    finish_tune({"strictness": 0.5})
    with pytest.raises(BusyError, match="similar"):
        finish_tune({"texture": 0.5})
    assert db.info().parameters["auto"] == start | {"texture": 1.5, "strictness": 0.5}


def test_a_weight_stored_while_another_method_is_tuned_is_kept(db, monkeypatch):
    pending = iter([{"texture": 1.5}])

    def store_once(news):
        for weights in pending:
            db.collection.store_weights("similar", weights)

    db.index(items(8))
    monkeypatch.setattr("palettedb.tuning.tuner._Verdict.beats", lambda *_: True)
    assert db.tune("auto", generations=0, samples=4, progress=store_once).applied
    assert db.info().parameters["similar"]["texture"] == 1.5


def test_a_backup_during_writes_is_whole_and_compact(db, tmp_path):
    db.index(items(100, size=worker.SIZE))
    db.delete([f"p{n:05}" for n in range(20, 100)])
    with writing(db):
        for n in range(5):
            time.sleep(0.02)
            db.backup(tmp_path / "backups" / str(n))
    for n in range(5):
        with palettedb.open(tmp_path / "backups" / str(n), create=False) as copy:
            assert copy.check().problems == () and copy.count() >= 20
            assert copy.query(jpeg(5, worker.SIZE), 1, "similar")[0].id == "p00005"
            assert copy.info().disk_bytes < db.info().disk_bytes
    with pytest.raises(InvalidArgumentError, match="new folder"):
        db.backup(tmp_path / "db")


@contextmanager
def files_limited_to(size):
    """To a writer, this is a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("room", [0, 10_000])
def test_a_full_disk_says_so_and_writes_resume(db, tmp_path, room):
    db.index(items(70))
    hits = db.query(jpeg(4), 5, "similar")
    with files_limited_to(db.info().disk_bytes + room):
        for write in (lambda: db.index(items(70, 70)), lambda: db.collection.refit(rolled(db), {})):
            with pytest.raises(StorageError, match="disk is full") as raised:
                write()
            assert raised.value.reason == "disk_full"
        assert db.query(jpeg(4), 5, "similar") == hits
    with files_limited_to(100_000), pytest.raises(StorageError, match="disk is full"):
        db.backup(tmp_path / "copy")
    assert not any((tmp_path / "copy").iterdir())
    assert db.index(items(70, 70)).indexed == 70
    assert db.check() == palettedb.CheckReport(140)


@pytest.mark.parametrize("kept", [0, 0.0001, 0.008, 0.5, 0.99])
def test_a_cut_or_emptied_data_file_is_an_error(tmp_path, kept):
    with palettedb.open(tmp_path / "db") as db:
        db.index(items(70, size=worker.SIZE))
        size = int(db.info().disk_bytes * kept)
    os.truncate(tmp_path / "db" / "data.mdb", size)
    with pytest.raises(StorageError, match="damaged") as raised:
        palettedb.open(tmp_path / "db")
    assert (raised.value.reason, (tmp_path / "db" / "data.mdb").stat().st_size) == ("corrupt", size)


def test_a_whole_file_that_lacks_its_last_free_pages_opens(tmp_path):
    with palettedb.open(tmp_path) as db:
        for item in items(4, size=worker.SIZE):
            db.index([item])
        env = db.collection.store.environment.map.lmdb
        with env.begin(write=True) as txn:
            txn.put(b"scratch", b"")
            txn.put(b"scratch", bytes(2**22))
            txn.delete(b"scratch")
        assert db.info().disk_bytes < env.info()["last_pgno"] * env.stat()["psize"]
    with palettedb.open(tmp_path, readonly=True) as db:
        assert db.check() == palettedb.CheckReport(4)


def test_indexing_the_database_s_own_folder_leaves_its_lock_held(db, tmp_path):
    (tmp_path / "link").symlink_to("db/lock.mdb")
    report = db.index(palettedb.Item(str(path), path) for path in tmp_path.rglob("*") if path.is_file())
    assert [failure.reason for failure in report.failed] == ["not_a_picture"] * 3
    # A process that gets this lock believes itself alone, and resets the readers and the write mutex.
    script = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB, 1)"
    other = subprocess.run([sys.executable, "-c", script, tmp_path / "link"], capture_output=True)
    assert b"BlockingIOError" in other.stderr


def test_a_killed_creation_is_no_damage(tmp_path):
    (tmp_path / "data.mdb.partial").write_bytes(b"half")
    with pytest.raises(NotFoundError):
        palettedb.open(tmp_path, create=False)
    with palettedb.open(tmp_path) as db:
        assert db.count() == 0
