"""The kernels that read an IVF's cells in growing rounds.

`tables` are the regions, firsts, centres, cells, vectors and entries of a joint index. Loose segments have
their bounds as the cells and their rows as the entries, and each is like a region that is always opened.
"""

import math

import numpy as np
from numpy import uint64

from palettedb.indexes.ivf_kernels import FAR, LOW_HALF
from palettedb.indexes.joint_ivf_kernels import CHUNK, FIRST, SIZE, allowed_position
from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.heaps import emptied, replace_largest, smallest
from palettedb.kernels.intrinsics import carray, pointer, prefetch, squared_distance
from palettedb.kernels.segments import segment_of

_READ = 2**63 - 1  # the key of a cell that has been read
_GROWTH = 0.6  # a round reads this share of the cells before it
_SETTLED = 12  # the last two rounds may have changed one in so many of the nearest rows
_BATCH = 256  # rows that are gathered to be compared
_AHEAD, _FAR_AHEAD = 6, 24  # rows between a prefetch and its use: of whole codes, and of samples
_SAMPLE, _DEVIATIONS = 128, 2.4  # numbers, and the error of their distance that is allowed for


@kernel
def _ranked_regions(regions: Array, code: Array) -> Array:
    keys, own = np.empty(regions[0, 1], np.int64), np.int64(code.ctypes.data)
    for region in range(len(keys)):
        keys[region] = squared_distance(regions[0, 0] + region * len(code), own, len(code)) << 32 | region
    return smallest(keys, len(keys))


@borrowing_kernel
def _list_cells(keys: Array, listed: int, centres: int, first: int, count: int, code: Array) -> int:
    """Appends `distance << 32 | cell` for the centres at an address, and gives how many are then listed."""
    width, own = len(code), np.int64(code.ctypes.data)
    for n in range(count):
        for offset in range(0, width, 64):
            prefetch(centres + (n + _AHEAD) * width + offset)
        keys[listed + n] = squared_distance(centres + n * width, own, width) << 32 | first + n
    return listed + count


@borrowing_kernel
def _promising(addresses: Array, positions: Array, count: int, code: Array, farthest: int) -> int:
    """Keeps the rows that may be so near, by their first numbers, which are a random sample of all."""
    width, own, kept = len(code), np.int64(code.ctypes.data), 0
    spread = math.sqrt(2 / _SAMPLE * (1 - _SAMPLE / width))
    limit = np.int64(farthest * (1 + _DEVIATIONS * spread) * _SAMPLE / width)
    for n in range(-_FAR_AHEAD, count):
        if n + _FAR_AHEAD < count:
            for offset in range(0, _SAMPLE, 64):
                prefetch(addresses[uint64(n + _FAR_AHEAD)] + offset)
        if n >= 0:
            address = addresses[uint64(n)]
            addresses[uint64(kept)], positions[uint64(kept)] = address, positions[uint64(n)]
            kept += squared_distance(address, own, _SAMPLE) <= limit
    return kept


@borrowing_kernel
def _compare(addresses: Array, positions: Array, count: int, code: Array, heap: Array) -> int:
    """Offers some rows to the heap, and counts those that it takes."""
    width, own, taken = len(code), np.int64(code.ctypes.data), 0
    if width >= 2 * _SAMPLE:
        count = _promising(addresses, positions, count, code, heap[0] >> 32)
    for n in range(-_AHEAD, count):
        if n + _AHEAD < count:
            for offset in range(0, width, 64):
                prefetch(addresses[uint64(n + _AHEAD)] + offset)
        if n >= 0:
            key = squared_distance(addresses[uint64(n)], own, width) << 32 | positions[uint64(n)]
            if key < heap[0]:
                replace_largest(heap, key)
                taken += 1
    return taken


