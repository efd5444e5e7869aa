"""What the index scan looks for.

A probe estimates one share, of one colour at some blend of the radii, as a weighted sum of the index
columns of the nearest anchors.
"""

from functools import cache

import numpy as np

from palettedb.compiled import Array, kernel
from palettedb.methods.cielab import lab_of
from palettedb.methods.colors import index
from palettedb.methods.colors.index import LAB_ZERO, LEVELS
from palettedb.methods.colors.scoring import RADII, RADIUS_WEIGHTS, nearness
from palettedb.methods.colors.summary import WHOLE
from palettedb.methods.colors.wanted import Wanted

_WEIGHT_UNIT = 64
COARSE_UNIT = LEVELS**2 * _WEIGHT_UNIT >> 7  # a whole picture, in a sum of columns cut down to a byte
_SHARE_UNIT = COARSE_UNIT * WHOLE >> 6  # the same once the background is scaled in
_SLOPE_UNIT = 8

_COLUMNS = 6
_DAMPING = 0.3  # keeps the weights small, since the columns are coarsely rounded
_INNER_AND_OUTER = np.array([[0.7, 0.3, 0], [0, 0.6, 0.4]], np.float32)


def probes(wanted: Wanted, lines: Array, ignore_background: bool) -> tuple[Array, Array, Array, Array]:
    """int16 by probe: its anchors, their weights, how the background counts, and the lines of its miss."""
    # One share alone would leave too many rows level, so a single colour is probed at two radii.
    blends = _INNER_AND_OUTER if len(wanted.lab) == 1 else RADIUS_WEIGHTS[None]
    anchors, products, targets = _regression(wanted.lab, blends, *_gamut())
    weights = np.rint(np.linalg.solve(products, targets)[..., 0] * _WEIGHT_UNIT).astype(np.int16)
    return anchors, weights, *_in_integers(wanted.lab, blends, lines, ignore_background)


@cache
def _gamut() -> tuple[Array, Array, Array, Array]:
    """The anchors, (Lab, n) samples of all colours, their pull on each anchor, and the pulls' products."""
    cube = np.indices((12, 12, 12)).reshape(3, -1).T * (255 / 11)
    muted = 0.3 * cube + 0.7 * cube.mean(axis=1, keepdims=True)
    anchors, samples = lab_of(index.ANCHORS), lab_of(np.rint(np.vstack([cube, muted]))).T.copy()
    pulls = np.zeros((len(anchors), samples.shape[1]), np.float32)
    for row, (x, y, z) in zip(pulls, anchors, strict=True):
        index.add_pull(row, samples, x, y, z, 1.0)
    return anchors, samples, pulls, pulls @ pulls.T + _DAMPING * np.eye(len(anchors), dtype=np.float32)


@kernel
def _regression(
    colors: Array, blends: Array, anchors: Array, samples: Array, pulls: Array, products: Array
) -> tuple[Array, Array, Array]:
    """Each probe's anchors, and the equations of the weights under which their pulls imitate nearness."""
    count = len(colors) * len(blends)
    chosen = np.empty((count, _COLUMNS), np.int16)
    left, right = np.empty((count, _COLUMNS, _COLUMNS)), np.empty((count, _COLUMNS, 1))
    gaps, near = np.empty(len(anchors), np.float32), np.empty(samples.shape[1], np.float32)
    first, second, third = samples[0], samples[1], samples[2]
    for probe in range(count):
        x, y, z = colors[probe // len(blends)]
        inner, middle, outer = blends[probe % len(blends)]
        for i in range(len(near)):
            dx, dy, dz = first[i] - x, second[i] - y, third[i] - z
            gap = dx * dx + dy * dy + dz * dz
            near[i] = inner * nearness(gap, 0) + middle * nearness(gap, 1) + outer * nearness(gap, 2)
        for i in range(len(gaps)):
            gaps[i] = (anchors[i, 0] - x) ** 2 + (anchors[i, 1] - y) ** 2 + (anchors[i, 2] - z) ** 2
        for column in range(_COLUMNS):
            anchor = 0
            for i in range(len(gaps)):
                anchor = i if gaps[i] < gaps[anchor] else anchor
            chosen[probe, column], gaps[anchor] = anchor, np.inf
            pull, total = pulls[anchor], np.float32(0)
            for i in range(len(near)):
                total += pull[i] * near[i]
            right[probe, column, 0] = total
            for other in range(column + 1):
                left[probe, column, other] = left[probe, other, column] = products[
                    anchor, chosen[probe, other]
                ]
    return chosen, left, right


@kernel
def _in_integers(colors: Array, blends: Array, lines: Array, ignore_background: bool) -> tuple[Array, Array]:
    """By probe: (colour, squared gap where it ends, mask for the background's share), and its lines."""
    count = len(colors) * len(blends)
    backgrounds, scaled = np.empty((count, 5), np.int16), np.empty((count, 4), np.int16)
    for probe in range(count):
        color, (a, b, c) = probe // len(blends), blends[probe % len(blends)]
        for channel in range(3):
            backgrounds[probe, channel] = round(colors[color, channel] / 2) + LAB_ZERO
        backgrounds[probe, 3] = ((a * RADII[0] + b * RADII[1] + c * RADII[2]) / 2) ** 2 + COARSE_UNIT / 2
        backgrounds[probe, 4] = 0 if ignore_background else 255
        for line in range(2):
            for term, unit in enumerate((_SHARE_UNIT * _SLOPE_UNIT, _SLOPE_UNIT)):
                scaled[probe, 2 * line + term] = round(lines[color, line, term] * unit)
    return backgrounds, scaled
