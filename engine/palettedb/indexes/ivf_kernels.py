"""The kernels of the IVF: k-means, ranking its cells, and reading their rows."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.heaps import emptied, empty_heap, replace_largest
from palettedb.kernels.intrinsics import carray, pointer, popcount, prefetch, squared_distance
from palettedb.kernels.segments import SEGMENT_ROWS, segment_of

MAX_QUERIES = 32
_SMALL_DISCOUNT = 0.25  # the most, as a part of the distance to the segment's nearest centre
_AHEAD = 24  # rows between a prefetch and its use
LOW_HALF = 2**32 - 1
FAR = 2**31 - 1


@kernel
def assign(vectors: Array, centres: Array, stride: int, cell_of: Array) -> None:
    """Set `cell_of` to the nearest int8 centre (cell, dims) of every `stride`-th vector (row, dims)."""
    dims, first_vector, first_centre = (
        vectors.shape[1],
        np.int64(vectors.ctypes.data),
        np.int64(centres.ctypes.data),
    )
    for row in range(0, len(vectors), stride):
        best = FAR << 32
        for cell in range(len(centres)):
            distance = squared_distance(first_vector + row * dims, first_centre + cell * dims, dims)
            best = min(best, distance << 32 | cell)
        cell_of[row] = best & LOW_HALF


@kernel
def move_centres(vectors: Array, centres: Array, stride: int, cell_of: Array) -> None:
    """Move each centre to the mean of its cell, among every `stride`-th vector. An empty cell's stays."""
    sums, sizes = np.zeros(centres.shape, np.int32), np.zeros(len(centres), np.int32)
    for row in range(0, len(vectors), stride):
        total, vector = sums[cell_of[row]], vectors[row]
        sizes[cell_of[row]] += 1
        for i in range(len(vector)):
            total[i] += vector[i]
    for cell in range(len(centres)):
        if sizes[cell]:
            for i in range(centres.shape[1]):
                centres[cell, i] = np.rint(sums[cell, i] / sizes[cell])


@kernel
def rank_cells(centres: Array, extents: Array, queries: Array) -> tuple[Array, Array, Array]:
    """The cost of each (cell, query), each cell's least, and the number of each segment's first cell.

    A cost is the distance to the centre. A small segment has wide cells whose centres are far from
    everything, so it gets a discount. Each segment's best pair is free, which always finds a stored vector.
    """
    n, dims = queries.shape
    firsts = np.zeros(len(centres) + 1, np.int64)
    for segment in range(len(centres)):
        firsts[segment + 1] = firsts[segment] + centres[segment, 1]
    costs, least = np.empty((firsts[-1], n), np.int32), np.empty(firsts[-1], np.int32)
    first_query = np.int64(queries.ctypes.data)
    for segment in range(len(centres)):
        first, last, centre = firsts[segment], firsts[segment + 1], centres[segment, 0]
        closest = FAR
        for cell in range(first, last):
            prefetch(centre + _AHEAD * dims)
            best = FAR
            for query in range(n):
                distance = (
                    squared_distance(centre, first_query + query * dims, dims) if last - first > 1 else 0
                )
                costs[cell, query] = distance
                best = min(best, distance)
            least[cell] = best
            closest = min(closest, best)
            centre += dims
        lacking = 1 - extents[segment, 1] / SEGMENT_ROWS
        discount = np.int32(closest * lacking * _SMALL_DISCOUNT)
        for values in (least[first:last], costs.reshape(-1)[first * n : last * n]):
            for i in range(len(values)):
                values[i] = values[i] - discount if values[i] > closest else 0
    return costs, least, firsts


@kernel
def pairs_within(costs: Array, least: Array, limit: int) -> Array:
    """`cost << 32 | cell * MAX_QUERIES + query` of the pairs that cost no more than the limit."""
    cells = 0
    for cell in range(len(least)):
        cells += least[cell] <= limit
    pairs, size = np.empty(cells * costs.shape[1] + 1, np.int64), 0
    for cell in range(len(least)):
        if least[cell] <= limit:
            for query in range(costs.shape[1]):
                pairs[size] = np.int64(costs[cell, query]) << 32 | cell * MAX_QUERIES + query
                size += costs[cell, query] <= limit
    return pairs[:size]


@kernel
def _span(bounds: Array, firsts: Array, cell: int) -> tuple[int, int, int]:
    """A cell's segment, its first slot and its size."""
    segment = segment_of(firsts, cell)
    edges = carray(pointer(bounds[segment, 0] + 4 * (cell - firsts[segment])), 2, np.int32)
    return segment, int(np.int64(edges[0])), int(np.int64(edges[1] - edges[0]))


