"""Opening a database that cannot be written, or that other processes are using."""

import gc
import logging
import os
import shutil
import sys
from contextlib import closing

import pytest

from palettedb_core import NotFoundError, StorageError
from palettedb_storage import compact
from palettedb_storage.factory import unheard
from palettedb_storage.rebuild import sole_rebuilder
from plain_store import contents, count, delete, fill, open_store, problems
from processes import evaluating, mounted_read_only, running, unshared

SIZES = (8, 32)


@pytest.fixture
def path(tmp_path):
    with closing(open_store(tmp_path / "db", SIZES)) as store:
        fill(store, range(20))
    return tmp_path / "db"


def opening(path, **options):
    return f"count(db := open_store(Path({str(path)!r}), {SIZES}, **{options}))"


def test_a_read_only_store_refuses_writes_and_makes_no_database(path):
    data = (path / "data.mdb").read_bytes()
    with closing(open_store(path, readonly=True)) as store:
        for write in (
            lambda: fill(store, [30]),
            lambda: delete(store, ["1"]),
            lambda: compact(store, unheard),
        ):
            with pytest.raises(StorageError, match="readonly=True") as raised:
                write()
            assert raised.value.reason == "read_only"
    assert (path / "data.mdb").read_bytes() == data
    with pytest.raises(NotFoundError):
        open_store(path / "none", readonly=True)


def test_a_process_may_open_for_writing_what_it_has_open_for_reading(path):
    with closing(open_store(path, readonly=True)) as reading:
        before = contents(reading)
        with closing(open_store(path)) as writing:
            assert contents(reading) == before
            fill(writing, [30])
        assert len(contents(reading)) == 21


def test_reading_does_not_wait_for_another_process_s_write(path):
    with closing(open_store(path)) as store, store.write() as writer, evaluating() as other:
        writer.delete("1")
        assert other(opening(path, readonly=True)) == "20"
        assert other("problems(db)") == "[]"


@pytest.mark.parametrize("has_lock", [True, False])
def test_a_read_only_snapshot_is_kept_beside_a_writer_or_else_refused(path, has_lock):
    with (
        closing(open_store(path, SIZES)) as store,
        evaluating(() if has_lock else mounted_read_only(path)) as other,
    ):
        other(opening(path, readonly=True))
        before = other("(reader := (block := db.read()).__enter__()).entry(7)")
        for _ in range(6):
            fill(store, range(20), thumbnail_bytes=900)
        if has_lock:
            assert other("reader.entry(7)") == before
        assert other("block.__exit__(None, None, None)").startswith("False" if has_lock else "busy")
        assert other("contents(db)") == repr(contents(store))


@pytest.mark.parametrize("has_lock_file", [True, False])
def test_a_read_only_mount_can_be_read_checked_and_backed_up(path, tmp_path, has_lock_file):
    if not has_lock_file:
        (path / "lock.mdb").unlink()
    with evaluating(mounted_read_only(path)) as other:
        assert other(opening(path)).startswith("read_only cannot write")
        assert (other(opening(path, readonly=True)), other("problems(db)")) == ("20", "[]")
        other(f"palettedb_storage.back_up(db, Path({str(tmp_path / 'copy')!r}), lambda stage: max)")
    with closing(open_store(tmp_path / "copy")) as copy, closing(open_store(path)) as store:
        assert contents(copy) == contents(store)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a lock belongs to the process")
def test_a_process_that_copies_the_folder_keeps_its_locks(path, tmp_path):
    with closing(open_store(path, SIZES)) as store, evaluating() as other:
        with store.read() as reader:
            before = reader.entry(7)
            shutil.copytree(path, tmp_path / "copy")
            other(opening(path))
            for _ in range(6):
                other("fill(db, range(20), thumbnail_bytes=900)")
            assert reader.entry(7) == before
        assert other("palettedb_storage.compact(db, lambda stage: max)").startswith("busy")


def test_a_forked_child_does_not_keep_the_database_open(path):
    script = """
import os, sys, pathlib, plain_store
store = plain_store.open_store(pathlib.Path(sys.argv[1]))
if not os.fork():
    print(flush=True)
    sys.stdin.read()
os._exit(0)
"""
    with running("-c", script, path) as process, closing(open_store(path)) as store:
        process.stdout.readline()
        assert process.wait() == 0
        compact(store, unheard)
        assert count(store) == 20


@pytest.mark.parametrize("readonly", [False, True])
def test_reads_go_on_when_another_process_outgrows_the_map(path, readonly, caplog):
    with closing(open_store(path, map_size=2**20, readonly=readonly)) as store, evaluating() as other:
        before = contents(store)
        other(opening(path))
        for stop in (500, 2000):
            other(f"fill(db, range(20, {stop}))")
            after = contents(store)
            assert len(after) == stop and after["7"] == before["7"]
    assert "outgrew the map" in caplog.text


def test_two_containers_with_one_process_id_are_told_the_cause(path):
    container = unshared("--pid", "--fork", "--kill-child")
    with evaluating(container) as first, evaluating(container) as second:
        assert first(opening(path)) == "20"
        assert "must share a PID namespace" in second(opening(path))


@pytest.mark.parametrize("ending", ["block.__exit__(None, None, None)", "os._exit(0)"])
def test_a_child_forked_during_a_refit_does_not_keep_its_lock(path, ending):
    script = f"""
import os, sys, pathlib, plain_store
from palettedb_storage.rebuild import sole_rebuilder
block = sole_rebuilder(plain_store.open_store(pathlib.Path(sys.argv[1])), wait=False)
block.__enter__()
if not os.fork():
    print(flush=True)
    sys.stdin.read()
    os._exit(0)
{ending}
"""
    with running("-c", script, path) as process, closing(open_store(path)) as store:
        process.stdout.readline()
        assert process.wait() == 0
        with sole_rebuilder(store, wait=False):
            assert count(store) == 20


def test_opening_and_closing_leaks_nothing(path):
    def held():
        with open("/proc/self/maps") as maps:
            return len(os.listdir("/proc/self/fd")), maps.read().count(str(path))

    gc.collect()
    before, kept = held(), []
    for n in range(30):
        with closing(open_store(path, readonly=n % 2)) as store:
            kept.append(store)
            assert len(contents(store)) == 20 and problems(store) == []
            if n % 10 == 0:
                compact(store, unheard)
    assert held() == before


def test_a_merge_that_fails_for_room_is_logged_and_the_write_stands(path, monkeypatch, caplog):
    def no_room(writer, merge):
        raise StorageError("the disk is full", "disk_full")

    monkeypatch.setattr("palettedb_storage.Writer.merge", no_room)
    with closing(open_store(path, SIZES)) as store:
        assert delete(store, map(str, range(10))) == count(store) == 10
    assert [(each.levelno, "disk is full" in each.message) for each in caplog.records] == [
        (logging.WARNING, True)
    ]
