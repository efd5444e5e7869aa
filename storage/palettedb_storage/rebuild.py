"""Remakes every row under a new generation while reads and writes go on, and switches in one commit.

Serials only rise, and nothing under a serial changes. So the rebuild walks them once, staging new
segments beside the old ones, and at the switch has only to mark the rows that died meanwhile.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeAlias

import numpy as np

from palettedb_core.errors import BusyError, StorageError
from palettedb_storage import files
from palettedb_storage.layout import SERIALS, Entry, Progress
from palettedb_storage.manifest import Generation, Segment
from palettedb_storage.store import Store
from palettedb_storage.writer import Writer

Remake: TypeAlias = Callable[[list[Entry]], Iterable[bytes]]
"""The new packed rows of some frames, in order."""

_STEP = 256  # rows read in one transaction, since LMDB reuses no space while an old one is open
_SAVES = 16  # a resumable rebuild stages its work at least this often, in no less than a step
_ROUNDS = 6  # of catching up with the writers, before they are made to wait


@contextmanager
def sole_rebuilder(store: Store, wait: bool) -> Iterator[None]:
    """Held around `rebuild`, by one thread of one process at a time."""
    with files.locked(store.environment.data_file, wait) as held:
        if not held:
            raise BusyError("another palette refit or a compaction is under way; try again when it ends")
        yield


def rebuild(
    store: Store,
    generation: Generation,
    weights: Callable[[Generation], Mapping[str, Mapping[str, float] | None]],
    remake: Remake,
    progress: Progress,
    resumable: bool = False,
) -> None:
    """`progress` hears the rows done and the total, never while writers wait.

    `weights` gives those to change at the switch, from the generation that then has the stored ones.
    A `resumable` one keeps what it has staged if it is stopped, for the next with the same generation.
    """
    store.require_writable()
    store.prepare(generation.schema)
    job = _Rebuild(store, generation, remake, resumable)
    try:
        for _ in range(_ROUNDS):
            with store.read() as reader:
                waiting = int(np.count_nonzero(reader.revision.live[reader.position_of(job.next_serial) :]))
                end = reader.revision.manifest.next_serial
            if job.done and waiting <= _STEP:
                break
            total = job.done + waiting
            while job.next_serial < end:
                job.step(end)
                progress(min(job.done, total), total)
                if job.is_full or job.next_serial == end:
                    with store.commit() as writer:
                        job.stage(writer)
        with store.write() as writer:
            while job.next_serial < writer.manifest.next_serial:
                job.step(writer.manifest.next_serial)
                if job.is_full:
                    job.stage(writer)
            job.stage(writer)
            job.switch(writer)
            writer.set_weights(weights(writer.generation))
    except BaseException:
        if not resumable:
            with suppress(StorageError):  # then the next write does it
                store.drop_staged()
        raise


class _Rebuild:
    def __init__(self, store: Store, generation: Generation, remake: Remake, resumable: bool) -> None:
        self._store, self._generation, self._remake = store, generation, remake
        self.next_serial = self.done = 0
        self._segments: list[Segment] = []
        self._serials: list[int] = []
        self._rows = bytearray()
        self._size, self._aim = store.sizes[-1], generation.digest if resumable else None
        with store.records() as records:
            saved, count = records.stored_manifest().resumable, records.entries("records")
        if resumable:
            self._size = min(self._size, max(_STEP, count // _SAVES))
        if saved and saved["aim"] == self._aim:
            self._segments = list(map(Segment._make, saved["segments"]))
            self.next_serial, self.done = (
                self._segments[-1].last + 1,
                sum(each.rows for each in self._segments),
            )
        else:
            store.drop_staged()

    @property
    def is_full(self) -> bool:
        return len(self._serials) == self._size

    def step(self, end: int) -> None:
        """Remake the next few rows with serials below `end`."""
        room = min(_STEP, self._size - len(self._serials))
        with self._store.read() as reader:
            first, stop = reader.position_of(self.next_serial), reader.position_of(end)
            positions = first + np.flatnonzero(reader.revision.live[first:stop])[:room]
            serials = [reader.serial_at(position) for position in positions.tolist()]
            entries = [reader.frame(serial) for serial in serials]
        self._rows += b"".join(self._remake(entries))
        self._serials += serials
        self.done += len(serials)
        self.next_serial = serials[-1] + 1 if len(serials) == room else end

    def stage(self, writer: Writer) -> None:
        if self._serials:
            rows = np.frombuffer(self._rows, self._generation.schema.dtype)
            self._segments.append(
                writer.write_packed(np.array(self._serials, np.int64), rows, self._generation)
            )
            writer.manifest.staged.append(self._segments[-1].group)
            if self._aim:
                writer.manifest.resumable = {"aim": self._aim, "segments": self._segments}
            self._serials, self._rows = [], bytearray()

    def switch(self, writer: Writer) -> None:
        with self._store.read() as reader:
            living = reader.serials(reader.revision.live)
        manifest = writer.manifest
        writer.drop_groups([writer.generation.basis, *(segment.group for segment in manifest.segments)])
        writer.empty_tail()
        manifest.segments = [
            writer.with_live_rows(segment, np.isin(writer.stored_array(segment.group, SERIALS), living))
            for segment in self._segments
        ]
        manifest.staged, manifest.resumable = [], None
        writer.set_basis(self._generation)
