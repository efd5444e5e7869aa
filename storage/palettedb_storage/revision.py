"""What the readers of one revision share, and what the next revision inherits from it.

A segment's arrays are views of the map that outlive the transaction that found them. That is sound
because LMDB never moves a value that has pages of its own, a segment is never rewritten under its
group number, and a reader reaches only the segments that its own transaction's manifest lists.
"""

from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from palettedb_storage.blocks import Blocks
from palettedb_storage.layout import Array
from palettedb_storage.manifest import Generation, JointIndex, Manifest
from palettedb_storage.records import Records

TableKey: TypeAlias = tuple[str, bool]
"""An array's name, and whether the table is of the loose parts alone."""


@dataclass(slots=True)
class Part:
    """The arrays loaded so far of a segment, of a joint index, or of the tail, which has no group."""

    group: int | None
    rows: int
    arrays: dict[str, Array] = field(default_factory=dict, repr=False)  # the map may be gone by then
    places: dict[str, tuple[int, int]] = field(default_factory=dict)
    unverified: set[str] = field(default_factory=set)
    has_any: dict[str, bool] = field(default_factory=dict)  # by the name of a column of flags


@dataclass(slots=True)
class Joint:
    """A joint index among one list of segments. `extents` is int64 (member, 2): each one's first position
    and its rows, of which one that is gone has none.
    """

    index: JointIndex
    extents: Array
    rows: int
    tables: dict[str, Array] = field(default_factory=dict)


class Sealed:
    """Lasts as long as the segments and their joint indexes do, whatever dies in them or joins the tail.

    `loose` are the numbers of the segments that no joint index covers.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.groups, self.indexes = [each.group for each in manifest.segments], manifest.joint
        self.tables: dict[TableKey, Array] = {}
        rows = [each.rows for each in manifest.segments]
        extents = dict(zip(self.groups, zip(accumulate(rows, initial=0), rows, strict=False), strict=True))
        self.joint: list[Joint] = []
        for index in manifest.joint:
            own = np.array([extents.pop(group, (0, 0)) for group in index.members], np.int64)
            self.joint += [Joint(index, own, covered)] if (covered := int(own[:, 1].sum())) else []
        self.joint.sort(key=lambda each: -each.rows)
        self.loose = [number for number, group in enumerate(self.groups) if group in extents]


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
        is_kept = earlier and (earlier.sealed.groups, earlier.sealed.indexes) == (groups, manifest.joint)
        self.sealed: Sealed = earlier.sealed if earlier and is_kept else Sealed(manifest)
        known = (
            {part.group: part for part in (*earlier.parts, *earlier.joint_parts.values())} if earlier else {}
        )
        self.joint_parts: dict[int, Part] = {
            group: known.get(group) or Part(group, 0)
            for group in (*(each.group for each in manifest.joint), *manifest.scraps)
        }
        self.parts: list[Part] = [
            known.get(each.group) or Part(each.group, each.rows) for each in manifest.segments
        ]
        self.sealed_rows = sum(part.rows for part in self.parts)
        self.lasts = [segment.last for segment in manifest.segments]
        if tail_rows := records.tail_count():
            self.parts.append(Part(None, tail_rows))
        self.bounds = list(accumulate((part.rows for part in self.parts), initial=0))
        self.starts = np.array(self.bounds, np.int64)
        self.loose = [*self.sealed.loose, *range(len(groups), len(self.parts))]
        self.loose_extents = np.column_stack([self.starts[:-1], np.diff(self.starts)])[self.loose]
        self.live_rows = self.bounds[-1] - sum(segment.dead for segment in manifest.segments)
        self.count = self.live_rows - manifest.later_frames
        if self.count != (ids := records.count()):
            raise records.damaged(f"the table ids has {ids} entries, and the rows call for {self.count}")
        self.tables: dict[TableKey, Array] = {}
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
