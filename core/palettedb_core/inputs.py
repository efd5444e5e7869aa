"""Reads the file behind an image argument, within the limit on its size."""

import io
import os
import stat
from contextlib import suppress
from typing import IO, Any, cast

from palettedb_core import limits
from palettedb_core.errors import PictureError
from palettedb_core.records import ImageInput

_CHUNK_BYTES = 2**20
_LOCK_FILES = ("lock.mdb", ".mdb-lock")
_FORMATS_OF_FRAMES = ("GIF", "PNG", "WEBP", "AVIF", "HEIF", "TIFF")  # Pillow counts an MPO's gain map too


def name_of(image: object, fallback: str = "the picture") -> str:
    """What to call an image in a message."""
    name = image if isinstance(image, str | os.PathLike) else getattr(image, "name", None)
    return repr(os.fsdecode(name)[:300]) if isinstance(name, str | os.PathLike) else fallback


def read_file(image: ImageInput, name: str = "") -> bytes | None:
    """The bytes of a path, bytes or a binary file object; None for a PIL image or an array.

    A file object that can seek is read from its start. A PIL image of several frames stands for its file
    until it is loaded or moved to another frame. Errors call the image `name`, if one is given.
    """
    try:
        if isinstance(image, bytes | bytearray | memoryview):
            _check_size(memoryview(image).nbytes)
            return bytes(image)
        if isinstance(image, str | os.PathLike):
            return _read_path(image)
        if hasattr(image, "read"):
            return _read_stream(cast(IO[Any], image))
        if hasattr(type(image), "__array_interface__"):  # on an instance, Pillow would copy the pixels
            return _file_of_frames(image)
        raise PictureError(
            f"is a {type(image).__name__}, not a path, bytes, a file object, a PIL image or an array",
            "not_a_picture",
        )
    except PictureError as error:
        raise PictureError(f"{name or name_of(image)} {error}", error.reason) from None
    except Exception as error:  # a member of an archive, or a download, fails with errors of its own
        cause = getattr(error, "strerror", None) or ascii(str(error)[:200] or type(error).__name__)[1:-1]
        raise PictureError(f"{name or name_of(image)} cannot be read: {cause}", "unreadable") from None


def _file_of_frames(image: Any) -> bytes | None:
    """The bytes behind a PIL image of several frames that is as `Image.open` left it, and it is left so."""
    format, file = getattr(image, "format", None), getattr(image, "fp", None)
    if format not in _FORMATS_OF_FRAMES or file is None or image._im is not None or image.tell():
        return None
    if getattr(file, "closed", False):  # decoding it will say so
        return None
    if format != "GIF" and not getattr(image, "is_animated", False):
        return None
    position = file.tell()
    try:
        data = _read_stream(file)
    finally:
        file.seek(position)
    with suppress(Exception):  # a GIF looks for its second frame, and one that fails is spoilt for good
        return data if format != "GIF" or type(image)(io.BytesIO(data)).is_animated else None
    return data


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise PictureError(f"is larger than the limit of {limits.FILE_BYTES >> 20} MiB", "too_large")


def _read_path(path: str | os.PathLike[str]) -> bytes:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
        raise PictureError(f"is {kind}, not a file", "unreadable")
    # To open and close one drops this process's locks on it, and the next process would reset them all.
    if os.fsdecode(os.path.realpath(path) if os.path.islink(path) else path).endswith(_LOCK_FILES):
        raise PictureError("is a database's lock file, not a picture", "not_a_picture")
    _check_size(status.st_size)
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _read_stream(file: IO[Any]) -> bytes:
    if hasattr(file, "encoding") and not isinstance(file.read(0), bytes):
        raise PictureError("is open as text; open it with mode 'rb'", "unreadable")
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    chunks, size = [], 0
    while chunk := file.read(_CHUNK_BYTES):
        chunks.append(chunk)
        size += len(chunk)
        _check_size(size)
    return b"".join(chunks)
