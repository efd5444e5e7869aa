"""The rows most likely to have the colours wanted, from a scan of a few index columns.

A family is too wide for a few columns, and its edges too fine, so it is measured on the summaries.
The scan keeps to 16-bit integers, to get twice the lanes of float32.
"""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer, popcount, prefer_wide_vectors
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.methods.colors.kernels.misses import family_misses
from palettedb.methods.colors.kernels.probes import COARSE_UNIT, MISS_UNIT
from palettedb.methods.colors.kernels.summary import ENTRIES, WHOLE

_I = np.int16
_MOST = 2**14  # more than any row's misses add up to
_HALF = SEGMENT_ROWS // 2


@kernel
def scan(
    near: Array,
    background: Array,
    summaries: Array,
    starts: Array,
    allowed: Array,
    anchors: Array,
    weights: Array,
    backgrounds: Array,
    costs: Array,
    tables: Array,
    terms: Array,
    first_entry: int,
    count: int,
) -> Array:
    """The positions of the `count` allowed rows whose estimated miss is least.

    `near`, `background` and `summaries` are `Segments.table`s. The next four are by probe, from `probes`, and
    `tables` and `terms` are by family.
    """
    prefer_wide_vectors()
    kept, tally = np.empty(len(allowed), np.int64), np.zeros(_MOST + 1, np.int32)
    misses, fronts = np.empty((2, _HALF), np.int16), np.empty((2, _HALF), np.int16)
    worst, passed = np.empty((2, _HALF), np.int16), np.empty(_HALF, np.uint8)
    size, below, limit = 0, 0, _MOST  # `below` of the kept rows, fewer than `count`, miss by under `limit`
    for segment in range(len(near)):
        rows = starts[segment + 1] - starts[segment]
        half = (rows + 1) // 2
        columns = carray(pointer(near[segment, 0]), (near[segment, 1], half), np.uint8)
        planes = carray(pointer(background[segment, 0]), (4, rows), np.uint8)
        lengths = half, rows - half
        for high in range(2):
            for i in range(half):
                misses[high, i], worst[high, i] = 0, 0
            if len(tables):
                address = summaries[segment, 0] + high * half * 4 * ENTRIES
                permitted = allowed[starts[segment] + high * half :][: lengths[high]]
                _set_family_misses(misses[high], worst[high], address, permitted, tables, terms, first_entry)
        for p in range(len(anchors)):
            _sum_columns(fronts[0, :half], fronts[1], columns, anchors[p], weights[p])
            for high in range(2):
                some = misses[high, : lengths[high]]
                _add_misses(some, worst[high], fronts[high], planes, high * half, backgrounds[p], costs[p])
        for high in range(2):
            for i in range(half):
                misses[high, i] += worst[high, i]
            first, before = starts[segment] + high * half, size
            size = _keep(kept, size, misses[high, : lengths[high]], allowed, first, _I(limit), passed)
            for i in range(before, size):
                tally[kept[i] & 0xFFFF] += 1
            below += size - before
            while below >= count:
                limit -= 1
                below -= tally[limit]
    return _within(kept[:size], limit, count - below)


@kernel
def _set_family_misses(
    sums: Array, worst: Array, address: int, allowed: Array, tables: Array, terms: Array, first_entry: int
) -> None:
    """For the allowed rows, of those whose summaries start at the address."""
    rows, addresses, size = np.empty(len(allowed), np.int64), np.empty(len(allowed), np.int64), 0
    for row in range(len(allowed)):
        rows[size], addresses[size] = row, address + row * 4 * ENTRIES
        size += allowed[row]
    misses = family_misses(addresses[:size], tables, terms, first_entry)
    for i in range(size):
        sums[rows[i]], worst[rows[i]] = misses[0, i] * (MISS_UNIT / 4), misses[1, i] * (MISS_UNIT / 4)


@kernel
def _keep(
    kept: Array, size: int, misses: Array, allowed: Array, first: int, limit: np.int16, passed: Array
) -> int:
    """Append `position << 16 | miss` of the allowed rows that miss by less than the limit."""
    prefer_wide_vectors()
    permitted, words = allowed[first:], passed.view(np.int64)
    groups = (len(misses) + 63) // 64
    for i in range(len(misses)):
        passed[i] = (misses[i] < limit) & permitted[i]
    for i in range(len(misses), 64 * groups):
        passed[i] = 0
    for group in range(groups):
        # Few rows pass, so 64 flags are folded into one word and tested at once.
        bits = 0
        for word in range(8):
            bits |= words[np.uint64(8 * group + word)] << word
        while bits:
            bit = popcount(np.uint64((bits & -bits) - 1))
            bits &= bits - 1
            i = 64 * group + 8 * (bit & 7) + (bit >> 3)
            kept[size] = (first + i) << 16 | misses[i]
            size += 1
    return size


@kernel
def _within(kept: Array, limit: int, level: int) -> Array:
    """The positions of the rows that miss by less than the limit, and of `level` that miss by just that."""
    size = 0
    for key in kept:
        miss = key & 0xFFFF
        level -= miss == limit
        kept[size] = key >> 16
        size += (miss < limit) | ((miss == limit) & (level >= 0))
    return kept[:size]


@kernel
def _sum_columns(low: Array, high: Array, columns: Array, anchors: Array, weights: Array) -> None:
    """The foreground's estimated share, for the rows in the low and in the high four bits."""
    prefer_wide_vectors()
    c0, c1, c2 = columns[anchors[0]], columns[anchors[1]], columns[anchors[2]]
    c3, c4, c5 = columns[anchors[3]], columns[anchors[4]], columns[anchors[5]]
    w0, w1, w2, w3, w4, w5 = weights
    for i in range(len(low)):
        a, b, c = _terms(c0[i], w0), _terms(c1[i], w1), _terms(c2[i], w2)
        d, e, f = _terms(c3[i], w3), _terms(c4[i], w4), _terms(c5[i], w5)
        low[i] = _I(_I(a[0] + b[0]) + _I(c[0] + d[0])) + _I(e[0] + f[0])
        high[i] = _I(_I(a[1] + b[1]) + _I(c[1] + d[1])) + _I(e[1] + f[1])


@kernel
def _terms(pair: np.uint8, weight: np.int16) -> tuple[np.int16, np.int16]:
    low, high = _I(_I(pair) & 15), _I(_I(pair) >> 4)
    return _I(_I(low * weight) * low), _I(_I(high * weight) * high)


@kernel
def _add_misses(
    sums: Array, worst: Array, fronts: Array, planes: Array, row: int, background: Array, costs: Array
) -> None:
    """Every step is cut back to 16 bits, or the compiler would work in 64."""
    prefer_wide_vectors()
    first, second, third, sizes = planes[0, row:], planes[1, row:], planes[2, row:], planes[3, row:]
    x, y, z, edge, counted = background
    wanted, a, b, c, d = costs
    for i in range(len(sums)):
        dx, dy, dz, size = first[i] - x, second[i] - y, third[i] - z, _I(sizes[i] & counted)
        front, back = _fraction(_I(fronts[i] >> 7)), _fraction(_I(edge - dx * dx - dy * dy - dz * dz))
        share = _I(_I(front * (WHOLE - size) + back * size) >> 6)
        short, excess = max(_I(wanted - share), _I(0)), max(_I(share - wanted), _I(0))
        sums[i] += _I(a * short + b * excess) >> 2
        worst[i] = max(worst[i], _I(_I(c * short + d * excess) >> 2))


@kernel
def _fraction(value: np.int16) -> np.int16:
    return min(max(value, _I(0)), _I(COARSE_UNIT))
