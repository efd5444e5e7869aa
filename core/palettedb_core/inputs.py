"""Takes the file behind an image argument, within the limit on its size."""

import hashlib
import io
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, takewhile
from typing import IO, Any, Self, TypeGuard, cast

from palettedb_core import limits
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import CancelledError, PictureError
from palettedb_core.records import ImageInput
from palettedb_core.signatures import HEAD_BYTES, PDF, VIDEO, signature_of

_CHUNK_BYTES = 2**20
_COPIED_BYTES = 32 * 2**20  # a long file up to this size is copied to memory, since its caller may reuse it
_LOCK_FILES = ("lock.mdb", ".mdb-lock")
_FORMATS_OF_FRAMES = ("GIF", "PNG", "WEBP", "AVIF", "HEIF", "TIFF")  # Pillow counts an MPO's gain map too


class LongFile(io.RawIOBase):
    """A video or a PDF, as a seekable binary file that is never held whole. Its `kind` is VIDEO or PDF.

    It owns its descriptor, and never moves the offset that a duplicate of that would share.
    """

    title = "the file"  # what its progress is reported under

    def __init__(self, descriptor: int, kind: str) -> None:
        self._descriptor, self._position, self.kind = descriptor, 0, kind
        status = os.fstat(descriptor)
        self.size, self._modified = status.st_size, status.st_mtime_ns

    @classmethod
    def spooled(cls, chunks: Iterable[bytes | memoryview], kind: str, size: int | None = None) -> Self:
        """In a file with no name, which is in memory if `size` says that it is small."""
        is_small = size is not None and size <= _COPIED_BYTES and hasattr(os, "memfd_create")
        with open(os.memfd_create(kind), "wb") if is_small else tempfile.TemporaryFile() as spool:
            for chunk in chunks:
                checkpoint()
                check_long_size(spool.tell() + len(chunk), kind)
                spool.write(chunk)
            spool.flush()
            return cls(os.dup(spool.fileno()), kind)

    def chunks(self) -> Iterator[bytes]:
        """All of it, wherever its position is. It can be cancelled."""
        for offset in range(0, self.size, _CHUNK_BYTES):
            checkpoint()
            yield os.pread(self.fileno(), min(_CHUNK_BYTES, self.size - offset), offset)
        self.check_unchanged()

    def digest(self) -> bytes:
        """Its SHA-256."""
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.digest()

    def check_unchanged(self) -> None:
        """Raises a PictureError that lacks its subject if the file has been written to since it was taken."""
        status = os.fstat(self.fileno())
        if (status.st_size, status.st_mtime_ns) != (self.size, self._modified):
            raise PictureError("changed while it was being read", "unreadable")

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self.fileno(), [buffer], self._position)
        self._position += count
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError("a position before the start of the file")
        self._position = position
        return position

    def fileno(self) -> int:
        if self.closed:
            raise ValueError("the file is closed")
        return self._descriptor

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if not self.closed:
            super().close()
            os.close(self._descriptor)


def long_kind(head: bytes) -> str | None:
    """VIDEO or PDF, for a file whose first HEAD_BYTES are one's."""
    return kind if (kind := signature_of(head)) in (VIDEO, PDF) else None


def check_long_size(size: int, kind: str) -> None:
    """The PictureError lacks its subject."""
    if size > (limit := limits.PDF_BYTES if kind == PDF else limits.LONG_FILE_BYTES):
        raise PictureError(f"is larger than the limit of {limit / 2**30:g} GiB for a {kind}", "too_large")


def is_picture_value(value: object) -> TypeGuard[Mapping[str, Any]]:
    """Whether it is a picture as Hugging Face's tables hold one."""
    return isinstance(value, Mapping) and "bytes" in value and value.keys() <= {"bytes", "path"}


def without_wrapping(image: Any) -> Any:
    """The bytes of such a value, or else its path. Any other image is given back."""
    if not is_picture_value(image):
        return image
    return image.get("path") if image["bytes"] is None else image["bytes"]


def name_of(image: object, fallback: str = "the picture") -> str:
    """What to call an image in a message."""
    image = without_wrapping(image)
    name = image if isinstance(image, str | os.PathLike) else getattr(image, "name", None)
    return repr(os.fsdecode(name)[:300]) if isinstance(name, str | os.PathLike) else fallback


