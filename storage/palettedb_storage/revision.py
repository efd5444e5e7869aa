"""What the readers of one revision share, and what the next revision inherits from it.

A segment's arrays are views of the map that outlive the transaction that found them. That is sound
because LMDB never moves a value that has pages of its own, a segment is never rewritten under its
group number, and a reader reaches only the segments that its own transaction's manifest lists.
"""

from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from palettedb_storage.blocks import Blocks
from palettedb_storage.layout import Array
from palettedb_storage.manifest import Generation
from palettedb_storage.records import Records


@dataclass(slots=True)
class Part:
    """The arrays loaded so far of a segment, or of the tail, which has no group."""

    group: int | None
    rows: int
    arrays: dict[str, Array] = field(default_factory=dict, repr=False)  # the map may be gone by then
    places: dict[str, tuple[int, int]] = field(default_factory=dict)
    unverified: set[str] = field(default_factory=set)
    has_any: dict[str, bool] = field(default_factory=dict)  # by the name of a column of flags


@dataclass(slots=True)
class Sealed:
    """Lasts as long as the list of segments does, whatever dies in them or joins the tail."""

    groups: list[int]
    tables: dict[str, Array] = field(default_factory=dict)


class Revision:
    anchor: int
    """The address of a value that is never written again, which tells whether the map has moved."""

    def __init__(self, records: Records, packed: bytes, anchor: int, earlier: "Revision | None") -> None:
        if earlier and not earlier.is_of(records, anchor):  # the map has moved, and every view with it
            earlier = None
        self.packed, self.anchor, self._map = packed, anchor, records.map
        self.manifest = manifest = records.stored_manifest()
        self.generation: Generation
        if earlier and earlier.generation.number == manifest.generation:
            self.generation = earlier.generation
        else:
            self.generation = records.stored_generation(manifest.generation)

        groups = [segment.group for segment in manifest.segments]
        self.sealed: Sealed = (
            earlier.sealed if earlier and earlier.sealed.groups == groups else Sealed(groups)
        )
        known = {part.group: part for part in earlier.parts} if earlier else {}
        self.parts: list[Part] = [
            known.get(each.group) or Part(each.group, each.rows) for each in manifest.segments
        ]
        self.sealed_rows = sum(part.rows for part in self.parts)
        self.lasts = [segment.last for segment in manifest.segments]
        if tail_rows := records.tail_count():
            self.parts.append(Part(None, tail_rows))
        self.bounds = list(accumulate((part.rows for part in self.parts), initial=0))
        self.starts = np.array(self.bounds, np.int64)
        self.live_rows = self.bounds[-1] - sum(segment.dead for segment in manifest.segments)
        self.count = self.live_rows - manifest.later_frames
        if self.count != (ids := records.count()):
            raise records.damaged(f"the table ids has {ids} entries, and the rows call for {self.count}")
        self.tables: dict[str, Array] = {}
        self.flags: dict[str, Array | None] = {}
        self.blocks: Blocks | None = None

        self.live: Array = np.ones(self.bounds[-1], bool)
        # Rows only ever die, so a segment with as many dead rows has the same ones.
        before = dict(zip(earlier.manifest.segments, earlier.bounds, strict=False)) if earlier else {}
        for segment, start in zip(manifest.segments, self.bounds, strict=False):
            if earlier and segment.dead and (old := before.get(segment)) is not None:
                self.live[start : start + segment.rows] = earlier.live[old : old + segment.rows]
            elif segment.dead:
                self.live[start : start + segment.rows] = records.live_rows(segment)

    def is_of(self, records: Records, anchor: int) -> bool:
        return self._map is records.map and self.anchor == anchor
