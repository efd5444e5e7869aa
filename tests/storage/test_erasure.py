"""Backups and compaction keep all that is live, and nothing of what is not."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import lmdb
import numpy as np
import pytest

import palettedb
from palettedb_core import BusyError, StorageError
from palettedb_storage import Entry, Stored, attach_store, back_up, compact
from palettedb_storage.factory import unheard
from palettedb_storage.rebuild import sole_rebuilder
from pictures import jpeg
from plain_store import Numbers, contents, count, delete, fill, open_store, problems, put
from processes import evaluating, mounted_read_only

SIZES = (8, 32)


@pytest.fixture
def store(tmp_path):
    with closing(open_store(tmp_path / "db", SIZES, wide=64)) as opened:
        yield opened


def marked(store, id, number):
    """An entry each of whose parts holds bytes of its own, and those bytes."""
    chance = random.Random(number)
    words = [chance.randbytes(8).hex() for _ in range(3)]
    digest, thumbnail, extra, wide = map(chance.randbytes, (32, 700, 5000, 64))
    secret = chance.getrandbits(62)
    row = store.features.schema.pack({"plain.number": secret, "plain.wide": np.frombuffer(wide, "u1")})
    record = Stored(id, {"address": words[0]}, words[1], digest, 4, 3, {"path": words[2]})
    marks = [*map(str.encode, words), digest, thumbnail[:16], extra[:16], extra[-16:], wide]
    marks += [value.to_bytes(8, "little") for value in (secret, 2 * secret)]
    return Entry(record, thumbnail, row, {"fine": extra}), marks


def churn(store):
    """Adds, replaces and deletes. Gives the marks of what is live, and of what is gone."""
    chance, live, every = random.Random(0), {}, set()
    for step in range(40):
        batch = [marked(store, f"person {chance.randrange(120):03}", 10 * step + n) for n in range(5)]
        put(store, [entry for entry, _ in batch])
        for entry, marks in batch:
            live[entry.record.id] = [*marks, entry.record.id.encode()]
            every.update(live[entry.record.id])
        delete(store, [id := chance.choice(list(live))])
        del live[id]
    kept = {mark for marks in live.values() for mark in marks}
    return kept, every - kept


def found_in(folder, marks):
    data = b"".join(path.read_bytes() for path in folder.iterdir() if path.name != "lock.mdb")
    return {mark for mark in marks if mark in data}


def test_a_backup_and_a_compaction_hold_nothing_of_the_deleted_or_replaced(store, tmp_path):
    kept, gone = churn(store)
    before, size = contents(store), store.disk_bytes()
    assert len(found_in(tmp_path / "db", gone)) > 100
    back_up(store, tmp_path / "copy", unheard)
    compact(store, unheard)
    for folder in (tmp_path / "copy", tmp_path / "db"):
        assert not found_in(folder, gone)
        assert len(found_in(folder, kept)) > 0.9 * len(kept)  # a few lie across two chunks, or in the tail
        with closing(open_store(folder, SIZES, wide=64)) as copy:
            assert contents(copy) == before and problems(copy) == [] and copy.disk_bytes() < size
            fill(copy, range(40))
            assert problems(copy) == []


def test_nothing_of_a_deleted_picture_is_left(db, tmp_path):
    db.index(
        palettedb.Item(str(n), jpeg(n, (64, 48)), {"address": f"{n} Elm Street."}) for n in range(100, 200)
    )
    doomed, marks = [str(n) for n in range(100, 200, 5)], []
    with db.collection.store.read() as reader:
        for id in doomed:
            row = reader.row(reader.position_of(reader.serial(id)), reader.generation.schema.names)
            marks += [f"{id} Elm Street.".encode(), max(row.values(), key=lambda each: each.nbytes).tobytes()]
    db.delete(doomed)
    assert found_in(tmp_path / "db", marks) == set(marks)
    hits = db.query(jpeg(101, (64, 48)), 5, "similar", exact=True)
    db.backup(tmp_path / "copy")
    db.compact()
    assert not found_in(tmp_path / "copy", marks) and not found_in(tmp_path / "db", marks)
    assert db.query(jpeg(101, (64, 48)), 5, "similar", exact=True) == hits


@pytest.mark.parametrize("options", [{}, {"writemap": True}, {"lib_version": 1}])
def test_a_backup_of_an_attached_environment_has_the_application_s_data_and_opens(tmp_path, options):
    def opened(name, **options):
        env = lmdb.open(str(tmp_path / name), 2**26, max_dbs=8, **options)
        return env, [None, env.open_db(b"products"), env.open_db(b"tags", dupsort=True)]

    def theirs(env, tables):
        with env.begin() as txn:
            return [[item for item in txn.cursor(each) if item[0][:1] == b"k"] for each in tables]

    env, tables = opened("shop", **options)
    with env, closing(attach_store(env, Numbers(64))) as store:
        store.sizes = SIZES
        _, gone = churn(store)
        with env.begin(write=True) as txn:
            for n in range(900):
                txn.put(b"k\0%d" % (n // 9), b"%d" % n, db=tables[n % 3])
        back_up(store, tmp_path / "copy", unheard)
        before, data = contents(store), theirs(env, tables)
        with pytest.raises(StorageError, match="application's to replace"):
            compact(store, unheard)
    assert not found_in(tmp_path / "copy", gone) and os.listdir(tmp_path / "copy") == ["data.mdb"]
    with closing(open_store(tmp_path / "copy", wide=64)) as copy:
        compact(copy, unheard)
        assert contents(copy) == before and problems(copy) == []
    env, tables = opened("copy")
    with env:
        assert theirs(env, tables) == data and list(map(len, data)) == [100, 100, 300]


def test_a_compaction_keeps_the_mode_and_the_owner(store, tmp_path):
    data_file = tmp_path / "db" / "data.mdb"
    data_file.chmod(0o640)
    if not os.geteuid():
        os.chown(data_file, 1234, 4321)
    before = data_file.stat()
    compact(store, unheard)
    for after in map(os.stat, (tmp_path / "db").iterdir()):
        assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert data_file.stat().st_ino != before.st_ino


def test_a_compaction_refuses_while_another_process_has_the_database_open(store, tmp_path):
    fill(store, range(20))
    opening = f"(other := open_store(Path({str(tmp_path / 'db')!r}), wide=64)) and None"
    with evaluating() as other:
        other(opening)
        with pytest.raises(BusyError, match="another process has"):
            compact(store, unheard)
        other("other.close()")
        for meanwhile, cause in (
            ("None", "another process has"),
            ("fill(other, [77]), other.close()", "written"),
        ):
            steps = [meanwhile, opening]
            with pytest.raises(BusyError, match=cause):
                compact(store, lambda stage, steps=steps: lambda *_: steps and other(steps.pop()))
            other("other.close()")
        with sole_rebuilder(store, wait=False), pytest.raises(BusyError, match="refit"):
            compact(store, unheard)
        assert sorted(os.listdir(tmp_path / "db")) == ["data.mdb", "lock.mdb"]
        compact(store, unheard)
        other(opening)
        other("fill(other, [78])")
    assert count(store) == 22 and problems(store) == []


def test_a_compaction_does_not_overwrite_a_backup_that_was_put_in_its_place(store, tmp_path):
    fill(store, range(20))
    back_up(store, tmp_path / "copy", unheard)
    delete(store, ["3"])
    (tmp_path / "copy" / "data.mdb").rename(tmp_path / "db" / "data.mdb")
    restored = (tmp_path / "db" / "data.mdb").read_bytes()
    with pytest.raises(StorageError, match="was replaced"):
        compact(store, unheard)
    assert (tmp_path / "db" / "data.mdb").read_bytes() == restored


def test_threads_read_and_write_through_compactions(store, tmp_path):
    fill(store, range(50))
    stop, written = threading.Event(), []

    def write():
        while not stop.wait(0.002):
            fill(store, [number := 50 + len(written)])
            written.append(number)

    def read():
        with closing(open_store(tmp_path / "db", wide=64, readonly=True)) as second:
            while not stop.wait(0.002):
                least = 50 + len(written)
                assert len(contents(second)) >= least

    with ThreadPoolExecutor() as pool, store.read() as early:
        jobs = [pool.submit(write), pool.submit(read)]
        try:
            for _ in range(8):
                compact(store, unheard)
                stop.wait(0.02)
        finally:
            stop.set()
        assert early.entry(early.serial("7")) == contents(store)["7"][0]
    assert [job.result() for job in jobs] == [None, None] and written
    assert count(store) == 50 + len(written) and problems(store) == []


def test_a_reader_on_a_read_only_mount_follows_a_compaction(store, tmp_path):
    fill(store, range(20))
    with evaluating(mounted_read_only(tmp_path / "db")) as other:
        assert (
            other(f"count(db := open_store(Path({str(tmp_path / 'db')!r}), wide=64, readonly=True))") == "20"
        )
        compact(store, unheard)
        compact(store, unheard)
        delete(store, ["3"])
        assert other("len(contents(db))") == "19"


@pytest.mark.parametrize("fatal", ["backup._copy_arrays", "files.publish", "environment.Environment.remap"])
def test_a_killed_compaction_loses_nothing(tmp_path, fatal):
    with closing(open_store(tmp_path, SIZES)) as store:
        fill(store, range(20))
        delete(store, ["3"])
        before = contents(store)
    owner, _, name = fatal.rpartition(".")
    with evaluating() as other:
        other(f"(db := open_store(Path({str(tmp_path)!r})))")
        other(f"setattr(palettedb_storage.{owner}, {name!r}, lambda *_, **__: __import__('os')._exit(9))")
        assert other("palettedb_storage.compact(db, palettedb_storage.factory.unheard)") == ""
    with closing(open_store(tmp_path)) as store:
        assert contents(store) == before and problems(store) == []
        assert sorted(os.listdir(tmp_path)) == ["data.mdb", "lock.mdb"]
