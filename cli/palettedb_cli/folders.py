"""Finds the files to index, and gives each its id."""

import os
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from palettedb_core.disk import kind_left_out
from palettedb_core.errors import NotFoundError
from palettedb_core.files import as_text, folder_mark, stamp_of
from palettedb_core.records import Failure
from palettedb_core.rows import prefixed

# Opening and closing lock.mdb would drop this process's locks on the database.
_DATABASE_FILES = ("data.mdb", "lock.mdb")
_LEFT_OUT = {
    "bin": "is a recycle bin",
    "thumbnails": "holds thumbnails",
    "set_aside": "holds files set aside",
}


class Source(NamedTuple):
    """A folder or a single file, and what its ids begin with."""

    path: Path
    prefix: str


class FoundFile(NamedTuple):
    """A file that a walk or a catalogue names.

    `origin` is the folder that holds it, since under one root a prefix can give two files one id.
    `stamp` is empty if the file could not be looked at.
    """

    id: str
    path: str
    origin: str
    stamp: str
    inode: int


class StoredStamps(NamedTuple):
    """The stored stamps by id, and the ids that a walk took out of them as unchanged."""

    stamps: dict[str, str]
    unchanged: list[str]


def sources(paths: Sequence[Path], prefix: str) -> list[Source]:
    found = []
    for path in paths:
        if not path.exists():
            raise NotFoundError(f"no such folder or file: {path}")
        is_named = path.is_dir() and len(paths) > 1
        name = f"{as_text(Path(os.path.abspath(path)).name)}/" if is_named else ""
        found.append(Source(path, id_start(prefix) + name))
    return found


def id_start(prefix: str) -> str:
    return prefixed(as_text(prefix), "")


def found_at(id: str, path: str, origin: str) -> FoundFile:
    try:
        status, folder = os.stat(path), as_text(os.path.realpath(os.path.dirname(path)))
    except (OSError, ValueError):
        return FoundFile(id, path, origin, "", 0)
    return FoundFile(id, path, origin, stamp_of(status, folder_mark(folder)), status.st_ino)


def walk(
    source: Source, database: str, passed_over: Callable[[Failure], None], known: StoredStamps | None = None
) -> Iterator[FoundFile]:
    """A source's files in name order, but for the database, hidden ones, bins, thumbnails and linked folders.

    A file in a folder that has its `known` stamp is only noted there.
    """

    def pass_over(path: str, reason: str, why: str) -> None:
        passed_over(Failure(as_text(path), reason, f"{as_text(path)!r} {why}"))

    if not source.path.is_dir():
        if not _is_database_file(path := str(source.path)):
            yield found_at(
                source.prefix + as_text(source.path.name), path, as_text(source.path.parent.resolve())
            )
        return
    database, waiting = os.path.realpath(database), [(str(source.path), source.prefix)]
    while waiting:
        folder, start = waiting.pop()
        try:
            files, subfolders = _listed(folder, start, pass_over, known or StoredStamps({}, []))
        except OSError as error:
            pass_over(folder, "unreadable", f"cannot be read: {error.strerror}")
            continue
        wanted = []
        for name in subfolders:
            if os.path.realpath(path := os.path.join(folder, name)) == database:
                continue
            if kind := kind_left_out(path):
                pass_over(path, kind, _LEFT_OUT[kind])
            elif name.startswith("."):
                pass_over(path, "hidden", "is hidden")
            elif os.path.islink(path):
                pass_over(path, "linked_folder", "is a link to a folder; name it to index it")
            else:
                wanted.append((path, f"{start}{as_text(name)}/"))
        waiting += reversed(wanted)
        yield from files


def _listed(
    folder: str, start: str, pass_over: Callable[[str, str, str], None], known: StoredStamps
) -> tuple[list[FoundFile], list[str]]:
    """A folder's files, and the names of its sub-folders. A rerun spends most of its time in this loop."""
    origin, within = as_text(os.path.realpath(folder)), os.path.join(folder, "")
    mark, files, subfolders = folder_mark(origin), [], []
    stamps, unchanged = known
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)  # so that no stat looks up the whole path
    try:
        for entry in list(os.scandir(descriptor)):
            name = entry.name
            try:
                if entry.is_dir():
                    subfolders.append(name)
                    continue
                status = entry.stat()
                stamp, inode = stamp_of(status, mark), status.st_ino
            except OSError:  # reading it will say why
                stamp, inode = "", 0
            if stamps.get(id := start + name) == stamp != "":
                del stamps[id]
                unchanged.append(id)
                continue
            path = within + name
            if name[0] == ".":
                pass_over(path, "hidden", "is hidden")
            elif name in _DATABASE_FILES or (entry.is_symlink() and _is_database_file(path)):
                continue
            elif name.isascii() or (text := as_text(name)) == name:
                files.append(FoundFile(id, path, origin, stamp, inode))
            elif os.path.lexists(within + text):
                pass_over(
                    path, "same_name", "is not UTF-8, and its escaped name is another file's; rename it"
                )
            else:
                files.append(FoundFile(start + text, path, origin, stamp, inode))
    finally:
        os.close(descriptor)
    return sorted(files, key=itemgetter(0)), sorted(subfolders)


def _is_database_file(path: str) -> bool:
    return os.path.basename(os.path.realpath(path) if os.path.islink(path) else path) in _DATABASE_FILES
