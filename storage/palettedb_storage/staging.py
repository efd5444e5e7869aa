"""Temporary folders for copies of a database, which must not outlive a maker that is killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from palettedb_core.errors import StorageError
from palettedb_storage import files

_PREFIX = ".palettedb-staging-"


@contextmanager
def staging_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder that only this user can enter, in `parent` or else in the temporary folder.

    It is locked until the block ends, and then removed. Abandoned ones in `parent` are removed first.
    """
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    with ExitStack() as stack:
        with files.explaining(parent):
            while not (folder := _locked_folder(parent, stack)):
                pass
        yield folder


def _locked_folder(parent: Path, stack: ExitStack) -> Path | None:
    """None if another's sweep took it before it was locked."""
    outer = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        stack.enter_context(files.locked(outer))
        stack.callback(shutil.rmtree, outer, ignore_errors=True)
        (inner := outer / "staged").mkdir(0o700)  # a database takes the lock of its own folder
    except (StorageError, OSError):
        if outer.exists():
            raise
        return None
    return inner


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove the staging folders that nobody holds from `parent`, or else from the temporary folder."""
    with suppress(OSError), os.scandir(parent or tempfile.gettempdir()) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIX) and entry.is_dir(follow_symlinks=False):
                with suppress(StorageError), files.locked(Path(entry), wait=False) as is_abandoned:
                    if is_abandoned:
                        shutil.rmtree(entry, ignore_errors=True)


def remove_staged_backups(folder: Path) -> None:
    """Remove what a killed 0.2.0 server left in a database's folder. No other process may have it open."""
    for path in folder.glob("backup-" + "[a-z0-9_]" * 8):
        with suppress(OSError):
            if os.listdir(path) == ["copy"]:
                shutil.rmtree(path)