@kernel
def _chosen_cells(
    bounds: Array,
    rows: Array,
    extents: Array,
    allowed: Array,
    firsts: Array,
    pairs: Array,
    count: int,
    budget: int,
) -> tuple[Array, bool]:
    """Takes pairs in order until the budget is spent. With nothing in `allowed`, every row counts.

    By cell: its segment, first slot, size, a bit for each query asked of it, and the rows that count.
    """
    cells, places = np.zeros((len(pairs) + 1, 5), np.int64), np.zeros(firsts[-1], np.int32)
    chosen, size, spent, enough = 0, 0, 0, False
    for i in range(len(pairs)):
        if enough and pairs[i] >> 32 > 0:
            break
        cell, query = divmod(pairs[i] & LOW_HALF, MAX_QUERIES)
        segment, first, length = _span(bounds, firsts, cell)
        clustered = firsts[segment + 1] - firsts[segment] > 1
        if enough and clustered:
            continue
        if not places[cell]:
            members, counted = carray(pointer(rows[segment, 0] + 2 * first), length, np.uint16), length
            if len(allowed):
                coming, ahead, _ = _span(
                    bounds, firsts, (pairs[min(i + 2, len(pairs) - 1)] & LOW_HALF) // MAX_QUERIES
                )
                _prefetch_vector(rows[coming, 0] + 2 * ahead, 256)
                for member in members:
                    counted -= not allowed[np.uint64(extents[segment, 0] + member)]
            cells[chosen, 0], cells[chosen, 1], cells[chosen, 2], cells[chosen, 4] = (
                segment,
                first,
                length,
                counted,
            )
            chosen, size = chosen + 1, size + counted
            places[cell] = chosen
        cells[places[cell] - 1, 3] |= 1 << query
        spent += cells[places[cell] - 1, 4] * clustered
        enough = spent >= budget and size >= count
    return cells[:chosen], enough


@kernel
def read_cells(
    tables: tuple[Array, Array, Array],
    extents: Array,
    allowed: Array,
    is_sparse: bool,
    firsts: Array,
    pairs: Array,
    queries: Array,
    count: int,
    budget: int,
) -> tuple[Array, bool]:
    """`distance << 32 | position` of the best cells' nearest allowed rows, and whether the pairs sufficed.

    Unless few rows are allowed, only those near enough to be kept are looked up.
    """
    (bounds, rows, vectors), dims, first_query = tables, queries.shape[1], np.int64(queries.ctypes.data)
    counted = allowed[: len(allowed) * is_sparse]
    cells, enough = _chosen_cells(bounds, rows, extents, counted, firsts, pairs, count, budget)
    heap, slots = empty_heap(count), np.empty(SEGMENT_ROWS + 1, np.int32)
    for i in range(len(cells)):
        segment, first, length, asked = cells[i, 0], cells[i, 1], cells[i, 2], cells[i, 3]
        address, start, later = (
            vectors[segment, 0] + first * dims,
            extents[segment, 0],
            min(i + 2, len(cells) - 1),
        )
        members = carray(pointer(rows[segment, 0] + 2 * first), length, np.uint16)
        coming = vectors[cells[later, 0], 0] + cells[later, 1] * dims
        _prefetch_vector(rows[cells[later, 0], 0] + 2 * cells[later, 1], 256)
        if is_sparse:
            length = 0
            for j in range(len(members)):
                slots[np.uint64(length)] = j
                length += allowed[np.uint64(start + members[j])]
            for j in range(length):
                prefetch(address + slots[j] * dims)
        for j in range(np.uint64(length)):
            slot = np.int64(slots[j]) if is_sparse else np.int64(j)
            prefetch(coming + np.int64(j) * dims * (not is_sparse))
            best, bits = FAR, asked
            while bits:
                query = popcount(np.uint64((bits & -bits) - 1))
                best = min(best, squared_distance(address + slot * dims, first_query + query * dims, dims))
                bits &= bits - 1
            if best <= heap[0] >> 32:
                position = start + members[np.uint64(slot)]
                if allowed[np.uint64(position)] and best << 32 | position < heap[0]:
                    replace_largest(heap, best << 32 | position)
    return emptied(heap), enough


@kernel
def _prefetch_vector(address: int, dims: int) -> None:
    for offset in range(0, dims, 64):
        prefetch(address + offset)
    prefetch(address + dims - 1)


@kernel
def measure_rows(vectors: Array, slots: Array, starts: Array, positions: Array, queries: Array) -> Array:
    """`distance << 32 | position` of the rows at ascending positions, each to its nearest int8 query."""
    n, dims = queries.shape
    keys, segment = np.empty(len(positions), np.int64), 0
    for i in range(len(positions)):
        while positions[i] >= starts[segment + 1]:
            segment += 1
        slot = carray(pointer(slots[segment, 0]), slots[segment, 1], np.uint16)[
            positions[i] - starts[segment]
        ]
        keys[i] = vectors[segment, 0] + slot * dims
    first_query = np.int64(queries.ctypes.data)
    for i in range(len(positions)):
        _prefetch_vector(keys[min(i + _AHEAD, len(keys) - 1)], dims)
        best = FAR
        for query in range(n):
            best = min(best, squared_distance(keys[i], first_query + query * dims, dims))
        keys[i] = best << 32 | positions[i]
    return keys
