"""Fits probes to the anchors, and scales them to integers."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.methods.colors.kernels.index import LAB_ZERO, LEVELS
from palettedb.methods.colors.kernels.misses import RADII, WORST_WEIGHT, nearness
from palettedb.methods.colors.kernels.summary import WHOLE

WEIGHT_UNIT = 64
COARSE_UNIT = LEVELS**2 * WEIGHT_UNIT >> 7  # a whole picture, in a sum of columns cut down to a byte
_SHARE_UNIT = COARSE_UNIT * WHOLE >> 6  # the same once the background is scaled in
_SLOPE_UNIT = 32
MISS_UNIT = _SHARE_UNIT * _SLOPE_UNIT  # a miss of the whole picture

_COLUMNS = 6


@kernel
def regression(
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
def in_integers(colors: Array, blends: Array, terms: Array, ignore_background: bool) -> tuple[Array, Array]:
    """By probe: (colour, squared gap where it ends, mask for the background's share), and its terms.

    Those are the share wanted, and the costs of a shortfall and an excess in the sum and in the worst.
    """
    count = len(colors) * len(blends)
    backgrounds, scaled = np.empty((count, 5), np.int16), np.empty((count, 5), np.int16)
    for probe in range(count):
        color, (a, b, c) = probe // len(blends), blends[probe % len(blends)]
        for channel in range(3):
            backgrounds[probe, channel] = round(colors[color, channel] / 2) + LAB_ZERO
        backgrounds[probe, 3] = ((a * RADII[0] + b * RADII[1] + c * RADII[2]) / 2) ** 2 + COARSE_UNIT / 2
        backgrounds[probe, 4] = 0 if ignore_background else 255
        share, stretch, excess_cost = terms[color]
        # Two probes of one colour are simply added.
        worst = _SLOPE_UNIT * WORST_WEIGHT if len(blends) == 1 else 0.0
        summed = (_SLOPE_UNIT - worst) / len(blends)
        units = max(round(share * _SHARE_UNIT), 1)
        steepness = stretch * share * _SHARE_UNIT / units
        for term, value in enumerate((summed, summed * excess_cost, worst * steepness, worst * excess_cost)):
            scaled[probe, term + 1] = round(value)
        scaled[probe, 0] = units
    return backgrounds, scaled
