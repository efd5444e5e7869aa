"""The rows most likely to have the colours wanted, from a scan of a few index columns.

A *probe* estimates one share, of one colour at some blend of the radii, as a weighted sum of the columns
of the nearest anchors. The scan keeps to 16-bit integers, to get twice the lanes of float32.
"""

from functools import cache

import numpy as np

from palettedb.compiled import Array, carray, kernel, pointer, popcount
from palettedb.methods.cielab import lab_of
from palettedb.methods.colors import index, scoring
from palettedb.methods.colors.index import LAB_ZERO, LEVELS
from palettedb.methods.colors.summary import WHOLE
from palettedb.methods.colors.wanted import Wanted
from palettedb.view import View

_I = np.int16
_COLUMNS = 6
_SEPARATE_RADII = np.array([[0.7, 0.3, 0], [0, 0.6, 0.4]], np.float32)
_DAMPING = 0.3  # keeps the weights small, since the columns are coarsely rounded

_WEIGHT_UNIT = 64
_COARSE_UNIT = LEVELS**2 * _WEIGHT_UNIT >> 7  # a whole picture, in a sum of columns that fits a byte
_SHARE_UNIT = _COARSE_UNIT * WHOLE >> 6  # the same once the background is blended in
_SLOPE_UNIT = 8
_MOST = 2**14  # more than any row's misses add up to
_BLOCK = 2048


def shortlist(view: View, wanted: Wanted, lines: Array, ignore_background: bool, count: int) -> Array:
    """The positions of `count` allowed rows, or of all if they are fewer."""
    segments = view.segments
    near, background = segments.table(index.NEAR), segments.table(index.BACKGROUND)
    probes = _probes(wanted, lines, ignore_background)
    return _scan(near, background, segments.starts, view.allowed, *probes, count)


@cache
def _samples() -> tuple[Array, Array, Array]:
    """The anchors' Lab, that of colours all over the gamut, and how these count toward each anchor."""
    cube = np.indices((12, 12, 12)).reshape(3, -1).T * (255 / 11)
    muted = 0.3 * cube + 0.7 * cube.mean(axis=1, keepdims=True)
    anchors, colors = lab_of(index.ANCHORS), lab_of(np.rint(np.vstack([cube, muted])))
    pulls, planes = np.zeros((len(anchors), len(colors)), np.float32), colors.T.copy()
    for row, (x, y, z) in zip(pulls, anchors, strict=True):
        index.add_pull(row, planes, x, y, z, 1.0)
    return anchors, np.asfortranarray(colors), pulls


def _probes(wanted: Wanted, lines: Array, ignore_background: bool) -> tuple[Array, ...]:
    """int16 by probe: its anchors, their weights, how the background counts, and the lines of its miss."""
    anchors, colors, pulls = _samples()
    # One share alone would leave too many rows level, so a single colour is probed at two radii.
    blends = _SEPARATE_RADII if len(wanted.lab) == 1 else scoring.RADIUS_WEIGHTS[None]
    chosen = np.argsort(((wanted.lab[:, None] - anchors) ** 2).sum(axis=2), axis=1)[:, :_COLUMNS]
    basis = pulls[chosen]
    # The weights under which the anchors' pulls best imitate nearness to the colour.
    products = basis @ scoring.nearness(wanted.lab, colors).transpose(1, 2, 0) @ blends.T
    weights = np.linalg.solve(basis @ basis.transpose(0, 2, 1) + _DAMPING * np.eye(_COLUMNS), products)

    backgrounds = np.empty((len(wanted.lab), len(blends), 5))
    backgrounds[..., :3] = wanted.lab[:, None] / 2 + LAB_ZERO
    backgrounds[..., 3] = (blends @ scoring.RADII / 2) ** 2 + _COARSE_UNIT / 2
    backgrounds[..., 4] = 0 if ignore_background else 255
    blended = blends @ lines.reshape(len(lines), len(scoring.RADII), -1)
    parts = (
        np.repeat(chosen, len(blends), axis=0),
        weights.transpose(0, 2, 1) * _WEIGHT_UNIT,
        backgrounds,
        blended * np.tile([_SHARE_UNIT * _SLOPE_UNIT, _SLOPE_UNIT], 3),
    )
    return tuple(np.rint(part).astype(np.int16, order="C").reshape(-1, part.shape[-1]) for part in parts)


