"""The kernels that read an IVF's cells in growing rounds.

`tables` are the regions, firsts, centres, cells, samples, rests and entries of a joint index. Loose segments
have their bounds as the cells and their rows as the entries. Each is like a region that is always opened.
"""

import math

import numpy as np
from numpy import uint64

from palettedb.indexes.ivf_kernels import FAR, LOW_HALF
from palettedb.indexes.joint_ivf_kernels import CHUNK, FIRST, SIZE, allowed_position
from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.heaps import replace_largest, smallest
from palettedb.kernels.intrinsics import carray, pointer, prefetch, squared_distance
from palettedb.kernels.segments import segment_of

_READ = 2**63 - 1  # the key of a cell that has been read
_GROWTH = 0.6  # a round reads this share of the cells before it
_BATCH = 768  # rows that are gathered to be compared
_AHEAD, _FAR_AHEAD = 32, 96  # rows between a prefetch and its use: of whole codes, and of samples
_SAMPLE, _REST, _POSITION = range(3)  # of a gathered row. The first two are addresses
_DEVIATIONS = 2.4  # the error that is allowed for, in a distance that is estimated from a sample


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
def _compare(rows: Array, count: int, code: Array, sample: int, heap: Array) -> int:
    """Offers the first of some gathered rows to the heap, and counts those that it takes.

    It reads the rest of a code only if the distance of its sample leaves it a chance.
    """
    rest, own, kept, taken = len(code) - sample, np.int64(code.ctypes.data), 0, 0
    spread = math.sqrt(2 / sample * rest / len(code))
    limit = np.int64((heap[0] >> 32) * (1 + _DEVIATIONS * spread) * sample / len(code))
    for n in range(count):
        for offset in range(0, sample, 64):
            prefetch(rows[uint64(min(n + _FAR_AHEAD, count - 1)), _SAMPLE] + offset)
        row, into = uint64(n), uint64(kept)
        distance = squared_distance(rows[row, _SAMPLE], own, sample)
        rows[into, _SAMPLE], rows[into, _REST], rows[into, _POSITION] = (
            distance,
            rows[row, _REST],
            rows[row, _POSITION],
        )
        kept += int(distance <= limit)
    for n in range(-_AHEAD, kept):
        if n + _AHEAD < kept:
            for offset in range(0, rest, 64):
                prefetch(rows[uint64(n + _AHEAD), _REST] + offset)
        if n >= 0:
            distance = rows[uint64(n), _SAMPLE] + squared_distance(rows[uint64(n), _REST], own + sample, rest)
            if distance << 32 | rows[uint64(n), _POSITION] < heap[0]:
                replace_largest(heap, distance << 32 | rows[uint64(n), _POSITION])
                taken += 1
    return taken


@kernel
def _spans(tables: tuple[Array, ...], firsts: Array, keys: Array, sample: int, rest: int) -> Array:
    """By cell: the addresses of its samples, rests and entries, its size, and its loose segment or -1."""
    spans, (cells, samples, rests, entries) = np.empty((len(keys), 5), np.int64), tables[3:]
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
        spans[n, 0], spans[n, 1] = samples[part, 0] + first * sample, rests[part, 0] + first * rest
        spans[n, 2], spans[n, 3], spans[n, 4] = entries[part, 0] + first * entry_bytes, size, segment
    return spans


@kernel
def _read(spans: Array, extents: Array, allowed: Array, code: Array, sample: int, heap: Array) -> int:
    """Offers the allowed rows of some cells to the heap, and counts those that it takes."""
    rows, rest, gathered, taken = np.empty((_BATCH, 3), np.int64), len(code) - sample, 0, 0
    for n in range(len(spans)):
        samples, rests, size, segment = spans[n, 0], spans[n, 1], spans[n, 3], spans[n, 4]
        later = min(n + 2, len(spans) - 1)
        for offset in range(0, 4 * spans[later, 3] + 63, 64):
            prefetch(spans[later, 2] + offset)
        entries = carray(pointer(spans[n, 2]), size, np.uint32)
        members = carray(pointer(spans[n, 2]), size, np.uint16)
        for j in range(size):
            if segment < 0:
                position = allowed_position(entries[uint64(j)], extents, allowed)
            else:
                position = extents[segment, 0] + members[uint64(j)]
                position = position if allowed[uint64(position)] else -1
            row = uint64(gathered)
            rows[row, _SAMPLE], rows[row, _REST], rows[row, _POSITION] = (
                samples + j * sample,
                rests + j * rest,
                position,
            )
            gathered += position >= 0
            if gathered == _BATCH:
                taken, gathered = taken + _compare(rows, gathered, code, sample, heap), 0
    return taken + _compare(rows, gathered, code, sample, heap)


@kernel
def read_until_settled(
    tables: tuple[Array, ...],
    extents: Array,
    is_joint: bool,
    allowed: Array,
    code: Array,
    sample: int,
    heap: Array,
    first: int,
    ranked: int,
    changes: int,
) -> None:
    """Offers `distance << 32 | position` of the allowed rows in the nearest cells to a heap.

    The first round reads `first` cells, of `ranked` that the nearest regions list. It stops once the heap
    is full, and has taken no more than `changes` rows in two rounds.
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
        taken = _read(
            _spans(tables, firsts, nearest, sample, width - sample), extents, allowed, code, sample, heap
        )
        if heap[0] >> 32 < FAR and taken + earlier <= changes:
            return
        read, earlier = read + len(nearest), taken
        step = math.ceil(_GROWTH * read)
