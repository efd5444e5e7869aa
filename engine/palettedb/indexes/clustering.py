"""Seeded k-means of int8 vectors."""

from collections.abc import Iterable

import numpy as np

from palettedb.indexes.ivf_kernels import assign, move_centres
from palettedb.kernels.compiling import Array


def cluster(vectors: Array, cells: int, strides: Iterable[int]) -> tuple[Array, Array]:
    """The centres of up to so many cells, none empty, and the uint16 cell of each vector.

    Each round sees every n-th vector, by its stride.
    """
    cell_of = np.zeros(len(vectors), np.uint16)
    centres = vectors[np.random.default_rng(0).choice(len(vectors), cells, replace=False)]
    for stride in strides:
        assign(vectors, centres, stride, cell_of)
        move_centres(vectors, centres, stride, cell_of)
    assign(vectors, centres, 1, cell_of)
    used = np.bincount(cell_of, minlength=len(centres)) > 0
    return centres[used], (np.cumsum(used) - 1).astype(np.uint16)[cell_of]