@kernel
def _scan(
    near: Array,
    background: Array,
    starts: Array,
    allowed: Array,
    anchors: Array,
    weights: Array,
    backgrounds: Array,
    lines: Array,
    count: int,
) -> Array:
    kept, tally = np.empty(len(allowed), np.int64), np.zeros(_MOST + 1, np.int32)
    misses, fronts = np.empty((2, _BLOCK), np.int16), np.empty((2, _BLOCK), np.int16)
    passed = np.empty(_BLOCK, np.uint8)
    size, below, limit = 0, 0, _MOST  # `below` of the kept rows, fewer than `count`, miss by under `limit`
    for segment in range(len(near)):
        rows = starts[segment + 1] - starts[segment]
        half = (rows + 1) // 2
        columns = carray(pointer(near[segment, 0]), (near[segment, 1], half), np.uint8)
        planes = carray(pointer(background[segment, 0]), (4, rows), np.uint8)
        for place in range(0, half, _BLOCK):
            lengths = min(_BLOCK, half - place), min(_BLOCK, rows - half - place)
            for high in range(2):
                for i in range(_BLOCK):
                    misses[high, i] = 0
            for p in range(len(anchors)):
                _sum_columns(fronts[0, : lengths[0]], fronts[1], columns, place, anchors[p], weights[p])
                for high in range(2):
                    some, row = misses[high, : lengths[high]], place + high * half
                    _add_misses(some, fronts[high], planes, row, backgrounds[p], lines[p])
            for high in range(2):
                first, before = starts[segment] + place + high * half, size
                size = _keep(kept, size, misses[high, : lengths[high]], allowed, first, _I(limit), passed)
                for i in range(before, size):
                    tally[kept[i] & 0xFFFF] += 1
                below += size - before
                while below >= count:
                    limit -= 1
                    below -= tally[limit]
    return _within(kept[:size], limit, count - below)


@kernel
def _keep(
    kept: Array, size: int, misses: Array, allowed: Array, first: int, limit: np.int16, passed: Array
) -> int:
    """Append `position << 16 | miss` of the allowed rows that miss by less than the limit."""
    permitted, words = allowed[first:], passed.view(np.uint64)
    groups = (len(misses) + 63) // 64
    for i in range(len(misses)):
        passed[i] = (misses[i] < limit) & permitted[i]
    for i in range(len(misses), 64 * groups):
        passed[i] = 0
    for group in range(groups):
        # Few rows pass, so 64 flags are folded into one word and tested at once.
        bits = 0
        for word in range(8):
            bits |= np.int64(words[np.uint64(8 * group + word)]) << word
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
def _sum_columns(low: Array, high: Array, columns: Array, place: int, anchors: Array, weights: Array) -> None:
    """The foreground's estimated share, for the rows in the low and in the high four bits."""
    c0, c1, c2 = columns[anchors[0], place:], columns[anchors[1], place:], columns[anchors[2], place:]
    c3, c4, c5 = columns[anchors[3], place:], columns[anchors[4], place:], columns[anchors[5], place:]
    w0, w1, w2, w3, w4, w5 = weights
    for i in range(len(low)):
        a, b, c, d, e, f = c0[i], c1[i], c2[i], c3[i], c4[i], c5[i]
        low[i] = _three(a & 15, b & 15, c & 15, w0, w1, w2) + _three(d & 15, e & 15, f & 15, w3, w4, w5)
        high[i] = _three(a >> 4, b >> 4, c >> 4, w0, w1, w2) + _three(d >> 4, e >> 4, f >> 4, w3, w4, w5)


@kernel
def _three(a: int, b: int, c: int, x: int, y: int, z: int) -> np.int16:
    return _I(_I(a * a) * x + _I(b * b) * y + _I(c * c) * z)


@kernel
def _add_misses(
    misses: Array, fronts: Array, planes: Array, row: int, background: Array, lines: Array
) -> None:
    """Every step is cut back to 16 bits, or the compiler would work in 64."""
    first, second, third, sizes = planes[0, row:], planes[1, row:], planes[2, row:], planes[3, row:]
    x, y, z, edge, counted = background
    a, b, c, d, e, f = lines
    for i in range(len(misses)):
        dx, dy, dz, size = first[i] - x, second[i] - y, third[i] - z, _I(sizes[i] & counted)
        front, back = _fraction(_I(fronts[i] >> 7)), _fraction(_I(edge - dx * dx - dy * dy - dz * dz))
        share = _I(_I(front * (WHOLE - size) + back * size) >> 6)
        misses[i] += max(_I(a + b * share), _I(c + d * share), _I(e + f * share)) >> 2


@kernel
def _fraction(value: np.int16) -> np.int16:
    return min(max(value, _I(0)), _I(_COARSE_UNIT))
