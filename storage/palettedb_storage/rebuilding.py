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
from palettedb_storage.layout import SERIALS, Entry
from palettedb_storage.manifest import Generation, Segment
from palettedb_storage.store import Store
from palettedb_storage.writing import Writer

Remake: TypeAlias = Callable[[list[Entry]], Iterable[bytes]]
"""The new packed rows of some entries, in order."""

_STEP = 256  # rows read in one transaction, since LMDB reuses no space while an old one is open
_ROUNDS = 6  # of catching up with the writers, before they are made to wait


@contextmanager
def sole_rebuilder(store: Store, wait: bool) -> Iterator[None]:
    """Held around `rebuild`, by one thread of one process at a time."""
    with files.locked(store.environment.data_file, wait) as held:
        if not held:
            raise BusyError("another palette refit is under way; try again when it ends")
        yield


def rebuild(
    store: Store,
    generation: Generation,
    weights: Mapping[str, Mapping[str, float] | None],
    remake: Remake,
    progress: Callable[[int, int], None],
) -> None:
    """`progress` hears the rows done and the total, never while writers wait."""
    store.prepare()
    store.drop_staged()
    job = _Rebuild(store, generation, remake)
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
            writer.set_weights(weights)
    except BaseException:
        with suppress(StorageError):  # then the next write does it
            store.drop_staged()
        raise


class _Rebuild:
    def __init__(self, store: Store, generation: Generation, remake: Remake) -> None:
        self._store, self._generation, self._remake = store, generation, remake
        self.next_serial = self.done = 0
        self._segments: list[Segment] = []
        self._serials: list[int] = []
        self._rows = bytearray()

    @property
    def is_full(self) -> bool:
        return len(self._serials) == self._store.sizes[-1]

    def step(self, end: int) -> None:
        """Remake the next few rows with serials below `end`."""
        room = min(_STEP, self._store.sizes[-1] - len(self._serials))
        with self._store.read() as reader:
            first, stop = reader.position_of(self.next_serial), reader.position_of(end)
            positions = first + np.flatnonzero(reader.revision.live[first:stop])[:room]
            serials = [reader.serial_at(position) for position in positions.tolist()]
            entries = [reader.entry(serial) for serial in serials]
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
            self._serials, self._rows = [], bytearray()

    def switch(self, writer: Writer) -> None:
        with self._store.read() as reader:
            living = reader.serials(reader.revision.live)
        manifest = writer.manifest
        writer.drop_groups([writer.generation.basis, *(segment.group for segment in manifest.segments)])
        writer.txn.drop(writer.tables.tail, delete=False)
        manifest.segments = [
            writer.with_live_rows(segment, np.isin(writer.stored_array(segment.group, SERIALS), living))
            for segment in self._segments
        ]
        manifest.staged = []
        writer.set_basis(self._generation)
