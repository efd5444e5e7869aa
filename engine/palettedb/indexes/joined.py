"""Segments under one joint index that is held in memory, as a store would keep it."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from palettedb.indexes.view import Joint, Segments, table_of
from palettedb.kernels.compiling import Array
from palettedb_storage import Members


class JoinedSegments(Segments):
    """The first `members` of some segments are joined, and are its `Members`. The rest stay loose."""

    def __init__(
        self, segments: Segments, members: int, join: Callable[[Members], Iterable[tuple[str, Array]]]
    ) -> None:
        super().__init__(segments.arrays, rows := np.diff(segments.starts).tolist())
        self.rows: list[int] = rows[:members]
        self.chunks: dict[str, list[Array]] = defaultdict(list)
        for name, chunk in join(self):
            self.chunks[name].append(chunk)
        tables = {name: table_of(chunks) for name, chunks in self.chunks.items()}
        self.joint = [Joint(self.loose_extents[:members], sum(self.rows), tables.__getitem__)]
        self._loose = Segments([self.arrays[n] for n in range(members, len(rows))], rows[members:])
        self.loose_extents = self.loose_extents[members:]

    def read(self, member: int, name: str, start: int = 0, stop: int | None = None) -> Array:
        return self.arrays[member][name][start:stop].copy()

    def loose_table(self, name: str) -> Array:
        return self._loose.table(name)
