"""Searches an IVF until further cells stop improving the answer.

How many cells that takes depends on the vectors, the query and the filter, so no fixed budget suits vectors
that come from elsewhere. The arrays are those of `ivf` and `joint_ivf`, which may leave rows out.
"""

import math

from palettedb.indexes.adaptive_ivf_kernels import positions_in, read_until_settled
from palettedb.indexes.joint_ivf import PARTS
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.heaps import empty_heap

_FIRST_CELLS = 12  # read in the first round, of a joint index of a million rows
_FIRST_RANKED = 600  # cells that are ranked for that round
_LOOSE_PARTS = ("centres", "centres", "centres", "bounds", "vectors", "rows")  # there are no regions


def nearest(view: View, name: str, code: Array, count: int) -> Array:
    """The positions of about the `count` allowed rows that are nearest to an int8 code."""
    segments, heap, total = view.segments, empty_heap(count), len(view.allowed)
    sparseness, loose = total / view.count, total

    def read(tables: tuple[Array, ...], extents: Array, rows: int, is_joint: bool) -> None:
        scale = (rows / 1e6) ** 0.25 * math.sqrt(sparseness)
        first, ranked = math.ceil(_FIRST_CELLS * scale), math.ceil(_FIRST_RANKED * math.sqrt(scale))
        read_until_settled(tables, extents, is_joint, view.allowed, code, heap, first, ranked)

    for joint in segments.joint:
        loose -= joint.rows
        if len(regions := joint.table(f"{name}.{PARTS[0]}")):  # or else no member has such a vector
            read(
                (regions, *(joint.table(f"{name}.{it}") for it in PARTS[1:])), joint.extents, joint.rows, True
            )
    if loose:
        tables = tuple(segments.loose_table(f"{name}.{part}") for part in _LOOSE_PARTS)
        read(tables, segments.loose_extents, loose, False)
    return positions_in(heap)
