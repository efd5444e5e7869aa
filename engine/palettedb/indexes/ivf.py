"""An inverted file (IVF): nearest neighbours among int8 vectors, read from a few cells of a clustering.

Each segment is clustered on its own when it is built, and `joint_ivf` clusters many together.
Under a feature's `name` it stores:

    name.centres   int8 (cell, dims)
    name.bounds    int32 (cell + 1)   cell c holds the slots from bounds[c] up to bounds[c + 1]
    name.vectors   int8 (slot, dims)
    name.rows      uint16 (slot)      the row in each slot
    name.slots     uint16 (row)       the slot of each row
"""

import math

import numpy as np

from palettedb.indexes import joint_ivf
from palettedb.indexes.clustering import cluster
from palettedb.indexes.ivf_kernels import (
    FAR,
    LOW_HALF,
    MAX_QUERIES,
    measure_rows,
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
    arrays = build_cells(name, _padded(vectors), np.arange(len(vectors)))
    slots = np.empty(len(vectors), np.uint16)
    slots[arrays[f"{name}.rows"]] = np.arange(len(vectors))
    return arrays | {f"{name}.slots": slots}


def build_cells(name: str, vectors: Array, rows: Array) -> dict[str, Array]:
    """All but the slots, for the padded vectors of some rows."""
    count = len(vectors)
    if count <= SINGLE_CELL_ROWS:
        centres, cell_of = np.zeros((1, vectors.shape[1]), np.int8), np.zeros(count, np.uint16)
    else:
        centres, cell_of = cluster(vectors, math.isqrt(count * SEGMENT_ROWS) // CELL_ROWS, _ROUND_STRIDES)
    order = np.argsort(cell_of, kind="stable")
    return {
        f"{name}.centres": centres,
        f"{name}.bounds": np.searchsorted(cell_of[order], np.arange(len(centres) + 1)).astype(np.int32),
        f"{name}.vectors": vectors[order],
        f"{name}.rows": rows[order].astype(np.uint16),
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
        keys = _nearest_in_cells(view, name, queries, count, budget)
    return keys & LOW_HALF, keys >> 32


def _padded(vectors: Array) -> Array:
    padded = np.zeros((len(vectors), -(-vectors.shape[1] // BYTE_LANES) * BYTE_LANES), np.int8)
    padded[:, : vectors.shape[1]] = vectors
    return padded


def _nearest_in_cells(view: View, name: str, queries: Array, count: int, budget: int) -> Array:
    """Each joint index, and the loose segments together, spend a part of the budget by their size."""
    total, joints = len(view.allowed), view.segments.joint
    share, loose = view.count / total, total - sum(joint.rows for joint in joints)
    thinned, is_sparse = budget * max(math.sqrt(share), 0.25), bool(share < _DENSE_SHARE)
    found = []
    for joint in joints:
        own = round(thinned * math.sqrt(joint.rows / total))
        found.append(joint_ivf.nearest(joint, name, view.allowed, share, is_sparse, queries, count, own))
    if loose:
        own = round(thinned * (loose / total) ** 0.75)
        found.append(_read_loose(view, name, loose * share, is_sparse, queries, count, own))
    return found[0] if len(found) == 1 else smallest(np.concatenate(found), count)


def _read_loose(
    view: View, name: str, rows: float, is_sparse: bool, queries: Array, count: int, budget: int
) -> Array:
    """About so many of their `rows` are allowed."""
    table, extents = view.segments.loose_table, view.segments.loose_extents
    tables = table(f"{name}.bounds"), table(f"{name}.rows"), table(f"{name}.vectors")
    costs, least, firsts = rank_cells(table(f"{name}.centres"), extents, queries)
    # Only the front of the ranking is sorted. A filter may empty those cells, and then it grows.
    front = int(1.5 * max(budget, count) * len(least) / rows) + 8
    while True:
        limit = int(np.partition(least, front)[front]) if front < len(least) else FAR
        (pairs := pairs_within(costs, least, limit)).sort()
        keys, enough = read_cells(
            tables, extents, view.allowed, is_sparse, firsts, pairs, queries, count, budget
        )
        if (enough and len(keys) == count) or (limit == FAR and is_sparse):
            return keys
        front, is_sparse = 4 * front, is_sparse or enough or limit == FAR
