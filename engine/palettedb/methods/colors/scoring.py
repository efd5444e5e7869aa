"""How far a picture's colours are from those wanted.

The share of the picture near each colour is measured at three radii and compared with the share
wanted. The best picture thus has the very colour, and is not flooded with its neighbouring shades.
"""

import numpy as np

from palettedb.compiled import Array, kernel
from palettedb.methods.cielab import to_lab
from palettedb.methods.colors.summary import ENTRIES, WHOLE
from palettedb.methods.colors.wanted import Wanted

RADII = np.array([13, 20, 28], np.float32)  # CIELAB distances at which a pixel counts half
RADIUS_WEIGHTS = np.array([0.3, 0.5, 0.2], np.float32)

_F = np.float32
_FADE = 0.2  # a pixel counts in full at this fraction inside a radius, and not at all as far outside
_EDGES, _SLOPES = (RADII * _F(1 + _FADE)) ** 2, 1 / (_F(4 * _FADE) * RADII**2)
_GAP_COST = 0.001  # for each unit of distance to the nearest shade; orders pictures that lack a colour
_CHUNK = 128  # rows whose entries stay in the cache together

# A miss is the highest of three lines: (multiple of the share wanted, multiple of the share found).
# Too much of a colour is forgiven more than too little. Where no share was given, the first
# of a colour counts most, so that some of every colour beats plenty of one.
_ABOUT = ((1, -1), (-0.75, 0.75), (0, 0))
_AT_LEAST = ((1, -4), (0.5, -0.5), (0, 0))


def nearness(first: Array, second: Array) -> Array:
    """(radius, first, second): from 0 to 1, how much each Lab colour counts as the other."""
    gaps = sum((first[:, None, axis] - second[:, axis]) ** 2 for axis in range(3))
    near: Array = ((_EDGES[:, None, None] - gaps) * _SLOPES[:, None, None]).clip(0, 1)
    return near


def miss_lines(wanted: Wanted) -> Array:
    """float32 (colour, radius, line, offset or slope), in the share found."""
    # Wanted colours that are near one another count toward each other, as they would in the picture.
    targets = (nearness(wanted.lab, wanted.lab) @ wanted.shares).T
    lines = np.array([[_AT_LEAST if at_least else _ABOUT] * len(RADII) for at_least in wanted.at_least], _F)
    lines[..., 0] *= targets[..., None]
    return lines


def scores(summaries: Array, wanted: Wanted, lines: Array, ignore_background: bool) -> Array:
    """1 for just the shares wanted, and about 0.1 for none of the colours."""
    gap_costs = (_GAP_COST * wanted.shares).astype(np.float32)
    misses = _misses(summaries, wanted.lab, lines, gap_costs, int(ignore_background))
    when_absent = (lines[:, :, 0, 0] @ RADIUS_WEIGHTS).sum()
    found: Array = np.exp(misses.astype(float) * (np.log(0.1) / when_absent))
    return found


@kernel
def _misses(summaries: Array, wanted: Array, lines: Array, gap_costs: Array, first_entry: int) -> Array:
    # Whole chunks are computed, so that a row's rounding does not depend on its place.
    misses = np.zeros(len(summaries) + _CHUNK, np.float32)
    planes = np.zeros((4, ENTRIES * _CHUNK), np.uint8)
    rows, flat = summaries.reshape(len(summaries), 4 * ENTRIES), planes.reshape(planes.size)
    found, scales = np.empty((len(RADII) + 1, _CHUNK), np.float32), np.empty(_CHUNK, np.float32)
    for start in range(0, len(rows), _CHUNK):
        for i in range(min(_CHUNK, len(rows) - start)):
            row = rows[start + i]
            for j in range(4 * ENTRIES):
                flat[np.uint64(j * _CHUNK + i)] = row[j]
        lab, total = to_lab(planes[:3]), misses[start:]
        for i in range(_CHUNK):
            scales[i] = _F(1) / _F(max(WHOLE - first_entry * planes[3, i], 1))
        for color in range(len(wanted)):
            _shares_near(lab, planes[3], wanted[color], first_entry, found)
            for radius in range(len(RADII)):
                (a, b), (c, d), (e, f) = lines[color, radius]
                for i in range(_CHUNK):
                    share = found[radius, i] * scales[i]
                    total[i] += RADIUS_WEIGHTS[radius] * max(a + b * share, c + d * share, e + f * share)
            for i in range(_CHUNK):
                total[i] += gap_costs[color] * np.sqrt(found[len(RADII), i])
    return misses[: len(summaries)]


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
            inner[i] += size * _near(gap, 0)
            middle[i] += size * _near(gap, 1)
            outer[i] += size * _near(gap, 2)
            gap += _F(0) if size > 0 else _F(1e5)
            least[i] = gap if gap < before else before


@kernel
def _near(gap: np.float32, radius: int) -> np.float32:
    near: np.float32 = (_EDGES[radius] - gap) * _SLOPES[radius]
    near = near if near > _F(0) else _F(0)
    return near if near < _F(1) else _F(1)
