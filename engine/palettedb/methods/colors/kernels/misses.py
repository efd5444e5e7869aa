"""Measures the shares of summaries near each wanted colour, and how far they miss those wanted."""

import numpy as np

from palettedb.kernels.cielab import LINEAR, linear_to_lab
from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer, prefetch
from palettedb.kernels.segments import segment_of
from palettedb.methods.colors.kernels.families import shares_within
from palettedb.methods.colors.kernels.summary import ENTRIES, WHOLE

RADII = np.array([13, 20, 28], np.float32)  # CIELAB distances at which a pixel counts half
RADIUS_WEIGHTS = np.array([0.3, 0.5, 0.2], np.float32)
WORST_WEIGHT = np.float32(0.75)  # of the worst colour's miss; the sum over all has the rest

_F = np.float32
_FADE = 0.2  # a pixel counts in full at this fraction inside a radius, and not at all as far outside
_EDGES, _SLOPES = (RADII * _F(1 + _FADE)) ** 2, 1 / (_F(4 * _FADE) * RADII**2)
_MEAN_WEIGHT = _F(0.4)
_GAP_COST = _F(0.0005)  # for each unit of distance to the nearest shade; orders pictures that lack a colour
_CHUNK = 64  # rows whose entries stay in the cache together
_AHEAD = 12  # rows between a prefetch and its use


@kernel
def summary_addresses(table: Array, starts: Array, positions: Array) -> Array:
    """The int64 address of each position's summary, from that column's `Segments.table`."""
    addresses, segment = np.empty(len(positions), np.int64), 0
    for i in range(len(positions)):
        if not starts[segment] <= positions[i] < starts[segment + 1]:
            segment = segment_of(starts, positions[i])
        addresses[i] = table[segment, 0] + (positions[i] - starts[segment]) * 4 * ENTRIES
    return addresses


@kernel
def _load(addresses: Array, start: int, lab: Array, shares: Array) -> None:
    """A chunk of summaries, turned so that each entry runs along the rows, which then fill the lanes."""
    levels = lab.reshape(lab.size)
    for i in range(_CHUNK):
        ahead = addresses[min(start + i + _AHEAD, len(addresses) - 1)]
        for offset in (0, 2 * ENTRIES, 4 * ENTRIES - 1):
            prefetch(ahead + offset)
        row = carray(pointer(addresses[min(start + i, len(addresses) - 1)]), 4 * ENTRIES, np.uint8)
        for j in range(ENTRIES):
            for channel in range(3):
                at = channel * ENTRIES + j
                levels[np.uint64(at * _CHUNK + i)] = LINEAR[row[at]]
            shares[np.uint64(j * _CHUNK + i)] = row[3 * ENTRIES + j]
    linear_to_lab(lab)


@kernel
def summary_misses(addresses: Array, wanted: Array, tables: Array, terms: Array, first_entry: int) -> Array:
    """float32: how far the summary at each address misses the wanted (colour, Lab).

    The first of those colours are the families in `tables`. A `first_entry` of 1 leaves out the background.
    """
    # Whole chunks are computed, so that a row's rounding does not depend on its place.
    misses = np.zeros((2, len(addresses) + _CHUNK), np.float32)
    lab, shares = np.empty((3, ENTRIES * _CHUNK), np.float32), np.empty(ENTRIES * _CHUNK, np.uint8)
    found, scales = np.empty((len(RADII) + 1, _CHUNK), np.float32), np.ones(_CHUNK, np.float32)
    for start in range(0, len(addresses), _CHUNK):
        _load(addresses, start, lab, shares)
        some, sums, worst = addresses[start : start + _CHUNK], misses[0, start:], misses[1, start:]
        _set_scales(some, first_entry, scales)
        for color in range(len(wanted)):
            _shares_near(lab, shares, wanted[color], first_entry, found)
            if color < len(tables):
                shares_within(some, tables[color], first_entry, found)
                for i in range(_CHUNK):
                    found[3, i] *= found[2, i] == 0  # a member need not be near the typical one
            _add_misses(sums, worst, found, scales, terms[color])
            for i in range(_CHUNK):
                sums[i] += _GAP_COST * terms[color, 0] * np.sqrt(found[3, i])
    for i in range(len(addresses)):
        misses[0, i] += misses[1, i]
    return misses[0, : len(addresses)]


