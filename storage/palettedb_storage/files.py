"""The folder of a database: locking it, and making files appear in it whole."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lmdb

from palettedb_core.errors import StorageError

DATA_FILE, LOCK_FILE, PARTIAL_FILE = "data.mdb", "lock.mdb", "data.mdb.partial"

# LMDB reports a write that the disk cut short as EIO.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_DAMAGE = (lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError, lmdb.VersionMismatchError)


def explained(error: lmdb.Error | OSError, path: str | Path) -> StorageError:
    where = repr(os.fspath(path))
    code = error.errno if isinstance(error, OSError) else getattr(error, "code", 0)
    if isinstance(error, lmdb.MapFullError | lmdb.MapResizedError):
        return StorageError(f"{where} has outgrown its map; open it with a larger map_size", "map_full")
    if isinstance(error, _DAMAGE):
        return damaged(path, str(error))
    if code in _NO_ROOM:
        cause = "full, or failing" if code == errno.EIO else "full"
        return StorageError(f"cannot write to {where}: the disk is {cause}. Free some space", "disk_full")
    if code == errno.ENOMEM:
        return StorageError(
            f"no memory to map {where}; under an address-space limit, pass a smaller map_size"
        )
    return StorageError(f"cannot use {where}: {getattr(error, 'strerror', None) or error}")


def damaged(path: str | Path, how: str) -> StorageError:
    return StorageError(f"{os.fspath(path)!r} is damaged: {how}. Restore it from a backup", "corrupt")


@contextmanager
def explaining(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (lmdb.Error, OSError) as error:
        raise explained(error, path) from None


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Whether this caller holds the one lock on a file or folder. A killed holder's lock is freed."""
    with explaining(path):
        descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        os.close(descriptor)


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, it leaves a loop of links for the first use to report as an OSError."""
    return Path(os.path.realpath(path))


def is_vacant(folder: Path) -> bool:
    """Whether it holds only what a fresh volume does, or what a killed start leaves."""
    harmless = (LOCK_FILE, PARTIAL_FILE, "lost+found")
    return folder.is_dir() and all(each.name in harmless or each.name[0] == "." for each in folder.iterdir())


@contextmanager
def new_data_file(folder: Path) -> Iterator[Path]:
    """A path to write, which then becomes the folder's data file, durably. Hold the folder's lock."""
    partial = folder / PARTIAL_FILE
    partial.unlink(missing_ok=True)
    try:
        yield partial
        _sync(partial)
        partial.rename(folder / DATA_FILE)
    finally:
        partial.unlink(missing_ok=True)
    _sync(folder)
    _sync(folder.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
