"""Receives a server's backup into a new folder on this machine, whole or not at all."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from palettedb_client.settings import ClientSettings
from palettedb_client.steps import Steps, stream, work
from palettedb_core.errors import InvalidArgumentError, StorageError
from palettedb_proto import wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.verbs import Verb

_PARTIAL = f"{wire.DATA_FILE}.partial"


def backup(settings: ClientSettings, verb: Verb, destination: str | os.PathLike[str]) -> Steps[None]:
    folder = Path(os.path.realpath(destination))
    digest = hashlib.sha256()
    try:
        if folder.exists() and (
            not folder.is_dir() or any(not name.startswith(_PARTIAL) for name in os.listdir(folder))
        ):
            raise InvalidArgumentError(
                f"{os.fspath(destination)!r} already exists; a backup needs a new folder"
            )
        with _partial_file(folder) as (file, path):

            def receive(chunk: pb.BackupChunk) -> None:
                file.write(chunk.data)
                digest.update(chunk.data)

            last = yield from stream(settings, verb.rpc.name, pb.BackupRequest(), receive, blocks=True)
            if last is None or last.digest != digest.hexdigest():
                raise StorageError("the backup arrived damaged, and was discarded", "corrupt")
            yield from work(partial(_publish, file, path))
    except OSError as error:
        if error.errno is None:  # DeadlineError and UnavailableError are OSErrors too
            raise
        reason = "disk_full" if error.errno == errno.ENOSPC else "storage"
        raise StorageError(f"cannot write the backup to {str(folder)!r}: {error.strerror}", reason) from None


@contextmanager
def _partial_file(folder: Path) -> Iterator[tuple[IO[bytes], Path]]:
    """A private file in a backup's own folder, so that a kill leaves no pictures anywhere else."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    for each in reversed(missing):
        each.mkdir(0o700, exist_ok=True)
    for abandoned in folder.glob(f"{_PARTIAL}*"):
        abandoned.unlink(missing_ok=True)
    descriptor, name = tempfile.mkstemp(prefix=_PARTIAL, dir=folder)
    try:
        with open(descriptor, "wb") as file:
            yield file, Path(name)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        if missing:
            with suppress(OSError):
                folder.rmdir()
        raise


def _publish(file: IO[bytes], path: Path) -> None:
    file.flush()
    os.fsync(file.fileno())
    file.close()
    path.rename(path.with_name(wire.DATA_FILE))
    if os.name == "posix":  # the new names must reach the disk too
        for changed in (path.parent, path.parent.parent):
            descriptor = os.open(changed, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
