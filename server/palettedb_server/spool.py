"""Holds the long files of the calls under way on disk, within a bound that tenants share."""

import errno
import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from palettedb_core import limits
from palettedb_core.errors import BusyError, PictureError, StorageError
from palettedb_core.inputs import check_long_size, long_kind, name_of, reading
from palettedb_core.signatures import HEAD_BYTES
from palettedb_proto.wire import OVERLOADED
from palettedb_server.fair_semaphore import Tenant

MARGIN_BYTES = 256 * 2**20  # of the disk, left for the database's own writes


@dataclass(eq=False, slots=True)
class Claim:
    """The bytes that one call may write, and how many it has."""

    tenant: Tenant
    size: int = 0
    written: int = 0


class Spool:
    """Room for `capacity` bytes, or for what the disk has free.

    A tenant takes at most half of what the others leave, and a token three quarters, however many
    collections it names. A call that is alone may take all.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._claims: set[Claim] = set()
        self._lock = threading.Lock()

    @property
    def claimed(self) -> int:
        with self._lock:
            return sum(each.size for each in self._claims)

    def grow(self, claim: Claim, size: int, folder: Path) -> None:
        """Raise a claim to `size`, or raise an error that says whether to try again."""
        with self._lock:
            others = self._claims - {claim}
            written = claim.written + sum(each.written for each in others)
            room = min(self._capacity, shutil.disk_usage(folder).free + written - MARGIN_BYTES)
            if size > self._capacity:
                raise PictureError(
                    f"the request's files pass the {self._capacity >> 20:,} MiB of the server's --spool",
                    "too_large",
                )
            if size > room:
                raise StorageError(f"the server's disk has no room for {size:,} bytes of upload", "disk_full")
            everyone = sum(each.size for each in others)
            token = sum(each.size for each in others if each.tenant.token == claim.tenant.token)
            own = sum(each.size for each in others if each.tenant == claim.tenant)
            is_fair = 2 * (own + size) <= room - (everyone - own)
            if others and not (is_fair and 4 * (token + size) <= 3 * (room - (everyone - token))):
                raise BusyError("the server holds too many long files; try again later", OVERLOADED)
            claim.size = size
            self._claims.add(claim)

    def release(self, claim: Claim) -> None:
        with self._lock:
            self._claims.discard(claim)


class SpooledFile:
    """A long file that a client sends. The `name` of its `file` serves error messages alone."""

    def __init__(self, folder: Path, name: str) -> None:
        # It is private, and no crash leaves it behind. Its Uploads closes it.
        self.file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        self.file.name = name or None
        self.size, self.sha256 = 0, hashlib.sha256()

    def check_size(self, size: int) -> None:
        """Raise if that is too much for what its first bytes show it to be."""
        if self.size >= HEAD_BYTES:
            with reading(name_of(self.file, "the file")):
                if kind := long_kind(os.pread(self.file.fileno(), HEAD_BYTES, 0)):
                    check_long_size(size, kind)
                elif size > limits.FILE_BYTES:
                    limit = f"{limits.FILE_BYTES >> 20} MiB"
                    raise PictureError(
                        f"is no video or PDF, and larger than the limit of {limit}", "too_large"
                    )


class Uploads:
    """One call's files in the spool. `folder` is where they go, if it can be written."""

    def __init__(self, spool: Spool, tenant: Tenant, folder: Path | None) -> None:
        self._spool, self._claim = spool, Claim(tenant)
        self._folder = folder if folder and os.access(folder, os.W_OK) else Path(tempfile.gettempdir())
        self._files: list[SpooledFile] = []

    def expect(self, size: int) -> None:
        """Claim room for this many bytes in all."""
        if size > self._claim.size:
            with _on_disk():
                self._spool.grow(self._claim, size, self._folder)

    def new_file(self, name: str = "") -> SpooledFile:
        with _on_disk():
            self._files.append(SpooledFile(self._folder, name))
        return self._files[-1]

    def append(self, spooled: SpooledFile, data: bytes) -> None:
        spooled.check_size(spooled.size + len(data))
        self.expect(self._claim.written + len(data))
        left = memoryview(data)
        with _on_disk():
            while left:
                left = left[spooled.file.write(left) :]
        spooled.sha256.update(data)
        spooled.size += len(data)
        self._claim.written += len(data)

    def close(self) -> None:
        for each in self._files:
            each.file.close()
        self._spool.release(self._claim)


def check_stated_size(size: int) -> None:
    """Of a file whose kind is not known yet."""
    if size > limits.LONG_FILE_BYTES:
        raise PictureError(
            f"the file is larger than the limit of {limits.LONG_FILE_BYTES >> 30} GiB for a video",
            "too_large",
        )


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = "disk_full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else None
        raise StorageError(f"the server cannot hold the upload: {error.strerror}", reason) from None
