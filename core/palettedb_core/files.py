"""What a record knows of the file that it came from. Only the caller's machine ever looks at that file."""

import os
import re
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike


@dataclass(frozen=True, slots=True)
class File:
    """A file as it was when it was read. `path` is absolute, with no link among its folders.

    `stamp` changes when the file is written or moved. A link has the device and inode of its target.
    `companions` has the kind and a checksum of each film, RAW file and sidecar that `palettedb index` saw.
    A row of a data set has only a stamp or `is_missing`, and is no file to look at or to move.
    """

    path: str
    stamp: str = ""
    device: int = 0
    inode: int = 0
    folder_inode: int = 0
    is_link: bool = False
    is_missing: bool = False
    companions: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class StoredFile:
    """A record's file, if it has one, with the size and the SHA-256 that it had."""

    id: str
    origin: str
    digest: str
    file_size: int
    file: File | None = None


@dataclass(frozen=True, slots=True)
class Move:
    """The record `id`, provided that it still has this `digest`, takes this id, origin and file."""

    id: str
    digest: str
    new_id: str
    origin: str
    file: File


def as_text(name: str | PathLike[str]) -> str:
    r"""A file name as UTF-8, with any other byte written like \xe9."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def on_disk(text: str) -> str:
    """The path that `as_text` wrote in this way."""
    if "\\x" not in text or os.path.lexists(text):
        return text
    return os.fsdecode(re.sub(rb"\\x([89a-f][0-9a-f])", lambda m: bytes([int(m[1], 16)]), text.encode()))


def folder_mark(folder: str) -> int:
    """It starts from the last format that measured more of a file, so that earlier records are read again."""
    return zlib.crc32(folder.encode(), 3)


def stamp_of(status: os.stat_result, mark: int) -> str:
    """Tools can put back the time of writing, but not that of the last change. `mark` is the folder's."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{mark}"


def file_at(path: object) -> File | None:
    """None for anything but the path of a file. Call it before reading, so that a later change shows."""
    if not isinstance(path, str | PathLike):
        return None
    try:
        folder, name = os.path.split(os.fsdecode(path))
        folder = os.path.realpath(folder)
        status = os.stat(full := os.path.join(folder, name))
        stamp = stamp_of(status, folder_mark(as_text(folder)))
        return File(
            as_text(full), stamp, status.st_dev, status.st_ino, os.stat(folder).st_ino, os.path.islink(full)
        )
    except (OSError, ValueError):  # reading it will say why
        return None


def is_within(path: str, folders: Collection[str]) -> bool:
    """Whether a path or an id is one of these, or lies in one. They have no slash at the end."""
    while path not in folders:
        path, slash, _ = path.rpartition("/")
        if not slash:
            return False
    return True
