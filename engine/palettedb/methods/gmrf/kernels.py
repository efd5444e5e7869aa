"""The kernels of `gmrf`: texture estimates, their distance, and its lower bound."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel, strict_kernel
from palettedb.kernels.intrinsics import carray, pointer
from palettedb.kernels.raster import COLORS

SIDE = 128
BLOCKS = (SIDE - 3) ** 2
ENVELOPE_STEPS = 8  # per unit of theta

_FULL_THETA = 3 * BLOCKS / 8  # one direction of a flat picture, over the three channels
_BITS_OF_ONE = 0x3F800000  # as a float32
_MOST_OVERSHOOT = 1.062  # of 1 + f over 2 ** f, for f from 0 to 1


@strict_kernel
def texture_gaps(gaps: Array, own: Array, others: Array, r2: float) -> Array:
    """(row, colour): the sum over channels of (mean over directions of |difference| ** r2) ** (1 / r2)."""
    out = np.zeros(gaps.shape)
    for row in range(len(gaps)):
        for color in range(COLORS):
            if gaps[row, color] == 0:
                continue
            for channel in range(3):
                total = 0.0
                for direction in range(4):
                    difference = abs(others[row, color, channel, direction] - own[color, channel, direction])
                    total += np.sqrt(difference) if r2 == 0.5 else difference**r2
                mean = total / 4
                out[row, color] += (mean * mean if r2 == 0.5 else mean ** (1 / r2)) / _FULL_THETA
    return out


@kernel
def _rough_power(share: np.float32, exponent: np.float32) -> np.float32:
    """At most _MOST_OVERSHOOT * share ** exponent. Unlike a table, this vectorises without a gather.

    A float's bits, read as an integer, are a logarithm drawn in chords under the true curve.
    """
    logarithm = np.float32(np.int32(np.float32(share).view(np.int32) - _BITS_OF_ONE))
    return np.int32(np.int32(logarithm * exponent) + _BITS_OF_ONE).view(np.float32)


@kernel
def fill_bounds(table: Array, starts: Array, allowed: Array, own: Array, r1: np.float32, out: Array) -> None:
    """Fill float32 `out` with a lower bound on each position's distance, or infinity if not allowed.

    A power mean is at least its least term, and that is at least the gap between the two envelopes.
    """
    scale = np.float32(1 / (ENVELOPE_STEPS * _FULL_THETA * _MOST_OVERSHOOT))
    counts, least, greatest = own[0], own[1], own[2]
    for segment in range(len(table)):
        outlines = carray(pointer(table[segment, 0]), (table[segment, 1], 3, COLORS), np.uint16)
        wanted, bounds = allowed[starts[segment] :], out[starts[segment] :]
        for row in range(len(outlines)):
            if not wanted[row]:
                bounds[row] = np.inf
                continue
            total = np.float32(0)
            for color in range(len(counts)):
                above = np.int32(outlines[row, 1, color] - greatest[color])
                below = np.int32(least[color] - outlines[row, 2, color])
                gap = np.float32(max(above, below, np.int32(0)))
                blocks = abs(np.float32(np.int32(outlines[row, 0, color] - counts[color])))
                power = _rough_power(max(blocks, np.float32(1)) * np.float32(1 / BLOCKS), r1)
                total += gap * power * min(blocks, np.float32(1))
            bounds[row] = total * scale


@kernel
def block_means(planes: Array) -> Array:
    """float32 (RGB, block): the mean of every 4 x 4 block of uint8 (RGB, side, side)."""
    side = planes.shape[1]
    across = side - 3
    means = np.empty((3, across * across), np.float32)
    columns = np.empty(side, np.uint16)
    for channel in range(3):
        plane = planes[channel]
        for y in range(across):
            for x in range(side):
                columns[x] = plane[y, x] + plane[y + 1, x] + plane[y + 2, x] + plane[y + 3, x]
            out = means[channel, y * across : (y + 1) * across]
            for x in range(across):
                total = np.int32(columns[x] + columns[x + 1] + columns[x + 2] + columns[x + 3])
                out[x] = np.float32(total) * np.float32(1 / 16)
    return means


@kernel
def _estimate(plane: Array, y: int, out: Array) -> None:
    """Equation 3.2 for the 3 x 3 sub-blocks whose top row is y: x (a + b) / (2 sum of neighbours squared)."""
    above, middle, below = plane[y], plane[y + 1], plane[y + 2]
    across, down, rising, falling = out[0], out[1], out[2], out[3]
    for x in range(len(middle) - 2):
        nw, n, ne = np.float32(above[x]), np.float32(above[x + 1]), np.float32(above[x + 2])
        w, centre, e = np.float32(middle[x]), np.float32(middle[x + 1]), np.float32(middle[x + 2])
        sw, s, se = np.float32(below[x]), np.float32(below[x + 1]), np.float32(below[x + 2])
        energy = nw * nw + n * n + ne * ne + w * w + e * e + sw * sw + s * s + se * se
        # With no energy the numerators are 0 as well, so any denominator gives the 0 that is wanted.
        scale = centre / max(energy + energy, np.float32(1))
        across[x], down[x] = scale * (w + e), scale * (n + s)
        rising[x], falling[x] = scale * (ne + sw), scale * (nw + se)


@kernel
def sum_by_color(planes: Array, labels: Array) -> tuple[Array, Array]:
    """Equation 3.1, summed by colour. Each column of blocks is added up in vectors while its colour lasts."""
    blocks = len(labels)
    counts, totals = np.zeros(COLORS, np.int64), np.zeros((COLORS, 12))
    estimates = np.empty((2, 12, blocks + 1), np.float32)
    running, since = np.zeros((12, blocks), np.float32), np.zeros(blocks, np.int64)
    ending = np.empty(blocks + 1, np.uint32)
    for line in range(blocks + 1):
        for channel in range(3):
            _estimate(planes[channel], line, estimates[line % 2, 4 * channel : 4 * channel + 4])
        if line == 0:
            continue
        for i in range(12):
            first, second, sums = estimates[0, i], estimates[1, i], running[i]
            for x in range(blocks):
                sums[x] += (first[x] + second[x]) + (first[x + 1] + second[x + 1])
        here, following, ended = labels[line - 1], labels[min(line, blocks - 1)], 0
        for x in range(blocks):
            ending[ended] = x
            ended += (here[x] != following[x]) | (line == blocks)
        for j in range(ended):
            column = ending[j]
            color = np.uint32(here[column])
            counts[color] += line - since[column]
            since[column] = line
            for i in range(12):
                totals[color, i] += running[i, column]
                running[i, column] = 0
    theta = np.empty((COLORS, 3, 4), np.float32)
    for row in range(COLORS):
        for i in range(12):
            theta[row, i // 4, i % 4] = totals[row, i] / 4
    return counts, theta


@kernel
def outline(counts: Array, theta: Array) -> Array:
    """uint16 (3, COLORS): the block counts, and the least and the greatest theta summed over the channels."""
    out = np.empty((3, COLORS), np.uint16)
    for color in range(COLORS):
        least, greatest = 0.0, 0.0
        for channel in range(3):
            a, b, c, d = theta[color, channel]
            least += min(a, b, c, d)
            greatest += max(a, b, c, d)
        out[0, color] = counts[color]
        # Clipping both ends alike can only narrow the gap between two envelopes.
        out[1, color] = min(np.floor(least * ENVELOPE_STEPS), 65535)
        out[2, color] = min(np.ceil(greatest * ENVELOPE_STEPS), 65535)
    return out
