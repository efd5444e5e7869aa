"""Finds the files to index, and gives each its id."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from palettedb_core.errors import NotFoundError
from palettedb_core.records import Failure

# Opening and closing lock.mdb would drop this process's locks on the database.
_DATABASE_FILES = ("data.mdb", "lock.mdb")


class Source(NamedTuple):
    """A folder or a single file, what its ids begin with, and the origin that its pictures get."""

    path: Path
    prefix: str
    origin: str


class File(NamedTuple):
    id: str
    path: str
    origin: str


def as_text(name: str | Path) -> str:
    r"""A file name as UTF-8, with any other byte written like \xe9."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def sources(paths: Sequence[Path], prefix: str) -> list[Source]:
    found = []
    start = f"{as_text(prefix).rstrip('/')}/" if prefix else ""
    for path in paths:
        if not path.exists():
            raise NotFoundError(f"no such folder or file: {path}")
        if path.is_dir():
            name = f"{as_text(Path(os.path.abspath(path)).name)}/" if len(paths) > 1 else ""
            found.append(Source(path, start + name, as_text(path.resolve())))
        else:
            found.append(Source(path, start, as_text(path.parent.resolve())))
    return found


def walk(source: Source, database: Path, passed_over: Callable[[Failure], None]) -> Iterator[File]:
    """The files in name order, leaving out the database, what is hidden, and links to folders."""

    def pass_over(path: str, reason: str, why: str) -> None:
        passed_over(Failure(as_text(path), reason, f"{as_text(path)!r} {why}"))

    def unreadable(error: OSError) -> None:
        pass_over(error.filename, "unreadable", f"cannot be read: {error.strerror}")

    def wanted(folder: str, name: str) -> bool:
        if name.startswith("."):
            pass_over(os.path.join(folder, name), "hidden", "is hidden")
        return not name.startswith(".") and name not in _DATABASE_FILES

    if not source.path.is_dir():
        if source.path.name not in _DATABASE_FILES:
            yield File(source.prefix + as_text(source.path.name), str(source.path), source.origin)
        return
    for folder, subfolders, names in os.walk(source.path, onerror=unreadable):
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if Path(folder, name).resolve() != database and wanted(folder, name)
        ]
        for name in subfolders:
            if os.path.islink(link := os.path.join(folder, name)):
                pass_over(link, "linked_folder", "is a link to a folder; name it to index it")
        parts = Path(folder).relative_to(source.path).parts
        start = source.prefix + "".join(f"{as_text(part)}/" for part in parts)
        for name in sorted(names):
            if wanted(folder, name):
                yield File(start + as_text(name), os.path.join(folder, name), source.origin)
