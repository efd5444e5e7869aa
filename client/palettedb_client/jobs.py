"""The long operations, which stream their progress."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from palettedb_client.pictures import message_of
from palettedb_client.steps import Steps, stream, work
from palettedb_client.verbs import Verbs, verb
from palettedb_core import limits, validation
from palettedb_core.api import Folders, OnProgress, Where
from palettedb_core.errors import InvalidArgumentError, LimitError, PictureError, StorageError
from palettedb_core.options import (
    DEFAULT_GENERATIONS,
    DEFAULT_METHOD,
    DEFAULT_SAMPLES,
)
from palettedb_core.records import CheckReport, Failure, Progress
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import DuplicateGroup
from palettedb_core.tuning import Evaluation, Label, TuneResult
from palettedb_proto import convert, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.values import filter_of

_PARTIAL = f"{wire.DATA_FILE}.partial"


class Jobs(Verbs):
    @verb
    def duplicates(
        self,
        where: Where | None = None,
        level: Relation = DEFAULT_LEVEL,
        *,
        prefer: Folders = (),
        protect: Folders = (),
        exclude: str | Iterable[str] = (),
        only: str | Iterable[str] = (),
        overruled: bool = False,
        as_indexed: bool = False,
        progress: OnProgress | None = None,
    ) -> Steps[list[DuplicateGroup]]:
        """Group the stored pictures, each at `level` or closer to its group's keeper. Deletes nothing.

        A server opens no file, so this is always `as_indexed`.
        """
        groups: list[DuplicateGroup] = []
        report = _reporter(progress)

        def receive(event: pb.DuplicatesEvent) -> None:
            report(event)
            groups.extend(convert.read_all(DuplicateGroup, event.groups))

        request = pb.DuplicatesRequest(
            where=filter_of(where),
            level=validation.check_verified_level(level),
            prefer=validation.check_folders(prefer),
            protect=validation.check_folders(protect),
            exclude=validation.check_ids(exclude),
            only=validation.check_ids(only),
            overruled=bool(overruled),
        )
        yield from stream(self._settings, "Duplicates", request, receive)
        return groups

    @verb
    def tune(
        self,
        method: str = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        refit_palette: bool = False,
        generations: int = DEFAULT_GENERATIONS,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        dry_run: bool = False,
        progress: OnProgress | None = None,
    ) -> Steps[TuneResult]:
        """Search for better parameters, and store them if they win on held-out labels."""
        request = pb.TuneRequest(
            method=validation.check_method_name(method),
            refit_palette=bool(refit_palette),
            generations=validation.check_count(generations, "generations", limits.TUNE_GENERATIONS, least=0),
            samples=validation.check_count(samples, "samples", limits.TUNE_SAMPLES, least=2),
            seed=_check_seed(seed),
            dry_run=bool(dry_run),
        )
        unread = () if labels is None else (yield from work(partial(_add_labels, labels, request.labels)))
        last = yield from stream(self._settings, "Tune", request, _reporter(progress))
        result = convert.read(TuneResult, last.result)
        return replace(result, failed=unread + result.failed)

    @verb
    def reset_tuning(self, method: str | None = None, *, progress: OnProgress | None = None) -> Steps[None]:
        """Restore one method's default parameters, or all of them and the built-in palettes."""
        request = pb.ResetTuningRequest(
            method=None if method is None else validation.check_method_name(method)
        )
        yield from stream(self._settings, "ResetTuning", request, _reporter(progress))

    @verb
    def evaluate(
        self,
        method: str = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        progress: OnProgress | None = None,
    ) -> Steps[Evaluation]:
        """Measure a method on labels, or on `samples` edited copies of stored thumbnails."""
        request = pb.EvaluateRequest(
            method=validation.check_method_name(method),
            samples=validation.check_count(samples, "samples", limits.TUNE_SAMPLES),
            seed=_check_seed(seed),
        )
        unread = () if labels is None else (yield from work(partial(_add_labels, labels, request.labels)))
        last = yield from stream(self._settings, "Evaluate", request, _reporter(progress))
        result = convert.read(Evaluation, last.result)
        return replace(result, failed=unread + result.failed)

    @verb
    def check(self, *, progress: OnProgress | None = None) -> Steps[CheckReport]:
        """Read everything, and report what is inconsistent."""
        last = yield from stream(self._settings, "Check", pb.CheckRequest(), _reporter(progress))
        return convert.read(CheckReport, last.result)

    @verb
    def compact(self, *, progress: OnProgress | None = None) -> Steps[None]:
        """Rewrite the server's file, leaving nothing of deleted or replaced pictures."""
        yield from stream(self._settings, "Compact", pb.CompactRequest(), _reporter(progress))

    @verb
    def backup(self, destination: str | os.PathLike[str]) -> Steps[None]:
        """Write a compact, consistent copy to a new folder on this machine, whole or not at all."""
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

                last = yield from stream(self._settings, "Backup", pb.BackupRequest(), receive, blocks=True)
                if last is None or last.digest != digest.hexdigest():
                    raise StorageError("the backup arrived damaged, and was discarded", "corrupt")
                yield from work(partial(_publish, file, path))
        except OSError as error:
            if error.errno is None:  # DeadlineError and UnavailableError are OSErrors too
                raise
            reason = "disk_full" if error.errno == errno.ENOSPC else "storage"
            raise StorageError(
                f"cannot write the backup to {str(folder)!r}: {error.strerror}", reason
            ) from None


def _reporter(progress: OnProgress | None) -> Callable[[Any], None]:
    def receive(event: Any) -> None:
        if progress and event.HasField("progress"):
            progress(convert.read(Progress, event.progress))

    return receive


def _check_seed(seed: int) -> int:
    return validation.check_count(seed, "seed", 2**63 - 1, least=0)


def _add_labels(labels: Iterable[Label], message: pb.LabelList) -> tuple[Failure, ...]:
    """Fill the message, and list the labels whose picture could not be read."""
    message.SetInParent()
    unread: list[Failure] = []
    size = 0
    before = object()
    for number, label in enumerate(labels, 1):
        if number > limits.LABELS:
            raise LimitError(f"there are more labels than the limit of {limits.LABELS}")
        if not isinstance(label, Label):
            raise InvalidArgumentError(f"labels must be Label objects, not {validation.brief(label)}")
        validation.check_subject(label.image, label.like)
        try:
            image = None if label.image is None else message_of(label.image)
        except PictureError as error:
            name = os.fspath(label.image) if isinstance(label.image, str | os.PathLike) else f"label {number}"
            unread.append(Failure(name, error.reason, error.message))
            continue
        repeats, before = label.relevant is before, label.relevant
        size += message.labels.add(
            image=image,
            like=label.like,
            relevant=None if repeats else validation.check_ids(label.relevant),
            relevant_as_before=repeats,
            group=validation.check_text(label.group, "a label's group", limits.ID_BYTES),
        ).ByteSize()
        if size > limits.FILE_BYTES:
            raise LimitError(
                f"the labels' pictures pass the {limits.FILE_BYTES >> 20} MiB that one request holds: "
                "shrink them, or index them and name them with like="
            )
    if unread and not message.labels:
        raise InvalidArgumentError(f"no label can be used: {unread[0].message}")
    return tuple(unread)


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
