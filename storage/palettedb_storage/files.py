"""The folder of a database: locking it, and making files appear in it whole."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import lmdb

from palettedb_core.errors import StorageError

DATA_FILE, LOCK_FILE, PARTIAL_FILE = "data.mdb", "lock.mdb", "data.mdb.partial"
SCRATCH_FILE = "data.mdb.scratch"

# LMDB reports a write that the disk cut short as EIO.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_DAMAGE = (
    lmdb.BadDbiError,
    lmdb.BadTxnError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.IncompatibleError,
    lmdb.InvalidError,
    lmdb.PageFullError,
    lmdb.PageNotFoundError,
    lmdb.VersionMismatchError,
)

_held: set[int] = set()  # the descriptors of this process's locks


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
    if code == errno.EROFS:
        return StorageError(f"cannot write to {where}: its file system is mounted read-only", "read_only")
    if code == errno.EAGAIN:
        return StorageError(
            f"another process that has {where} open has this one's process id, {os.getpid()}, and LMDB "
            "tells readers apart by it. Containers that share a database must share a PID namespace"
        )
    return StorageError(f"cannot use {where}: {getattr(error, 'strerror', None) or error}")


def damaged(path: str | Path, how: str) -> StorageError:
    error = StorageError(f"{os.fspath(path)!r} is damaged: {how}. Restore it from a backup", "corrupt")
    error.__dict__["damage"] = how
    return error


def damage_in(error: StorageError) -> str:
    """What `damaged` was told. Any other error is raised again."""
    if "damage" not in error.__dict__:
        raise error
    return str(error.__dict__["damage"])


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
        descriptor = open_for_locks(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing would not free it while a child has a copy
        close_for_locks(descriptor)


def open_for_locks(path: Path, flags: int) -> int:
    """A descriptor that no forked child keeps."""
    _held.add(descriptor := os.open(path, flags))
    return descriptor


def close_for_locks(descriptor: int) -> None:
    _held.discard(descriptor)
    os.close(descriptor)


def _forget_locks() -> None:
    """A forked child must neither keep its parent's locks alive nor free them."""
    for descriptor in _held:
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, descriptor, inheritable=False)
        os.close(nothing)


os.register_at_fork(after_in_child=_forget_locks)


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, it leaves a loop of links for the first use to report as an OSError."""
    return Path(os.path.realpath(path))


def identity(file: Path | int) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def is_vacant(folder: Path) -> bool:
    """Whether it holds only what a fresh volume does, or what a killed start leaves."""
    harmless = (LOCK_FILE, PARTIAL_FILE, SCRATCH_FILE, "lost+found")
    return folder.is_dir() and all(each.name in harmless or each.name[0] == "." for each in folder.iterdir())


def require_room(folder: Path, needed: int, purpose: str) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise StorageError(
            f"{purpose} needs about {needed / 1e6:,.1f} MB on the disk of {str(folder)!r}, which has "
            f"{free / 1e6:,.1f} MB free. Free some space",
            "disk_full",
        )


@contextmanager
def partial_file(folder: Path, name: str = PARTIAL_FILE) -> Iterator[Path]:
    """An empty, private file for one writer at a time, gone at the end unless `publish` has moved it."""
    partial = folder / name
    partial.unlink(missing_ok=True)
    try:
        partial.touch(0o600, exist_ok=False)
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def publish(partial: Path, target: Path) -> None:
    """Whole and durably."""
    sync(partial)
    partial.rename(target)
    sync(target.parent)
    with suppress(PermissionError):  # then this process did not make the folder
        sync(target.parent.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
