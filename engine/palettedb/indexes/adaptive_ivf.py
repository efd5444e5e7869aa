"""An IVF that is searched until further cells stop improving the answer.

How many cells that takes depends on the vectors, the query and the filter, so no fixed budget suits vectors
that come from elsewhere. The arrays are those of `ivf` and `joint_ivf`, but they may leave rows out, and two
take the place of `name.vectors`:

    name.samples   int8 (slot, up to 128)   the first numbers of each code, which rule most rows out
    name.rests     int8 (slot, the others)

Any part of a code must therefore be a fair sample of it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from palettedb.indexes import ivf, joint_ivf
from palettedb.indexes.adaptive_ivf_kernels import read_until_settled
from palettedb.indexes.ivf_kernels import LOW_HALF
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.heaps import emptied, empty_heap
from palettedb_storage import Members

UNVERIFIED = ("centres", "samples", "rests", "entries")
_SAMPLE = 128
_STRIDES = (2, 1, 1, 1, 1)  # with more rounds of k-means than is usual, a search reads fewer rows
_FIRST_CELLS = 12  # read in the first round, of one index over a collection of up to a million rows
_FIRST_RANKED = 600  # cells that are ranked for that round
# The share of the answer that two rounds may change. Behind a filter, the nearest rows lie in nearer cells
# than their number suggests, so it grows with the logarithm of the rows for each one allowed.
_CHANGES, _CHANGES_A_FOLD = 0.09, 0.02
_JOINT_PARTS = ("regions", "firsts", "centres", "cells", "samples", "rests", "entries")
_LOOSE_PARTS = ("centres", "centres", "centres", "bounds", "samples", "rests", "rows")  # it has no regions


def build(name: str, codes: Array, rows: Array) -> dict[str, Array]:
    """The index arrays of one segment, from the codes of some of its rows."""
    return dict(_split(name, ivf.build_cells(name, codes, rows).items()))


def join(name: str, members: Members) -> Iterator[tuple[str, Array]]:
    return _split(name, joint_ivf.join(name, _Rejoined(name, members), _STRIDES))


def _split(name: str, arrays: Iterable[tuple[str, Array]]) -> Iterator[tuple[str, Array]]:
    for each, array in arrays:
        if each == f"{name}.vectors":
            yield f"{name}.samples", array[:, :_SAMPLE].copy()
            yield f"{name}.rests", array[:, _SAMPLE:].copy()
        else:
            yield each, array


@dataclass(frozen=True)
class _Rejoined:
    """Members whose codes are whole again."""

    name: str
    members: Members

    @property
    def rows(self) -> Sequence[int]:
        return self.members.rows

    def read(self, member: int, name: str, start: int = 0, stop: int | None = None) -> Array:
        if name != f"{self.name}.vectors":
            return self.members.read(member, name, start, stop)
        return np.hstack(
            [self.members.read(member, f"{self.name}.{it}", start, stop) for it in ("samples", "rests")]
        )


def nearest(view: View, name: str, code: Array, count: int) -> tuple[Array, Array]:
    """The positions and squared distances, rising, of about the `count` allowed rows nearest to a code."""
    segments, heap, loose = view.segments, empty_heap(count), len(view.allowed)
    sparseness, sample = len(view.allowed) / view.count, min(len(code), _SAMPLE)
    changes = int(count * (_CHANGES + _CHANGES_A_FOLD * math.log(sparseness)))

    def read(tables: list[Array], extents: Array, rows: int, is_joint: bool) -> None:
        scale = (rows / min(len(view.allowed), 1e6)) ** 0.25 * sparseness**0.3
        effort = math.ceil(_FIRST_CELLS * scale), math.ceil(_FIRST_RANKED * math.sqrt(scale)), changes
        read_until_settled(tuple(tables), extents, is_joint, view.allowed, code, sample, heap, *effort)

    for joint in segments.joint:
        tables, loose = [joint.table(f"{name}.{part}") for part in _JOINT_PARTS], loose - joint.rows
        if len(tables[0]):  # or else no member has such a vector
            read(tables, joint.extents, joint.rows, True)
    if loose:
        read(
            [segments.loose_table(f"{name}.{it}") for it in _LOOSE_PARTS],
            segments.loose_extents,
            loose,
            False,
        )
    keys = emptied(heap)
    return keys & LOW_HALF, keys >> 32
