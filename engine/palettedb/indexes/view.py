"""What a search reads: one snapshot of the collection, as arrays in immutable segments."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import gather_rows
from palettedb_storage import Blocks


def table_of(arrays: Iterable[Array]) -> Array:
    """int64 (array, 2): the address and the length of each, for one kernel to read all. They must be kept."""
    places = [(array.__array_interface__["data"][0], len(array)) for array in arrays]
    return np.array(places, np.int64).reshape(-1, 2)


class Joint(NamedTuple):
    """An index over several segments, its *members*, which are then not probed one by one."""

    extents: Array  # int64 (member, 2): its first position and its rows. One that is gone has none
    rows: int
    table: Callable[[str], Array]  # of the chunks of one of its arrays


class Segments:
    """The segments of one revision. A *position* numbers their rows end to end, dead rows included.

    `arrays[s][name]` is a C-ordered array of segment s: a column with one entry per row, or an index
    that a feature built from the columns. The mappings may load lazily, but must keep what they return.

    `joint` has the largest index first. A segment that none covers is *loose*, and uses its own indexes.
    """

    joint: Sequence[Joint] = ()

    def __init__(self, arrays: Sequence[Mapping[str, Array]], rows: Sequence[int]) -> None:
        self.arrays = arrays
        self.starts: Array = np.cumsum([0, *rows], dtype=np.int64)
        self.loose_extents: Array = np.column_stack([self.starts[:-1], np.diff(self.starts)])
        self._tables: dict[str, Array] = {}

    def table(self, name: str) -> Array:
        """The `table_of` an array in each segment."""
        if name not in self._tables:
            self._tables[name] = table_of(segment[name] for segment in self.arrays)
        return self._tables[name]

    def loose_table(self, name: str) -> Array:
        """In each loose one, of which `loose_extents` has the first position and the rows."""
        return self.table(name)

    def gather(self, name: str, positions: Array) -> Array:
        """A copy of a column's entries at the int64 positions. There must be at least one segment."""
        column = self.arrays[0][name]
        out = np.empty((len(positions), *column.shape[1:]), column.dtype)
        if out.size:
            gather_rows(self.table(name), self.starts, positions, out.reshape(len(out), -1).view(np.uint8))
        return out


@dataclass(slots=True)
class View:
    """Valid only inside the read transaction that made it.

    `allowed` is a writable bool per position, true where the row is live and passes the filter;
    `count` of them are true. Nothing changes it once the view exists. `lacks` says which rows lack a
    feature: all, none, or those of a mask. There are `blocks` if any record has several rows.
    """

    segments: Segments
    allowed: Array
    count: int
    thumbnail: Callable[[int], bytes] = field(repr=False)
    extra: Callable[[int, str], bytes | None] = field(default=lambda position, name: None, repr=False)
    lacks: Callable[[str], Array | bool] = field(default=lambda feature: False, repr=False)
    blocks: Blocks | None = None

    @classmethod
    def whole(cls, segments: Segments) -> "View":
        """For shortlists alone: every row is allowed, and none has a thumbnail."""
        rows = int(segments.starts[-1])
        return cls(segments, np.ones(rows, bool), rows, lambda position: b"")

    def only(self, allowed: Array) -> "View":
        """The same snapshot with fewer rows allowed."""
        both = self.allowed & allowed
        return replace(self, allowed=both, count=int(np.count_nonzero(both)))

    def at(self, positions: Array | list[int]) -> "View":
        """The same snapshot with no rows allowed but these, and the later frames of those that are heads."""
        wanted = np.zeros(len(self.allowed), bool)
        wanted[self.rows_of(positions)] = True
        return self.only(wanted)

    def without(self, positions: Array | list[int]) -> "View":
        """The same snapshot with these rows left out, and the later frames of those that are heads."""
        if not len(positions):
            return self
        kept = np.ones(len(self.allowed), bool)
        kept[self.rows_of(positions)] = False
        return self.only(kept)

    def having(self, feature: str) -> "View | None":
        """The rows that have a feature, if any do."""
        lacks = self.lacks(feature)
        return self._if_any(not lacks if isinstance(lacks, bool) else ~lacks)

    def lacking(self, feature: str) -> "View | None":
        """The rows that lack a feature, if any do."""
        return self._if_any(self.lacks(feature))

    def lacks_at(self, feature: str, positions: Array) -> Array:
        """Whether each of these rows lacks a feature."""
        return np.broadcast_to(self.lacks(feature), self.allowed.shape)[positions]

    def _if_any(self, wanted: Array | bool) -> "View | None":
        if wanted is False:
            return None
        view = self if wanted is True else self.only(wanted)
        return view if view.count else None

    def heads(self) -> "View":
        """Each record's first row alone."""
        return self.only(self.blocks.only_heads(self.allowed)) if self.blocks else self

    def stills(self) -> "View":
        """The records of one row."""
        return self.without(self.blocks.heads) if self.blocks else self

    def rows_of(self, heads: Array | list[int]) -> Array:
        """These positions, and then those of their later frames."""
        heads = np.asarray(heads, np.int64)
        return np.concatenate([heads, self.blocks.later(heads)]) if self.blocks else heads

    def heads_of(self, positions: Array | list[int]) -> Array:
        """The head of the record that each row is of."""
        positions = np.asarray(positions, np.int64)
        return self.blocks.owners(positions) if self.blocks else positions