@kernel
def _spans(tables: tuple[Array, ...], firsts: Array, keys: Array, width: int) -> Array:
    """By key: the addresses of its cell's vectors and entries, its size, and its loose segment or -1."""
    spans, (cells, vectors, entries) = np.empty((len(keys), 4), np.int64), tables[3:]
    for n in range(len(keys)):
        cell = keys[n] & LOW_HALF
        if len(firsts):
            part = segment = segment_of(firsts, cell)
            bounds = carray(pointer(cells[part, 0] + 4 * (cell - firsts[part])), 2, np.int32)
            first, size, entry_bytes = np.int64(bounds[0]), np.int64(bounds[1] - bounds[0]), 2
        else:
            stated = carray(pointer(cells[0, 0] + 12 * cell), 3, np.int32)
            part, first, size = int(np.int64(stated[CHUNK])), np.int64(stated[FIRST]), np.int64(stated[SIZE])
            segment, entry_bytes = -1, 4
        spans[n, 0], spans[n, 1] = vectors[part, 0] + first * width, entries[part, 0] + first * entry_bytes
        spans[n, 2], spans[n, 3] = size, segment
    return spans


@kernel
def _read(spans: Array, extents: Array, allowed: Array, code: Array, heap: Array) -> int:
    """Offers the allowed rows of some cells to the heap, and counts those that it takes."""
    addresses, positions = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    gathered, taken = 0, 0
    for n in range(len(spans)):
        vectors, size, segment = spans[n, 0], spans[n, 2], spans[n, 3]
        later = min(n + 2, len(spans) - 1)
        for offset in range(0, 4 * spans[later, 2] + 63, 64):
            prefetch(spans[later, 1] + offset)
        entries = carray(pointer(spans[n, 1]), size, np.uint32)
        rows = carray(pointer(spans[n, 1]), size, np.uint16)
        for j in range(size):
            if segment < 0:
                position = allowed_position(entries[uint64(j)], extents, allowed)
            else:
                position = extents[segment, 0] + rows[uint64(j)]
                position = position if allowed[uint64(position)] else -1
            addresses[uint64(gathered)], positions[uint64(gathered)] = vectors + j * len(code), position
            gathered += position >= 0
            if gathered == _BATCH:
                taken, gathered = taken + _compare(addresses, positions, gathered, code, heap), 0
    return taken + _compare(addresses, positions, gathered, code, heap)


@kernel
def read_until_settled(
    tables: tuple[Array, ...],
    extents: Array,
    is_joint: bool,
    allowed: Array,
    code: Array,
    heap: Array,
    first: int,
    ranked: int,
) -> None:
    """Offers `distance << 32 | position` of the allowed rows in the nearest cells to a heap.

    The first round reads `first` cells, of `ranked` that the nearest regions list.
    """
    centres, width = tables[2], len(code)
    firsts = np.zeros(0 if is_joint else len(centres) + 1, np.int64)
    for segment in range(len(firsts) - 1):
        firsts[segment + 1] = firsts[segment] + centres[segment, 1]
    total = centres[0, 1] if is_joint else firsts[-1]
    keys, listed, opened, read, step, earlier = np.empty(total, np.int64), 0, 0, 0, first, FAR
    for segment in range(len(firsts) - 1):
        listed = _list_cells(keys, listed, centres[segment, 0], listed, centres[segment, 1], code)
        if centres[segment, 1] == 1:  # it is not clustered, and so is read whole
            keys[listed - 1], step = listed - 1, step + 1
    regions = _ranked_regions(tables[0], code) if is_joint else np.empty(0, np.int64)
    bounds = (
        carray(pointer(tables[1][0, 0]), len(regions) + 1, np.int32) if is_joint else np.empty(0, np.int32)
    )
    while read < total:
        wanted = max(ranked * math.sqrt((read + step) / first), 4.0 * (read + step))
        while opened < len(regions) and listed < wanted:
            start, stop = bounds[regions[opened] & LOW_HALF], bounds[(regions[opened] & LOW_HALF) + 1]
            listed = _list_cells(keys, listed, centres[0, 0] + start * width, start, stop - start, code)
            opened += 1
        nearest = smallest(keys[:listed], step)
        for n in range(listed):
            keys[n] = _READ if keys[n] <= nearest[-1] else keys[n]
        taken = _read(_spans(tables, firsts, nearest, width), extents, allowed, code, heap)
        if heap[0] >> 32 < FAR and (taken + earlier) * _SETTLED <= len(heap):
            return
        read, earlier = read + len(nearest), taken
        step = math.ceil(_GROWTH * read)


@kernel
def positions_in(heap: Array) -> Array:
    keys = emptied(heap)
    for n in range(len(keys)):
        keys[n] &= LOW_HALF
    return keys
