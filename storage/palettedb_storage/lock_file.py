"""LMDB's `lock.mdb`, whose first byte each user locks to say that it has the database open."""

import fcntl
import os
import struct
import sys
import weakref
from contextlib import suppress
from pathlib import Path

from palettedb_storage import files

READERS = 2046
_BYTES = 64 * (READERS + 2)
_FLOCK = struct.Struct("hhqqi4x")  # Linux's: the kind, whence, start, length and process


class LockFile:
    """Close it only after LMDB has closed the database."""

    def __init__(self, folder: Path) -> None:
        self._descriptor = files.open_for_locks(folder / files.LOCK_FILE, os.O_RDWR)
        self.close = weakref.finalize(self, _close, self._descriptor)
        self.close.atexit = False  # a later exit handler may still use the database

    def take_over(self) -> None:
        """Hold the locks that LMDB has taken by its first read: on the first byte, and at the process id.

        A process loses those when it closes any descriptor of the file, as after copying the folder.
        Others would then reuse the pages under its readers. On Linux a lock can belong to one descriptor.
        """
        if sys.platform == "linux":
            for byte in (0, os.getpid()):
                fcntl.lockf(self._descriptor, fcntl.LOCK_SH, 1, byte)
                _lock(self._descriptor, fcntl.F_RDLCK, byte)
            fcntl.lockf(self._descriptor, fcntl.LOCK_UN)

    def try_to_be_alone(self) -> bool:
        """Whether no other process has the database open. If so, none can open it until `share`."""
        try:
            _lock(self._descriptor, fcntl.F_WRLCK, 0)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def share(self) -> None:
        _lock(self._descriptor, fcntl.F_RDLCK, 0)


def reserve(folder: Path) -> None:
    """Make it if it is missing, for the users of the data file.

    LMDB would leave it sparse, and a reader that first touches a page of it on a full disk crashes.
    """
    if not (folder / files.LOCK_FILE).exists():
        with files.partial_file(folder, f".{files.LOCK_FILE}") as partial:
            partial.write_bytes(bytes(_BYTES))
            data = (folder / files.DATA_FILE).stat()
            with suppress(PermissionError):
                os.chown(partial, data.st_uid if os.geteuid() == 0 else -1, data.st_gid)
            with suppress(PermissionError):
                partial.chmod(data.st_mode & 0o666 | 0o600)
            partial.rename(folder / files.LOCK_FILE)


def _lock(descriptor: int, kind: int, start: int, length: int = 1) -> None:
    if sys.platform == "linux":
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(kind, os.SEEK_SET, start, length, 0))
    else:
        kinds = {fcntl.F_RDLCK: fcntl.LOCK_SH, fcntl.F_WRLCK: fcntl.LOCK_EX, fcntl.F_UNLCK: fcntl.LOCK_UN}
        fcntl.lockf(descriptor, kinds[kind] | fcntl.LOCK_NB * (kind != fcntl.F_UNLCK), length, start)


def _close(descriptor: int) -> None:
    _lock(descriptor, fcntl.F_UNLCK, 0, 0)  # closing would not free them while a child has a copy
    files.close_for_locks(descriptor)
