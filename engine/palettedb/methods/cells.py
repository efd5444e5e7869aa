"""Nearest neighbours among short int8 vectors, reading only the cells of a coarse clustering.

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

from palettedb.compiled import Array, carray, kernel, pointer, popcount, prefetch
from palettedb.methods.vectors import LANES, squared_distance
from palettedb.view import SEGMENT_ROWS, View, segment_of

CELL_ROWS = 100  # in a full segment; a smaller one has smaller cells, so that they are not too wide
SINGLE_CELL_ROWS = 1024  # a segment up to this size is not clustered, and is always read whole
MAX_QUERIES = 32

_ROUND_STRIDES = (5, 5, 4, 3, 1)  # each round of k-means sees every n-th row
_SMALL_DISCOUNT = 0.25  # the most, as a part of the distance to the segment's nearest centre
_AHEAD = 24  # rows between a prefetch and its use
_LOW_HALF = 2**32 - 1
_FAR = 2**31 - 1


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
            _assign(vectors, centres, stride, cell_of)
            _move_centres(vectors, centres, stride, cell_of)
        _assign(vectors, centres, 1, cell_of)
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


def nearest(view: View, name: str, queries: Array, count: int, budget: int) -> tuple[Array, Array, Array]:
    """The `count` allowed rows nearest to any of the int8 (n, dims) queries, nearest first.

    Returns int64 positions, squared distances, and the query that each row is nearest to. The most
    promising (cell, query) pairs are read until `budget` comparisons of an allowed row with a query
    are spent. A filter lowers that, to a quarter at the least, since fewer rows then span more cells.
    The answer is exact when `budget` is at least `view.count`.
    """
    if not 1 <= len(queries) <= MAX_QUERIES:
        raise ValueError(f"expected 1 to {MAX_QUERIES} queries, not {len(queries)}")
    queries = _padded(queries)
    starts = view.segments.starts
    vectors, slots = view.segments.table(f"{name}.vectors"), view.segments.table(f"{name}.slots")
    if view.count <= max(budget, count):
        positions = np.flatnonzero(view.allowed)
    else:
        thinned = round(budget * max(math.sqrt(view.count / len(view.allowed)), 0.25))
        positions = np.sort(_smallest(_read_cells(view, name, queries, count, thinned), count) & _LOW_HALF)
    keys, which = _measure(vectors, slots, starts, positions, queries)
    keys = np.sort(_smallest(keys, count))
    found = keys & _LOW_HALF
    return positions[found], keys >> 32, which[found]


def _padded(vectors: Array) -> Array:
    padded = np.zeros((len(vectors), -(-vectors.shape[1] // LANES) * LANES), np.int8)
    padded[:, : vectors.shape[1]] = vectors
    return padded


def _read_cells(view: View, name: str, queries: Array, count: int, budget: int) -> Array:
    """`distance << 32 | position` of each allowed row in the best cells."""
    segments = view.segments
    centres, bounds = segments.table(f"{name}.centres"), segments.table(f"{name}.bounds")
    vectors, rows = segments.table(f"{name}.vectors"), segments.table(f"{name}.rows")
    costs, least, firsts = _rank_cells(centres, segments.starts, queries)
    # Only the front of the ranking is sorted. A filter may empty those cells, and then it grows.
    front = 3 * max(budget, count) * len(least) // (2 * view.count) + 8
    while True:
        limit = int(np.partition(least, front)[front]) if front < len(least) else _FAR
        pairs = np.sort(_pairs_within(costs, least, limit))
        addresses, tags, asked, enough = _list_rows(
            bounds, rows, vectors, segments.starts, view.allowed, firsts, pairs, queries, count, budget
        )
        if enough or limit == _FAR:
            return _compare(addresses, tags, asked, queries)
        front *= 4


@kernel
def _assign(vectors: Array, centres: Array, stride: int, cell_of: Array) -> None:
    dims, first_vector, first_centre = (
        vectors.shape[1],
        np.int64(vectors.ctypes.data),
        np.int64(centres.ctypes.data),
    )
    for row in range(0, len(vectors), stride):
        best = _FAR << 32
        for cell in range(len(centres)):
            distance = squared_distance(first_vector + row * dims, first_centre + cell * dims, dims)
            best = min(best, distance << 32 | cell)
        cell_of[row] = best & _LOW_HALF


@kernel
def _move_centres(vectors: Array, centres: Array, stride: int, cell_of: Array) -> None:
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
def _rank_cells(centres: Array, starts: Array, queries: Array) -> tuple[Array, Array, Array]:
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
        closest = _FAR
        for cell in range(first, last):
            prefetch(centre + _AHEAD * dims)
            best = _FAR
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
def _pairs_within(costs: Array, least: Array, limit: int) -> Array:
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
def _list_rows(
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
        cell, query = divmod(pairs[i] & _LOW_HALF, MAX_QUERIES)
        segment = segment_of(firsts, cell)
        clustered = firsts[segment + 1] - firsts[segment] > 1
        if enough and clustered:
            continue
        if i + 2 < len(pairs):
            _prefetch_rows(bounds, rows, firsts, (pairs[i + 2] & _LOW_HALF) // MAX_QUERIES)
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
def _compare(addresses: Array, tags: Array, asked: Array, queries: Array) -> Array:
    """Overwrite each tag's cell with the row's least distance to the queries asked of that cell."""
    dims, first_query = queries.shape[1], np.int64(queries.ctypes.data)
    for i in range(len(tags)):
        _prefetch_vector(addresses[min(i + _AHEAD, len(tags) - 1)], dims)
        best, bits = _FAR, np.int64(asked[tags[i] >> 32])
        while bits:
            query = popcount(np.uint64((bits & -bits) - 1))
            best = min(best, squared_distance(addresses[i], first_query + query * dims, dims))
            bits &= bits - 1
        tags[i] = best << 32 | tags[i] & _LOW_HALF
    return tags


@kernel
def _prefetch_vector(address: int, dims: int) -> None:
    for offset in range(0, dims, 64):
        prefetch(address + offset)
    prefetch(address + dims - 1)


@kernel
def _measure(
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
        best = _FAR << 32
        for query in range(n):
            best = min(best, squared_distance(keys[i], first_query + query * dims, dims) << 32 | query)
        keys[i], which[i] = best >> 32 << 32 | i, best & _LOW_HALF
    return keys, which


@kernel
def _smallest(keys: Array, count: int) -> Array:
    """The smallest keys, in no order. Few of the rest get past the top of the heap."""
    size = min(count, len(keys))
    heap = np.full(size + 1, _FAR << 32, np.int64)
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
