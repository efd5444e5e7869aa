"""Reads the files that a walk or a catalogue names."""

import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from palettedb_cli.folders import FoundFile
from palettedb_core import limits
from palettedb_core.api import PaletteDB
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import PictureError, unless_damaged
from palettedb_core.files import file_at
from palettedb_core.inputs import long_kind, read_file, reading
from palettedb_core.records import Failure, Item
from palettedb_core.signatures import HEAD_BYTES


def pictures(files: Iterable[FoundFile], passed_over: list[Failure], location: str) -> Iterator[FoundFile]:
    """The files whose first bytes are of a supported format, so that no archive is read or uploaded.

    A server needs the extra for a video or a PDF, and its client does not.
    """
    from palettedb.pictures.formats import require_supported

    for file in files:
        checkpoint()
        try:
            head = _head(file.path)
            if os.path.isfile(file.path) and not ("://" in location and long_kind(head)):
                require_supported(head)
        except PictureError as error:
            passed_over.append(Failure(file.id, error.reason, f"{file.path!r} {error}"))
        except OSError as error:
            passed_over.append(
                Failure(file.id, "unreadable", f"{file.path!r} cannot be read: {error.strerror}")
            )
        else:
            yield file


def how_to_install(failure: Failure) -> str:
    """What its message says that a missing extra takes, or nothing."""
    found = re.search(r"unsupported format, (\w+); to read it, (install .*)", failure.message)
    return f"To read a {found[1]}, {found[2]}" if found else ""


def _head(path: str) -> bytes:
    """Empty for what is no file, since opening a pipe would wait for ever."""
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read(HEAD_BYTES)


def _digest_of(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def item_of(db: PaletteDB, found: FoundFile, fields: Mapping[str, Any], is_listed: bool) -> Item | Failure:
    """A file as an item, with the date taken and the camera unless the user has corrected them since.

    An id that `is_listed` in a catalogue keeps its fields when it gets another file, but not those two.
    """
    from palettedb.pictures.headers import capture_of

    file = file_at(found.path)
    try:
        with reading(repr(found.path)):
            is_long = long_kind(_head(found.path))
        data = b"" if is_long else read_file(found.path) or b""
    except PictureError as error:
        return Failure(found.id, error.reason, error.message)
    capture = capture_of(data)
    has_make = capture.model.lower().startswith(capture.make.lower().partition(" ")[0])
    camera = capture.model if has_make else f"{capture.make} {capture.model}".strip()
    headers: dict[str, str | None] = {
        name: value for name, value in (("taken", capture.taken), ("camera", camera)) if value
    }
    with unless_damaged():
        stored = (
            db.get(found.id) if (headers or is_listed) and len(found.id.encode()) <= limits.ID_BYTES else None
        )
        if stored and stored.digest == (
            _digest_of(found.path) if is_long else hashlib.sha256(data).hexdigest()
        ):
            headers = {name: value for name, value in headers.items() if name not in stored.metadata}
        elif stored and file and stored.path not in ("", file.path):
            headers = {"taken": None, "camera": None} | headers
    content = io.BytesIO(data)
    content.name = found.path
    return Item(found.id, found.path if is_long else content, {**headers, **fields}, found.origin, file)