def read_file(image: ImageInput, name: str = "") -> bytes | None:
    """The bytes of a path, bytes or a binary file object; None for a PIL image or an array.

    A file object that can seek is read from its start. A PIL image of several frames stands for its file
    until it is loaded or moved to another frame. Errors call the image `name`, if one is given.
    """
    image = without_wrapping(image)
    with reading(name or name_of(image)):
        if isinstance(image, bytes | bytearray | memoryview):
            _check_size(memoryview(image).nbytes)
            return bytes(image)
        if isinstance(image, str | os.PathLike):
            with _opened(image) as file:
                return _read_whole(file)
        if hasattr(image, "read"):
            return _joined(_chunks_of(cast(IO[Any], image)))
        if hasattr(type(image), "__array_interface__"):  # on an instance, Pillow would copy the pixels
            return _file_of_frames(image)
        raise PictureError(
            f"is a {type(image).__name__}, not a path, bytes, a file object, a PIL image or an array",
            "not_a_picture",
        )


def take_file(image: ImageInput | LongFile, name: str = "") -> bytes | LongFile | None:
    """As `read_file`, but a video or a PDF is a new LongFile. The caller may then close or delete its own."""
    image = without_wrapping(image)
    with reading(name or name_of(image)):
        if isinstance(image, LongFile):
            image.check_unchanged()
            return LongFile(os.dup(image.fileno()), image.kind)
        if isinstance(image, bytes | bytearray | memoryview):
            view = memoryview(image)
            if view.c_contiguous and view.nbytes and (kind := long_kind(bytes(view.cast("B")[:HEAD_BYTES]))):
                return LongFile.spooled([view.cast("B")], kind, view.nbytes)
        elif isinstance(image, str | os.PathLike):
            with _opened(image) as file:
                kind = long_kind(os.pread(file.fileno(), HEAD_BYTES, 0))
                return _on_disk(file, kind) if kind else _read_whole(file)
        elif hasattr(image, "read"):
            return _take_stream(cast(IO[Any], image))
    return read_file(image, name)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Whatever fails in this block is a PictureError about `name`."""
    try:
        yield
    except PictureError as error:
        raise PictureError(f"{name} {error}", error.reason) from None
    except CancelledError:
        raise
    except Exception as error:  # a member of an archive, or a download, fails with errors of its own
        cause = getattr(error, "strerror", None) or ascii(str(error)[:200] or type(error).__name__)[1:-1]
        raise PictureError(f"{name} cannot be read: {cause}", "unreadable") from None


def _take_stream(file: IO[Any]) -> bytes | LongFile:
    chunks, head = _chunks_of(file), b""
    while len(head) < HEAD_BYTES and (chunk := next(chunks, b"")):
        head += chunk
    if not (kind := long_kind(head)):
        return _joined(chain([head], chunks))
    # Another class's descriptor may hold other bytes than it gives, as that of a gzip file does.
    is_plain = type(file) in (io.FileIO, io.BufferedReader, io.BufferedRandom)
    if is_plain and type(getattr(file, "raw", file)) is io.FileIO and os.path.isfile(file.fileno()):
        file.flush()
        return _on_disk(file, kind)
    size = file.getbuffer().nbytes if isinstance(file, io.BytesIO) else None
    return LongFile.spooled(chain([head], chunks), kind, size)


def _on_disk(file: IO[bytes], kind: str) -> LongFile:
    size = os.fstat(file.fileno()).st_size
    check_long_size(size, kind)
    in_place = LongFile(os.dup(file.fileno()), kind)
    if size > _COPIED_BYTES:
        return in_place
    with in_place:
        return LongFile.spooled(in_place.chunks(), kind, size)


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
        data = _joined(_chunks_of(file))
    finally:
        file.seek(position)
    with suppress(Exception):  # a GIF looks for its second frame, and one that fails is spoilt for good
        return data if format != "GIF" or type(image)(io.BytesIO(data)).is_animated else None
    return data


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise PictureError(f"is larger than the limit of {limits.FILE_BYTES >> 20} MiB", "too_large")


def _opened(path: str | os.PathLike[str]) -> io.FileIO:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
        raise PictureError(f"is {kind}, not a file", "unreadable")
    # To open and close one drops this process's locks on it, and the next process would reset them all.
    if os.fsdecode(os.path.realpath(path) if os.path.islink(path) else path).endswith(_LOCK_FILES):
        raise PictureError("is a database's lock file, not a picture", "not_a_picture")
    return io.FileIO(os.fspath(path))


def _read_whole(file: io.FileIO) -> bytes:
    _check_size(os.fstat(file.fileno()).st_size)
    return file.readall()


def _chunks_of(file: IO[Any]) -> Iterator[bytes]:
    if hasattr(file, "encoding") and not isinstance(file.read(0), bytes):
        raise PictureError("is open as text; open it with mode 'rb'", "unreadable")
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    return takewhile(bool, iter(partial(file.read, _CHUNK_BYTES), b""))


def _joined(chunks: Iterable[bytes]) -> bytes:
    kept, size = [], 0
    for chunk in chunks:
        kept.append(chunk)
        size += len(chunk)
        _check_size(size)
    return b"".join(kept)
