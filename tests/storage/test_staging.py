"""A copy whose maker was killed does not stay on the disk."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from palettedb_core import StorageError
from palettedb_storage import compact, remove_database, staging_folder
from palettedb_storage.factory import unheard
from plain_store import open_store
from processes import running


@contextmanager
def staged_by_another(parent):
    """Gives a file that a process has staged. The process is killed at the end."""
    script = """
import pathlib, sys, palettedb_storage
with palettedb_storage.staging_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "data.mdb").write_text("a picture")
    print(folder / "data.mdb", flush=True)
    sys.stdin.read()
"""
    with running("-c", script, parent) as process:
        yield process.stdout.readline().strip()


@pytest.mark.parametrize("sweep", ["staging", "open", "compact"])
def test_a_staging_folder_is_removed_once_its_maker_is_dead_and_no_sooner(tmp_path, sweep):
    def stage():
        with staging_folder(tmp_path) as folder:
            open_store(folder).close()

    with closing(open_store(tmp_path)) as store:
        sweeps = {
            "staging": stage,
            "open": lambda: open_store(tmp_path).close(),
            "compact": lambda: compact(store, unheard),
        }
        with staged_by_another(tmp_path) as file:
            sweeps[sweep]()
        open_store(tmp_path, readonly=True).close()
        assert os.path.exists(file)
        sweeps[sweep]()
    assert sorted(os.listdir(tmp_path)) == ["data.mdb", "lock.mdb"]


def test_compact_also_removes_abandoned_temporary_copies(tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with staged_by_another(scratch) as file, closing(open_store(tmp_path / "db")) as store:
        compact(store, unheard)
    assert os.path.exists(file)
    with closing(open_store(tmp_path / "db")) as store:
        compact(store, unheard)
    assert not any(scratch.iterdir())


@pytest.mark.parametrize("is_dropped", [False, True])
def test_what_an_earlier_server_staged_goes_and_a_user_s_own_files_stay(tmp_path, is_dropped):
    kept = ["backup-20240501", "backup-monday"]
    with closing(open_store(tmp_path)) as store:
        for path in ("backup-x1_b9kq2/copy", "backup-20240501/notes", "backup-monday/copy"):
            (tmp_path / path).mkdir(parents=True)
        if not is_dropped:
            compact(store, unheard)
            kept += ["data.mdb", "lock.mdb"]
    assert not is_dropped or remove_database(tmp_path)
    assert sorted(os.listdir(tmp_path)) == kept


def test_makers_that_race_never_remove_each_other_s_folders(tmp_path):
    def stage(number):
        with staging_folder(tmp_path) as folder:
            (folder / "file").write_text(str(number))
            return int((folder / "file").read_text())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(stage, range(400))) == list(range(400))
    assert not any(tmp_path.iterdir())


def test_a_folder_that_cannot_be_staged_in_is_named(tmp_path):
    with pytest.raises(StorageError, match="missing': No such file"), staging_folder(tmp_path / "missing"):
        pass
