"""Reading a folder of this or an earlier release without migrating it, so that there is a way back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from palettedb import database
from palettedb.collection.schema import Registry
from palettedb.database import Database, folder_of
from palettedb_core.api import OnProgress
from palettedb_core.records import CheckReport, Info
from palettedb_storage import open_store_as_stored, staging_folder


def info(path: str | os.PathLike[str]) -> Info:
    """Describe the database in a folder, with the format that it has."""
    with open_as_stored(path) as db:
        return db.info()


def check(path: str | os.PathLike[str], *, progress: OnProgress | None = None) -> CheckReport:
    """Read all of the database in a folder, and verify what its format can."""
    with open_as_stored(path) as db:
        return db.check(progress=progress)


def backup(path: str | os.PathLike[str], destination: str | os.PathLike[str]) -> None:
    """Copy the database in a folder to a new one, in its own format, which its own release opens."""
    with open_as_stored(path) as db:
        db.backup(destination)


def open_as_stored(path: str | os.PathLike[str]) -> Database:
    """Read-only, and only for `info`, `check` and `backup`."""
    return Database(open_store_as_stored(folder_of(path), Registry()))


@contextmanager
def upgraded_copy(path: Path, scratch: Path | None, progress: OnProgress | None) -> Iterator[Database]:
    """A private, read-only copy in this release's format, staged in `scratch` or the temporary folder."""
    with staging_folder(scratch) as folder:
        backup(path, folder)
        database.open(folder, progress=progress).close()
        with database.open(folder, readonly=True) as db:
            yield db
