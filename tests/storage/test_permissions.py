"""A new database is its owner's alone, unless its folder was shared on purpose."""

import os
import stat
import struct
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from palettedb_server.folders import FolderCollections
from palettedb_storage import back_up, compact, staging_folder
from palettedb_storage.factory import unheard
from plain_store import fill, open_store

GROUP = 4321 if not os.geteuid() else os.getegid()


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def folder_with(mode, folder):
    folder.mkdir()
    os.chown(folder, -1, GROUP)
    folder.chmod(mode)
    return folder


@contextmanager
def watching(root):
    """Gives every name and mode that is under `root` after any system call of the block."""
    seen = set()

    def look(frame, event, function):
        if event == "c_return" and function.__module__ in ("posix", "io", "_io", "lmdb"):
            seen.update((path.name, stat.S_IMODE(path.stat().st_mode)) for path in root.rglob("*"))

    sys.setprofile(look)
    try:
        yield seen
    finally:
        sys.setprofile(None)


def test_nothing_is_open_to_others_at_any_moment(tmp_path):
    root = folder_with(0o755, tmp_path / "home")
    with watching(root) as seen, closing(open_store(root / "parent" / "db")) as store:
        fill(store, range(3))
        compact(store, unheard)
        back_up(store, root / "backups" / "monday", unheard)
        with staging_folder(root) as staged:
            back_up(store, staged, unheard)
    assert {mode for _, mode in seen} == {0o600, 0o700}
    assert {"parent", "monday", "data.mdb.partial", ".lock.mdb", "staged"} < {name for name, _ in seen}


@pytest.mark.parametrize(
    ("folder", "umask", "file"),
    [
        (0o755, 0o022, 0o600),
        (0o775, 0o002, 0o600),
        (0o1777, 0o022, 0o600),
        (0o775, 0o022, 0o660),
        (0o2750, 0o022, 0o640),
        (0o2770, 0o077, 0o660),
    ],
)
def test_only_a_folder_that_was_shared_on_purpose_lets_its_group_in(tmp_path, folder, umask, file):
    os.umask(umask)
    path = folder_with(folder, tmp_path / "db")
    open_store(path).close()
    assert modes(path) == {"data.mdb": file, "lock.mdb": file} and modes(tmp_path) == {"db": folder}
    assert {each.stat().st_gid for each in path.iterdir()} == {os.getegid() if file == 0o600 else GROUP}


@pytest.mark.skipif(sys.platform != "linux", reason="default ACLs are Linux's")
def test_a_default_acl_lets_in_whom_it_names_and_no_others(tmp_path):
    def acl(owner, named, group, mask, others):
        entries = [(1, owner, -1), (2, named, 1234), (4, group, -1), (16, mask, -1), (32, others, -1)]
        return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)

    try:
        os.setxattr(tmp_path, "system.posix_acl_default", acl(7, 7, 0, 7, 5))
    except OSError:
        pytest.skip("this file system has no ACLs")
    open_store(tmp_path / "db").close()
    assert os.getxattr(tmp_path / "db", "system.posix_acl_access") == acl(7, 7, 0, 7, 0)
    for name in ("data.mdb", "lock.mdb"):
        assert os.getxattr(tmp_path / "db" / name, "system.posix_acl_access") == acl(6, 7, 0, 6, 0)


@pytest.mark.parametrize(("parent", "folder", "file"), [(0o755, 0o700, 0o600), (0o2770, 0o2770, 0o660)])
def test_collections_are_shared_as_their_root_is(tmp_path, parent, folder, file):
    root = folder_with(parent, tmp_path / "parent") / "root"
    with closing(FolderCollections(root, 4, 60)) as folders:
        folders.create("shop")
    assert (modes(root.parent), modes(root)) == ({"root": folder}, {"shop": folder})
    assert modes(root / "shop") == {"data.mdb": file, "lock.mdb": file}


def test_what_was_set_on_a_database_stays(tmp_path):
    open_store(path := tmp_path / "db").close()
    (path / "lock.mdb").unlink()
    (path / "data.mdb").chmod(0o644)
    path.chmod(0o755)
    with closing(open_store(path)) as store:
        fill(store, range(3))
        compact(store, unheard)
    assert modes(path) == {"data.mdb": 0o644, "lock.mdb": 0o644} and modes(tmp_path) == {"db": 0o755}


@pytest.mark.parametrize(
    ("source", "destination", "file"),
    [(0o2770, 0o755, 0o600), (0o755, 0o2770, 0o600), (0o2750, 0o2770, 0o640), (0o2770, 0o2770, 0o660)],
)
def test_a_backup_is_shared_only_as_far_as_its_source_and_its_folder_both_are(source, destination, file):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # nobody else can reach into pytest's folder
        root = Path(name)
        with closing(open_store(folder_with(source, root / "db"))) as store:
            back_up(store, folder_with(destination, root / "of the hidden"), unheard)
            root.chmod(0o711)
            back_up(store, folder_with(destination, root / "copy"), unheard)
        assert (modes(root / "of the hidden"), modes(root / "copy")) == (
            {"data.mdb": 0o600},
            {"data.mdb": file},
        )
