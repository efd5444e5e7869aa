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
    """A folder or a single file, and what its ids begin with."""

    path: Path
    prefix: str


class File(NamedTuple):
    """`origin` is the folder that holds it, since under one root a prefix can give two files one id."""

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
        is_named = path.is_dir() and len(paths) > 1
        name = f"{as_text(Path(os.path.abspath(path)).name)}/" if is_named else ""
        found.append(Source(path, start + name))
    return found


def walk(source: Source, database: str, passed_over: Callable[[Failure], None]) -> Iterator[File]:
    """The files in name order, leaving out the database, what is hidden, and links to folders."""

    def pass_over(path: str, reason: str, why: str) -> None:
        passed_over(Failure(as_text(path), reason, f"{as_text(path)!r} {why}"))

    def unreadable(error: OSError) -> None:
        pass_over(error.filename, "unreadable", f"cannot be read: {error.strerror}")

    def wanted(folder: str, name: str) -> bool:
        path = os.path.join(folder, name)
        if name.startswith("."):
            pass_over(path, "hidden", "is hidden")
        return not (name.startswith(".") or _is_database_file(path))

    if not source.path.is_dir():
        if not _is_database_file(path := str(source.path)):
            yield File(source.prefix + as_text(source.path.name), path, as_text(source.path.parent.resolve()))
        return
    database = os.path.realpath(database)
    for folder, subfolders, names in os.walk(source.path, onerror=unreadable):
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if os.path.realpath(os.path.join(folder, name)) != database and wanted(folder, name)
        ]
        for name in subfolders:
            if os.path.islink(link := os.path.join(folder, name)):
                pass_over(link, "linked_folder", "is a link to a folder; name it to index it")
        parts = Path(folder).relative_to(source.path).parts
        start = source.prefix + "".join(f"{as_text(part)}/" for part in parts)
        origin, before = as_text(os.path.realpath(folder)), None
        for text, name in sorted((as_text(name), name) for name in sorted(names) if wanted(folder, name)):
            path = os.path.join(folder, name)
            if text == before:
                pass_over(
                    path, "same_name", "is not UTF-8, and its escaped name is another file's; rename it"
                )
            else:
                yield File(start + text, path, origin)
            before = text


def _is_database_file(path: str) -> bool:
    return os.path.basename(os.path.realpath(path) if os.path.islink(path) else path) in _DATABASE_FILES
