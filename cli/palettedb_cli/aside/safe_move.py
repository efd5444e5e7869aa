"""Moves one file, so that after a kill or a power cut at any point it is whole at one end or at both."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from palettedb_core.disk import digest_of


def move(source: Path, target: Path) -> None:
    """Move a file, on one drive or between two. Raises FileExistsError rather than overwrite."""
    make_folder(target.parent)
    before = _state(source)
    try:
        _link(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy(source, target)
    sync(target.parent)
    if not os.path.lexists(source):
        return
    try:
        if _state(source) != before:
            raise OSError(errno.EBUSY, "it changed while it was being moved")
        source.unlink()
    except OSError:
        if os.path.lexists(source):
            target.unlink()
        raise


def partial_of(target: Path) -> Path:
    """Where a copy from another file system grows."""
    return target.with_name(".palettedb-partial")


def _state(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _link(source: Path, target: Path) -> None:
    """Give a file a second name by a hard link, which cannot overwrite. Without links, rename it."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno == errno.EXDEV or os.path.lexists(target):
            raise
        os.rename(source, target)


def _copy(source: Path, target: Path) -> None:
    (partial := partial_of(target)).unlink(missing_ok=True)
    try:
        with source.open("rb") as old, open(partial, "xb", opener=_private) as new:
            shutil.copyfileobj(old, new)
            new.flush()
            with suppress(OSError):  # not every drive keeps owners or modes
                os.chown(partial, source.stat().st_uid, source.stat().st_gid)
            with suppress(OSError):
                shutil.copystat(source, partial)
            os.fsync(new.fileno())
        if (digest := digest_of(partial)) is None or digest != digest_of(source):
            raise OSError(errno.EIO, "the copy differs from the file")
        _link(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir()
        sync(folder.parent)


def sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # as some network drives answer
            raise
    finally:
        os.close(descriptor)
