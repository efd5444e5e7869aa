"""An inverted file (IVF): nearest neighbours among int8 vectors, read from a few cells of a clustering.

Each segment is clustered on its own when it is built, so there is nothing to train or to rebuild.
Under a feature's `name` it stores:

    name.centres   int8 (cell, dims)
    name.bounds    int32 (cell + 1)   cell c holds the slots from bounds[c] up to bounds[c + 1]
    name.vectors   int8 (slot, dims)
    name.rows      uint16 (slot)      the row in each slot
    name.slots     uint16 (row)       the slot of each row
"""

import math

import numpy as np

from palettedb.indexes.ivf_kernels import (
    FAR,
    LOW_HALF,
    MAX_QUERIES,
    assign,
    measure_rows,
    move_centres,
    pairs_within,
    rank_cells,
    read_cells,
)
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.heaps import smallest
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.kernels.widths import BYTE_LANES

CELL_ROWS = 100  # in a full segment; a smaller one has smaller cells, so that they are not too wide
SINGLE_CELL_ROWS = 1024  # a segment up to this size is not clustered, and is always read whole

_DENSE_SHARE = 0.9  # with so many rows allowed, a budget counts the others too
_ROUND_STRIDES = (5, 5, 4, 3, 1)  # each round of k-means sees every n-th row


def build(name: str, vectors: Array) -> dict[str, Array]:
    """The index arrays of one segment's int8 (row, dims) vectors."""
    vectors = _padded(vectors)
    count = len(vectors)
    cell_of = np.zeros(count, np.uint16)
    if count <= SINGLE_CELL_ROWS:
        centres = np.zeros((1, vectors.shape[1]), np.int8)
    else:
        cells = math.isqrt(count * SEGMENT_ROWS) // CELL_ROWS
        centres = vectors[np.random.default_rng(0).choice(count, cells, replace=False)]
        for stride in _ROUND_STRIDES:
            assign(vectors, centres, stride, cell_of)
            move_centres(vectors, centres, stride, cell_of)
        assign(vectors, centres, 1, cell_of)
        used = np.bincount(cell_of, minlength=len(centres)) > 0
        centres, cell_of = centres[used], (np.cumsum(used) - 1).astype(np.uint16)[cell_of]
    rows = np.argsort(cell_of, kind="stable")
    slots = np.empty(count, np.uint16)
    slots[rows] = np.arange(count)
    return {
        f"{name}.centres": centres,
        f"{name}.bounds": np.searchsorted(cell_of[rows], np.arange(len(centres) + 1)).astype(np.int32),
        f"{name}.vectors": vectors[rows],
        f"{name}.rows": rows.astype(np.uint16),
        f"{name}.slots": slots,
    }


def nearest(view: View, name: str, queries: Array, count: int, budget: int) -> tuple[Array, Array]:
    """The int64 positions and squared distances of the `count` allowed rows nearest to any int8 query.

    The nearest come first. The most promising (cell, query) pairs are read until `budget` comparisons of
    an allowed row with a query are spent. A filter lowers that, to a quarter at the least, since fewer
    rows then span more cells. The answer is exact when `budget` is at least `view.count`.
    """
    if not 1 <= len(queries) <= MAX_QUERIES:
        raise ValueError(f"expected 1 to {MAX_QUERIES} queries, not {len(queries)}")
    queries = (
        np.array(queries, np.int8, order="C") if queries.shape[1] % BYTE_LANES == 0 else _padded(queries)
    )
    if view.count <= max(budget, count):
        tables = view.segments.table(f"{name}.vectors"), view.segments.table(f"{name}.slots")
        keys = smallest(
            measure_rows(*tables, view.segments.starts, np.flatnonzero(view.allowed), queries), count
        )
    else:
        thinned = round(budget * max(math.sqrt(view.count / len(view.allowed)), 0.25))
        keys = _read_cells(view, name, queries, count, thinned)
    return keys & LOW_HALF, keys >> 32


def _padded(vectors: Array) -> Array:
    padded = np.zeros((len(vectors), -(-vectors.shape[1] // BYTE_LANES) * BYTE_LANES), np.int8)
    padded[:, : vectors.shape[1]] = vectors
    return padded


def _read_cells(view: View, name: str, queries: Array, count: int, budget: int) -> Array:
    table, starts = view.segments.table, view.segments.starts
    tables = table(f"{name}.bounds"), table(f"{name}.rows"), table(f"{name}.vectors")
    costs, least, firsts = rank_cells(table(f"{name}.centres"), starts, queries)
    is_sparse = bool(view.count < _DENSE_SHARE * len(view.allowed))
    # Only the front of the ranking is sorted. A filter may empty those cells, and then it grows.
    front = 3 * max(budget, count) * len(least) // (2 * view.count) + 8
    while True:
        limit = int(np.partition(least, front)[front]) if front < len(least) else FAR
        (pairs := pairs_within(costs, least, limit)).sort()
        keys, enough = read_cells(
            tables, starts, view.allowed, is_sparse, firsts, pairs, queries, count, budget
        )
        if (enough and len(keys) == count) or (limit == FAR and is_sparse):
            return keys
        front, is_sparse = 4 * front, is_sparse or enough or limit == FAR
