"""The files that the page's commands name. They outlast it, as people stop it to get their terminal back."""

import hashlib
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from palettedb_core.errors import StorageError

_PREFIX = "palettedb-reviews-"
_FOLDERS = 8  # of an account's, one for each start of the page


class ListFiles:
    """Writes lists of duplicates to a temporary folder that only this account can open."""

    def __init__(self) -> None:
        self._folder: Path | None = None

    def write(self, data: bytes) -> str:
        """Named by its content, so that a command never comes to mean another list."""
        try:
            if not (self._folder and _last_written(self._folder)):
                self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
                _remove_oldest_beside(self._folder)
            (partial := self._folder / "partial").write_bytes(data)
            return str(partial.replace(self._folder / f"{hashlib.sha256(data).hexdigest()[:16]}.json"))
        except OSError as error:
            raise StorageError(
                f"the list cannot be written to the temporary folder: {error.strerror}"
            ) from None


def _last_written(folder: Path) -> int:
    """0 unless it is a private folder of this account's. Once one is removed, anyone may take its name."""
    with suppress(OSError):
        status = folder.lstat()
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077:
            return status.st_mtime_ns
    return 0


def _remove_oldest_beside(new: Path) -> None:
    times = {each: _last_written(each) for each in new.parent.glob(f"{_PREFIX}*") if each != new}
    for folder in sorted(filter(times.get, times), key=times.__getitem__, reverse=True)[_FOLDERS - 1 :]:
        shutil.rmtree(folder, ignore_errors=True)
