"""The members of a tar or a zip file, within the limits on what an archive unpacks to."""

import bz2
import gzip
import lzma
import os
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple, cast

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError, PictureError
from palettedb_core.files import as_text
from palettedb_datasets.shards import Shard

_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_CHUNK_BYTES = 2**20


class Member(NamedTuple):
    """A file in an archive. Its name is never a path. In a tar, `read` works only until the next member."""

    number: int
    name: str
    size: int
    read: Callable[[], bytes]


class _Bounded:
    """Both libraries read a header, or a whole directory, of any size that the archive states."""

    def __init__(self, file: IO[bytes], most: int) -> None:
        self._file, self._most, self.last = file, most, b""

    def read(self, size: int = -1) -> bytes:
        if size > self._most:
            raise LimitError(f"its headers are larger than the limit of {self._most >> 20} MiB")
        self.last = self._file.read(size)
        return self.last

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def of_zip(shard: Shard, file: IO[bytes]) -> list[Member]:
    """In the order of their bytes, so that a bucket is read straight through."""
    archive = zipfile.ZipFile(cast(IO[bytes], _Bounded(file, limits.ARCHIVE_HEADER_BYTES)))
    listed = sorted(archive.infolist(), key=lambda each: each.header_offset)
    _check_unpacked(sum(each.file_size for each in listed), shard)

    def read(info: zipfile.ZipInfo) -> bytes:
        if info.flag_bits & 1:
            raise PictureError("it is encrypted", "unreadable")
        if stat.S_ISLNK(info.external_attr >> 16):
            raise _link()
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # which alone stop at a size
            raise PictureError("it is neither stored nor deflated; make a plain zip file", "unreadable")
        with archive.open(info) as member:
            return member.read(info.file_size + 1)

    return [
        Member(n, it.filename, it.file_size, partial(read, it))
        for n, it in enumerate(listed)
        if not it.is_dir()
    ]


def of_tar(shard: Shard, file: IO[bytes]) -> Iterator[Member]:
    """One pass. It raises where the archive is damaged or past a limit."""
    decompressed = _DECOMPRESSORS.get(os.path.splitext(shard.name)[1].lower(), lambda it: it)(file)
    bounded, number, unpacked = _Bounded(decompressed, limits.ARCHIVE_HEADER_BYTES), 0, 0
    with tarfile.open(mode="r:", fileobj=cast(IO[bytes], bounded), encoding="utf-8") as archive:

        def read(info: tarfile.TarInfo) -> bytes:
            if not info.isfile():
                raise _link()
            return cast(IO[bytes], archive.extractfile(info)).read()

        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all
            _check_unpacked(unpacked := max(unpacked + info.size, archive.offset), shard)
            if not info.isdir():
                yield Member(number, as_text(info.name).removeprefix("./"), info.size, partial(read, info))
            number += 1
    # The library takes a damaged header, or none, for the end.
    if bounded.last != bytes(tarfile.BLOCKSIZE):
        raise InvalidArgumentError("it is damaged or cut short, and the rest is not read", "damaged")
    while rest := decompressed.read(_CHUNK_BYTES):
        _check_unpacked(unpacked := unpacked + len(rest), shard)
        if rest.strip(b"\0"):
            raise InvalidArgumentError("it goes on after its end, and the rest is not read", "damaged")


def _check_unpacked(size: int, shard: Shard) -> None:
    if size > max(limits.ARCHIVE_RATIO * shard.size, limits.ARCHIVE_FREE_BYTES):
        raise LimitError(f"it unpacks to more than the limit of {limits.ARCHIVE_RATIO} times its size")


def _link() -> PictureError:
    return PictureError("it is a link or a device, which is never followed", "unreadable")
