"""The kernels of the csd methods: the distributions, and the terms of their distance."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel, strict_kernel
from palettedb.kernels.intrinsics import carray, pointer
from palettedb.kernels.raster import COLORS

SIDE = 64
PIXELS = SIDE * SIDE
RINGS = 6
RING_WIDTH = 0.125
UNIT = 65535  # the stored length of the unit square's side


@strict_kernel
def compare(own_counts: Array, own: Array, counts: Array, measures: Array) -> tuple[Array, Array]:
    """By (row, colour): the difference in pixels, and min(s, s') * unlike."""
    gaps, rearranged = np.empty(counts.shape, np.uint16), np.empty(counts.shape)
    for row in range(len(counts)):
        for color in range(COLORS):
            difference, total = 0, 0
            for i in range(own.shape[1]):
                difference += abs(own[color, i] - measures[row, color, i])
                total += own[color, i] + measures[row, color, i]
            gaps[row, color] = abs(own_counts[color] - counts[row, color])
            shared = min(own_counts[color], counts[row, color]) / PIXELS
            rearranged[row, color] = shared * difference / max(total, 1)
    return gaps, rearranged


@strict_kernel
def add_terms(gaps: Array, rearranged: Array, shares: Array, r2: float, weight: float) -> Array:
    """The distance of each row, from the (row, colour) results of `compare` and a table of share terms."""
    out = np.zeros(len(gaps))
    for row in range(len(gaps)):
        for color in range(COLORS):
            out[row] += shares[gaps[row, color]]
            if rearranged[row, color] > 0:
                out[row] += weight * rearranged[row, color] ** r2
    return out


@kernel
def fill_share_terms(
    table: Array, starts: Array, allowed: Array, own: Array, power: Array, out: Array
) -> None:
    """Fill float32 `out` with each position's sum of share terms, or infinity where it is not allowed."""
    for segment in range(len(table)):
        counts = carray(pointer(table[segment, 0]), (table[segment, 1], COLORS), np.uint16)
        wanted, bounds = allowed[starts[segment] :], out[starts[segment] :]
        for row in range(len(counts)):
            total = np.float32(0)
            for color in range(COLORS):
                total += power[np.uint16(abs(counts[row, color] - own[color]))]
            bounds[row] = total if wanted[row] else np.inf


@kernel
def distributions(labels: Array) -> tuple[Array, Array, Array, Array]:
    """The four columns, from the int32 palette index of each pixel of a square."""
    side = len(labels)
    # Along a line, the steps between successive pixels add up to the last place less the first.
    counts = np.zeros((2, COLORS, side), np.int32)
    firsts, lasts = np.zeros((2, COLORS, side), np.int32), np.zeros((2, COLORS, side), np.int32)
    for y in range(side):
        for x in range(side):
            color = np.uint32(labels[y, x])
            counts[0, color, y] += 1
            counts[1, color, x] += 1
            lasts[0, color, y], lasts[1, color, x] = x, y
            back_y, back_x = np.uint32(side - 1 - y), np.uint32(side - 1 - x)
            color = np.uint32(labels[back_y, back_x])
            firsts[0, color, back_y], firsts[1, color, back_x] = back_x, back_y

    count, scatter = np.zeros(COLORS, np.uint16), np.zeros((COLORS, 2), np.uint16)
    centroids = np.zeros((COLORS, 2))
    for c in range(COLORS):
        for axis in range(2):
            pixels, moment, length, steps = 0, 0, 0, 0
            for line in range(side):
                pixels += counts[axis, c, line]
                moment += counts[axis, c, line] * line
                length += lasts[axis, c, line] - firsts[axis, c, line]
                steps += max(counts[axis, c, line] - 1, 0)
            count[c], centroids[c, axis] = pixels, moment / max(pixels, 1)
            scatter[c, axis] = length / max(steps, 1) / side * UNIT + 0.5

    radii, rings = np.zeros(COLORS), np.zeros((COLORS, RINGS), np.int32)
    for y in range(side):
        for x in range(side):
            color = np.uint32(labels[y, x])
            down, across = y - centroids[color, 0], x - centroids[color, 1]
            radius = np.sqrt(down * down + across * across) / side
            radii[color] += radius
            rings[color, np.uint32(min(radius / RING_WIDTH, RINGS - 1))] += 1

    spread, profile = np.zeros((COLORS, 1), np.uint16), np.zeros((COLORS, RINGS), np.uint8)
    for c in range(COLORS):
        spread[c, 0] = radii[c] / max(count[c], 1) * UNIT + 0.5
        for ring in range(RINGS):
            profile[c, ring] = rings[c, ring] / max(count[c], 1) * 255 + 0.5
    return count, spread, scatter, profile
