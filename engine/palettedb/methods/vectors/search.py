"""The rows nearest to a vector. A score is (1 + c) / 2, where c is the cosine."""

import math

import numpy as np

from palettedb.indexes import adaptive_ivf
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Found, best
from palettedb.methods.vectors.feature import cells_of, column_of
from palettedb.methods.vectors.kernels import codes_of, cosines_at
from palettedb_core.options import DEFAULT_K

UNRELATED = 0.5  # the score of a cosine of 0
EXACT_ROWS = 4096  # up to this many allowed rows, every vector is read
_GROWTH = 4
_SPARE = 4  # rows, besides a tenth of those asked for, since codes may put two in the wrong order


def candidates(view: View, feature: str, unit: Array, count: int, exact: bool = False) -> Array:
    """The positions of the `count` nearest allowed rows that have the feature, and of some others.

    The list grows until its last row is further than the codes' rounding could explain. That takes many rows
    where vectors are equal, or all lie close together.
    """
    code, wanted = codes_of(_checked(view, feature, unit)[None])[0], max(count, DEFAULT_K) * 11 // 10 + _SPARE
    while not exact and view.count > max(EXACT_ROWS, _GROWTH * wanted):
        positions, distances = adaptive_ivf.nearest(view, cells_of(feature), code, wanted)
        if len(positions) < wanted or distances[-1] - (last := distances[count - 1]) > _error_of(
            last, len(code)
        ):
            return positions
        wanted *= _GROWTH
    having = view.having(feature)
    return np.flatnonzero(having.allowed) if having else np.empty(0, np.int64)


def _error_of(distance: int, width: int) -> float:
    """The standard deviation that rounding gives to the difference of two codes' squared distances."""
    return math.sqrt(2 * (2 * distance / 3 + width / 25))


def similarities(view: View, feature: str, unit: Array, positions: Array) -> Array:
    table, own = view.segments.table(column_of(feature)), _checked(view, feature, unit)
    scores: Array = (1 + cosines_at(table, view.segments.starts, positions, own)) / 2
    return scores


def search(feature: str, unit: Array, exact: bool, view: View, k: int) -> list[Found]:
    """The best k allowed rows and any that tie with the last, in any order."""
    positions = candidates(view, feature, unit, k, exact)
    return best(positions, similarities(view, feature, unit, positions), k)


def _checked(view: View, feature: str, unit: Array) -> Array:
    """Kernels check no bounds. A stored row's array is also read-only, and unaligned."""
    if view.segments.arrays[0][column_of(feature)].shape[1:] != unit.shape:
        raise ValueError(f"a vector is not as long as those of {feature}")
    return np.array(unit, np.int16)
