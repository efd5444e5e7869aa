"""Sorting inside kernels."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel


@kernel
def descending(values: Array) -> Array:
    """The order of float32 values from the largest, stable. A shell sort compiles far sooner than numpy's."""
    order = np.arange(len(values))
    for gap in (701, 301, 132, 57, 23, 10, 4, 1):
        for i in range(gap, len(order)):
            moved, j = order[i], i
            while j >= gap and (
                values[order[j - gap]] < values[moved]
                or (values[order[j - gap]] == values[moved] and order[j - gap] > moved)
            ):
                order[j] = order[j - gap]
                j -= gap
            order[j] = moved
    return order
