"""The tags, comments and ratings that a file manager keeps in a file's extended attributes."""

import os
from contextlib import suppress
from pathlib import Path

KIND = "file manager's tags, comment or rating"

# The last two are the Finder's, on a drive that is shared with a Mac. The others are mostly bookkeeping.
_NOTES = ("xdg.tags", "xdg.comment", "baloo.rating", "kMDItemUserTags", "kMDItemFinderComment")


def notes_on(path: Path) -> frozenset[str]:
    """A file's notes, each after its kind and a colon. They are read on Linux, if the drive has them."""
    with suppress(OSError):
        if hasattr(os, "listxattr"):
            listed = (name for name in os.listxattr(path) if any(note in name for note in _NOTES))
            values = ((name, os.getxattr(path, name)) for name in listed)
            return frozenset(f"{KIND}:{name} {value!r}" for name, value in values if value.strip(b"0"))
    return frozenset()