@kernel
def family_misses(addresses: Array, tables: Array, terms: Array, first_entry: int) -> Array:
    """float32 (sum or worst, row): the two parts of the miss, for the families alone."""
    misses = np.zeros((2, len(addresses) + _CHUNK), np.float32)
    found, scales = np.zeros((len(RADII), _CHUNK), np.float32), np.ones(_CHUNK, np.float32)
    for start in range(0, len(addresses), _CHUNK):
        some = addresses[start : start + _CHUNK]
        _set_scales(some, first_entry, scales)
        for color in range(len(tables)):
            shares_within(some, tables[color], first_entry, found)
            _add_misses(misses[0, start:], misses[1, start:], found, scales, terms[color])
    return misses


@kernel
def _set_scales(addresses: Array, first_entry: int, scales: Array) -> None:
    for i in range(len(addresses)):
        background = carray(pointer(addresses[i]), (4, ENTRIES), np.uint8)[3, 0]
        scales[i] = _F(1) / _F(max(WHOLE - first_entry * background, 1))


@kernel
def _add_misses(sums: Array, worst: Array, found: Array, scales: Array, terms: Array) -> None:
    inner, middle, outer = found[0], found[1], found[2]
    x, y, z = RADIUS_WEIGHTS
    share, stretch, excess_cost = terms

    def lack(got: np.float32) -> np.float32:
        lacking: np.float32 = max(share - got, _F(0))
        return lacking

    for i in range(_CHUNK):
        first, second, third = inner[i] * scales[i], middle[i] * scales[i], outer[i] * scales[i]
        apart, mean = x * lack(first) + y * lack(second) + z * lack(third), x * first + y * second + z * third
        short = apart + _MEAN_WEIGHT * (lack(mean) - apart)
        excess = excess_cost * max(mean - share + short, _F(0))
        sums[i] += (_F(1) - WORST_WEIGHT) * (short + excess)
        worst[i] = max(worst[i], WORST_WEIGHT * (stretch * short + excess))


@kernel
def _shares_near(lab: Array, shares: Array, color: Array, first_entry: int, found: Array) -> None:
    """For a chunk: the shares within each radius, and last the squared distance to the nearest entry."""
    x, y, z = color[0], color[1], color[2]
    for i in range(_CHUNK):
        found[0, i], found[1, i], found[2, i], found[3, i] = 0, 0, 0, 1e5
    inner, middle, outer, least = found[0], found[1], found[2], found[3]
    for entry in range(first_entry, ENTRIES):
        start = entry * _CHUNK
        first, second, third, sizes = lab[0, start:], lab[1, start:], lab[2, start:], shares[start:]
        for i in range(_CHUNK):
            dx, dy, dz, size = first[i] - x, second[i] - y, third[i] - z, _F(sizes[i])
            gap, before = dx * dx + dy * dy + dz * dz, least[i]
            inner[i] += size * nearness(gap, 0)
            middle[i] += size * nearness(gap, 1)
            outer[i] += size * nearness(gap, 2)
            gap += _F(0) if size > 0 else _F(1e5)
            least[i] = gap if gap < before else before


@kernel
def nearness(gap: np.float32, radius: int) -> np.float32:
    """From 0 to 1: how much a colour counts as another at this squared distance."""
    near: np.float32 = (_EDGES[radius] - gap) * _SLOPES[radius]
    near = near if near > _F(0) else _F(0)
    return near if near < _F(1) else _F(1)
