"""What has become of the files that records name. A server never looks."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache

from palettedb_core.files import StoredFile, folder_mark, on_disk, stamp_of

JOURNAL = "palettedb-journal.jsonl"  # marks a folder of files that were set aside

# Only names that no person gives an album: a data set may well have a class called "trash".
_BINS = ("$recycle.bin", "recycler", "#recycle", "@recycle", ".recycle", ".trash", ".trashes", "_trashbox")
_THUMBNAILS = ("@eadir", ".@__thumb", ".thumbnails", ".thumbs", ".wdmc", "__macosx")


def kind_left_out(folder: str) -> str | None:
    """Why the pictures in a folder are no part of a library, if they are not."""
    name = os.path.basename(folder).lower()
    if name in _BINS or name.startswith(".trash-") or folder.endswith("/.local/share/Trash"):
        return "bin"
    if name in _THUMBNAILS or name.endswith(".lrdata"):
        return "thumbnails"
    return "set_aside" if os.path.lexists(os.path.join(folder, JOURNAL)) else None


def path_of(stored: StoredFile) -> str:
    """Empty if unknown. Before paths were stored, `index` kept a file's folder as its origin."""
    if stored.file:
        return stored.file.path
    return (
        f"{stored.origin.rstrip('/')}/{stored.id.rpartition('/')[2]}" if os.path.isabs(stored.origin) else ""
    )


def digest_of(path: str | os.PathLike[str]) -> str | None:
    """None unless it is a file that can be read."""
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def has_entries(folder: str | os.PathLike[str]) -> bool:
    """A mount point with no drive on it has none, or only hidden ones."""
    return any(name[0] != "." for name in os.listdir(folder))


def nearest_folder(path: str) -> str:
    """The closest one above it that exists."""
    while not os.path.lexists(path := os.path.dirname(path)) and path:
        pass
    return path


def is_absent(stored: StoredFile) -> bool:
    return not os.path.lexists(on_disk(path_of(stored)))


class Drives:
    """Tells a file that was removed from one whose drive is not mounted, or whose folder cannot be read."""

    def __init__(self, present: Iterable[StoredFile]) -> None:
        # A drive may come back under another number, which its remaining files tell.
        samples = {
            each.file.device: each.file.path for each in present if each.file and not each.file.is_link
        }
        self._now = {device: os.lstat(on_disk(path)).st_dev for device, path in samples.items()}
        self._has_entries = cache(has_entries)

    def was_removed(self, stored: StoredFile) -> bool:
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.lstat(path := on_disk(path_of(stored)))
                return False
            status, is_filled = os.stat(folder := nearest_folder(path)), self._has_entries(folder)
        except OSError:
            return False
        if not ((file := stored.file) and file.device):
            return is_filled
        is_its_drive = file.is_link or status.st_dev in (file.device, self._now.get(file.device))
        return is_its_drive and (is_filled or status.st_ino == file.folder_inode)  # else a bare mount point


class LeftOut:
    """Whether a folder is, or lies in, one that a walk leaves out."""

    def __init__(self) -> None:
        self.holds = lru_cache(4096)(self._holds)

    def _holds(self, folder: str) -> bool:
        above = os.path.dirname(folder)
        return above != folder and bool(kind_left_out(folder) or self.holds(above))


def unfit(files: Iterable[StoredFile]) -> tuple[dict[str, str], int]:
    """By id, what keeps each record out of a group of duplicates; and how many files were found at all."""
    faults, found, left_out = {}, 0, LeftOut()
    for stored in files:
        if not (text := path_of(stored)):
            continue
        try:
            status = os.lstat(path := on_disk(text))
        except (OSError, ValueError):
            faults[stored.id] = "gone"
            continue
        found += 1
        file = stored.file
        if stat.S_ISLNK(status.st_mode):
            if not (file and file.is_link):  # a known link takes part, to protect its target
                faults[stored.id] = "now a link"
        elif left_out.holds(os.path.dirname(path)):
            faults[stored.id] = "in a bin or a thumbnail folder"
        elif file and file.is_missing:
            faults[stored.id] = "back since the last index"
        elif not (file and file.stamp == stamp_of(status, folder_mark(os.path.dirname(text)))):
            faults |= {} if digest_of(path) == stored.digest else {stored.id: "changed"}
    return faults, found
