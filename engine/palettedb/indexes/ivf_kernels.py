"""The kernels of the IVF: k-means, ranking its cells, and reading their rows."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.gathering import SEGMENT_ROWS, segment_of
from palettedb.kernels.intrinsics import carray, pointer, popcount, prefetch, squared_distance

MAX_QUERIES = 32
_SMALL_DISCOUNT = 0.25  # the most, as a part of the distance to the segment's nearest centre
_AHEAD = 24  # rows between a prefetch and its use
LOW_HALF = 2**32 - 1
FAR = 2**31 - 1


@kernel
def assign(vectors: Array, centres: Array, stride: int, cell_of: Array) -> None:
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
def rank_cells(centres: Array, starts: Array, queries: Array) -> tuple[Array, Array, Array]:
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
        lacking = 1 - (starts[segment + 1] - starts[segment]) / SEGMENT_ROWS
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
def list_rows(
    bounds: Array,
    rows: Array,
    vectors: Array,
    starts: Array,
    allowed: Array,
    firsts: Array,
    pairs: Array,
    queries: Array,
    count: int,
    budget: int,
) -> tuple[Array, Array, Array, bool]:
    """Take pairs in order until the budget is spent.

    Returns the address and `cell << 32 | position` of each allowed row in their cells, a bit per query
    asked of each cell, and whether the pairs sufficed.
    """
    dims = queries.shape[1]
    unclustered = 0
    for segment in range(len(rows)):
        if firsts[segment + 1] - firsts[segment] == 1:
            unclustered += rows[segment, 1]
    room = max(budget, count) + unclustered + SEGMENT_ROWS + 1
    addresses, tags = np.empty(room, np.int64), np.empty(room, np.int64)
    asked, sizes = np.zeros(firsts[-1], np.uint32), np.empty(firsts[-1], np.int32)
    size, spent, enough = 0, 0, False
    for i in range(len(pairs)):
        if enough and pairs[i] >> 32 > 0:
            break
        cell, query = divmod(pairs[i] & LOW_HALF, MAX_QUERIES)
        segment = segment_of(firsts, cell)
        clustered = firsts[segment + 1] - firsts[segment] > 1
        if enough and clustered:
            continue
        if i + 2 < len(pairs):
            _prefetch_rows(bounds, rows, firsts, (pairs[i + 2] & LOW_HALF) // MAX_QUERIES)
        if not asked[cell]:
            edges = carray(pointer(bounds[segment, 0] + 4 * (cell - firsts[segment])), 2, np.int32)
            members = carray(pointer(rows[segment, 0] + 2 * edges[0]), edges[1] - edges[0], np.uint16)
            address, start, before = vectors[segment, 0] + edges[0] * dims, starts[segment], size
            for j in range(len(members)):
                position = start + members[j]
                addresses[np.uint64(size)], tags[np.uint64(size)] = address + j * dims, cell << 32 | position
                size += allowed[np.uint64(position)]
            sizes[cell] = size - before
        asked[cell] |= 1 << query
        if clustered:
            spent += sizes[cell]
        enough = spent >= budget and size >= count
    return addresses[:size], tags[:size], asked, enough


@kernel
def _prefetch_rows(bounds: Array, rows: Array, firsts: Array, cell: int) -> None:
    segment = segment_of(firsts, cell)
    edges = carray(pointer(bounds[segment, 0] + 4 * (cell - firsts[segment])), 2, np.int32)
    for offset in range(2 * edges[0], 2 * edges[1] + 63, 64):
        prefetch(rows[segment, 0] + offset)


@kernel
def compare_rows(addresses: Array, tags: Array, asked: Array, queries: Array) -> Array:
    """Overwrite each tag's cell with the row's least distance to the queries asked of that cell."""
    dims, first_query = queries.shape[1], np.int64(queries.ctypes.data)
    for i in range(len(tags)):
        _prefetch_vector(addresses[min(i + _AHEAD, len(tags) - 1)], dims)
        best, bits = FAR, np.int64(asked[tags[i] >> 32])
        while bits:
            query = popcount(np.uint64((bits & -bits) - 1))
            best = min(best, squared_distance(addresses[i], first_query + query * dims, dims))
            bits &= bits - 1
        tags[i] = best << 32 | tags[i] & LOW_HALF
    return tags


@kernel
def _prefetch_vector(address: int, dims: int) -> None:
    for offset in range(0, dims, 64):
        prefetch(address + offset)
    prefetch(address + dims - 1)


@kernel
def measure_rows(
    vectors: Array, slots: Array, starts: Array, positions: Array, queries: Array
) -> tuple[Array, Array]:
    """For ascending positions: `least distance << 32 | index`, and the query that it belongs to."""
    n, dims = queries.shape
    keys, which = np.empty(len(positions), np.int64), np.empty(len(positions), np.int64)
    segment = 0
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
        best = FAR << 32
        for query in range(n):
            best = min(best, squared_distance(keys[i], first_query + query * dims, dims) << 32 | query)
        keys[i], which[i] = best >> 32 << 32 | i, best & LOW_HALF
    return keys, which


@kernel
def smallest(keys: Array, count: int) -> Array:
    """The smallest keys, in no order. Few of the rest get past the top of the heap."""
    size = min(count, len(keys))
    heap = np.full(size + 1, FAR << 32, np.int64)
    heap[size] = -1  # stands in for a missing right child
    for key in keys:
        if key < heap[0]:
            parent, child = 0, 1
            while child < size:
                child += heap[child + 1] > heap[child]
                if heap[child] <= key:
                    break
                heap[parent] = heap[child]
                parent, child = child, 2 * child + 1
            heap[parent] = key
    return heap[:size]
