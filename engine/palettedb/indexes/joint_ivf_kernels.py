"""The kernels of a joint index's IVF: gathering its members' vectors, and reading the nearest cells."""

import numpy as np
from numpy import uint64

from palettedb.indexes.ivf_kernels import LOW_HALF, MAX_QUERIES
from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.heaps import emptied, empty_heap, replace_largest, smallest
from palettedb.kernels.intrinsics import carray, pointer, prefetch, squared_distance

ROW_BITS = 15  # of an entry's row. Its member is above them
CHUNK, FIRST, SIZE = range(3)  # the columns of a cell
_CELL_BITS = 32 - 5  # of a key, below its query
_SPARE = 2  # times as many cells are sorted as the budget should take


@kernel
def gather_ranks(
    vectors: Array, rows: Array, member: int, region_of: Array, ranks: Array, out: Array, out_rows: Array
) -> None:
    """Copies those of a member's vectors whose rank lies within `out`, and their rows.

    Each takes the next of its region's `ranks`.
    """
    for slot in range(len(vectors)):
        rank = ranks[region_of[slot]]
        ranks[region_of[slot]] = rank + 1
        if 0 <= rank < len(out):
            out_rows[rank], source, target = member << ROW_BITS | rows[slot], vectors[slot], out[rank]
            for i in range(len(source)):
                target[i] = source[i]


@kernel
def _nearest_cells(
    regions: Array, firsts: Array, centres: Array, queries: Array, opened: int
) -> tuple[Array, bool]:
    """`distance << 32 | query << _CELL_BITS | cell` in the nearest regions, until about `opened` are listed.

    It also says whether those are all that there are.
    """
    (n, dims), first_query = queries.shape, np.int64(queries.ctypes.data)
    bounds, pairs = (
        carray(pointer(firsts[0, 0]), firsts[0, 1], np.int32),
        np.empty(regions[0, 1] * n, np.int64),
    )
    for region in range(regions[0, 1]):
        for query in range(n):
            distance = squared_distance(regions[0, 0] + region * dims, first_query + query * dims, dims)
            pairs[region * n + query] = distance << 32 | region * MAX_QUERIES + query
    chosen, size = smallest(pairs, opened * regions[0, 1] // centres[0, 1] + 1), 0
    for pair in chosen:
        region = (pair & LOW_HALF) // MAX_QUERIES
        size += bounds[region + 1] - bounds[region]
    keys, size = np.empty(size, np.int64), 0
    for pair in chosen:
        region, query = divmod(pair & LOW_HALF, MAX_QUERIES)
        for cell in range(bounds[region], bounds[region + 1]):
            prefetch(centres[0, 0] + (cell + 16) * dims)
            distance = squared_distance(centres[0, 0] + cell * dims, first_query + query * dims, dims)
            keys[uint64(size)], size = distance << 32 | query << _CELL_BITS | cell, size + 1
    return keys, len(chosen) == len(pairs)


@borrowing_kernel
def allowed_position(entry: int, extents: Array, allowed: Array) -> int:
    """-1 if it is not allowed. The entry may be unverified, and its member may be gone."""
    member, row = uint64(min(entry >> ROW_BITS, len(extents) - 1)), entry & (1 << ROW_BITS) - 1
    position = extents[member, 0] + row
    return position if row < extents[member, 1] and allowed[uint64(position)] else -1


@borrowing_kernel
def _offer(heap: Array, key: int, may_repeat: bool) -> None:
    """A row that several queries find is kept once, under the nearest."""
    for i in range(len(heap) - 1 if may_repeat else 0):
        if heap[i] & LOW_HALF == key & LOW_HALF:
            key = min(key, heap[i])
            while i:  # each above it moves down, which keeps the order and frees the top
                heap[i], i = heap[(i - 1) // 2], (i - 1) // 2
            break
    replace_largest(heap, key)


@kernel
def read_joint_cells(
    tables: tuple[Array, Array, Array, Array, Array, Array],
    extents: Array,
    allowed: Array,
    is_sparse: bool,
    queries: Array,
    count: int,
    budget: int,
    wanted: int,
    opened: int,
) -> tuple[Array, bool]:
    """`distance << 32 | position` of the nearest allowed rows, and whether a wider search would be in vain.

    It ranks about `opened` cells, and reads up to `wanted` or a few more, until `budget` rows are compared.
    """
    regions, firsts, centres, cell_table, vectors, rows = tables
    dims, first_query = queries.shape[1], np.int64(queries.ctypes.data)
    cells = carray(pointer(cell_table[0, 0]), (cell_table[0, 1], 3), np.int32)
    keys, has_all = _nearest_cells(regions, firsts, centres, queries, opened)
    order, heap, spent = smallest(keys, _SPARE * wanted + 8), empty_heap(count), 0
    for i in range(len(order)):
        cell, query = order[i] & (1 << _CELL_BITS) - 1, (order[i] & LOW_HALF) >> _CELL_BITS
        later = order[min(i + 2, len(order) - 1)] & (1 << _CELL_BITS) - 1
        chunk, first, size = cells[cell, CHUNK], cells[cell, FIRST], np.int64(cells[cell, SIZE])
        address, own = vectors[chunk, 0] + first * dims, first_query + query * dims
        entries = carray(pointer(rows[chunk, 0] + 4 * first), size, np.uint32)
        coming = vectors[cells[later, CHUNK], 0] + cells[later, FIRST] * dims
        for line in range(0, 4 * cells[later, SIZE] + 63, 64):
            prefetch(rows[cells[later, CHUNK], 0] + 4 * cells[later, FIRST] + line)
        for j in range(size):
            if is_sparse and allowed_position(entries[uint64(j)], extents, allowed) < 0:
                continue
            prefetch(coming + j * dims * (not is_sparse))
            distance, spent = squared_distance(address + j * dims, own, dims), spent + 1
            if distance <= heap[0] >> 32:
                position = allowed_position(entries[uint64(j)], extents, allowed)
                if position >= 0 and distance << 32 | position < heap[0]:
                    _offer(heap, distance << 32 | position, len(queries) > 1)
        if spent >= budget and heap[0] >> 32 < LOW_HALF >> 1:
            return emptied(heap), True
    return emptied(heap), has_all and len(order) == len(keys)
