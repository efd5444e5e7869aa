"""The rows nearest to a vector. A score is (1 + c) / 2, where c is the cosine."""

import numpy as np

from palettedb.indexes import adaptive_ivf
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Found, best
from palettedb.methods.vectors.feature import cells_of, column_of
from palettedb.methods.vectors.kernels import codes_of, cosines_at
from palettedb_core.options import DEFAULT_K

EXACT_ROWS = 4096  # up to this many allowed rows, every vector is read
_SPARE = 4  # rows, besides a tenth of those asked for, since codes may put two in the wrong order


def candidates(view: View, feature: str, unit: Array, count: int, exact: bool = False) -> Array:
    """The positions of the `count` nearest allowed rows that have the feature, and of some others."""
    if exact or view.count <= max(EXACT_ROWS, 4 * count):
        having = view.having(feature)
        return np.flatnonzero(having.allowed) if having else np.empty(0, np.int64)
    wanted = max(count, DEFAULT_K) * 11 // 10 + _SPARE
    code = codes_of(_checked(view, feature, unit)[None])[0]
    return adaptive_ivf.nearest(view, cells_of(feature), code, wanted)


def similarities(view: View, feature: str, unit: Array, positions: Array) -> Array:
    table, own = view.segments.table(column_of(feature)), _checked(view, feature, unit)
    scores: Array = (1 + cosines_at(table, view.segments.starts, positions, own)) / 2
    return scores


def search(feature: str, unit: Array, exact: bool, view: View, k: int) -> list[Found]:
    """The best k allowed rows and any that tie with the last, in any order."""
    count = k
    while True:
        positions = candidates(view, feature, unit, count, exact)
        found = best(positions, similarities(view, feature, unit, positions), k)
        # Equal vectors may be more than the shortlist holds, and pages need all of them to go by id.
        if len(found) < len(positions) or len(positions) <= count or len(positions) == view.count or exact:
            return found
        count = 4 * len(positions)


def _checked(view: View, feature: str, unit: Array) -> Array:
    """Kernels check no bounds. A stored row's array is also read-only, and unaligned."""
    if view.segments.arrays[0][column_of(feature)].shape[1:] != unit.shape:
        raise ValueError(f"a vector is not as long as those of {feature}")
    return np.array(unit, np.int16)
