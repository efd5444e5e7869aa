"""Descriptors of patches, and their Hamming embedding (Jégou, Douze and Schmid, 2008).

A descriptor is a histogram of gradients like SIFT's (Lowe, 2004), under the square root of RootSIFT
(Arandjelović and Zisserman, 2012).
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, kernel
from palettedb.methods.copies.describing.keypoints import PATCH

BITS = 64
CELLS = 4
DIRECTIONS = 8
_SURE = 1.0  # a coefficient this many noise units from zero rarely changes sign
_CELL_SPACING = 0.9  # in cell widths; under 1, so that a patch's rim counts less
_TINY = 1e-6  # keeps a divisor from 0


@kernel
def gradient_histograms(patches: Array) -> Array:
    """(cell row, cell column, direction) by patch. Patches run along the last axis, to vectorise."""
    count, side = len(patches), PATCH - 1
    pixels = np.empty((PATCH * PATCH, count), float32)
    for n in range(count):
        for i in range(PATCH * PATCH):
            pixels[i, n] = patches[n, i]
    shares = np.empty((CELLS, side), float32)
    for cell in range(CELLS):
        for i in range(side):
            centre = _CELL_SPACING * (cell - (CELLS - 1) / 2)
            shares[cell, i] = max(0.0, 1 - abs((i - (side - 1) / 2) * CELLS / side - centre))
    out = np.zeros((CELLS, CELLS * DIRECTIONS * count), float32)
    slopes, line = np.empty((3, count), float32), np.empty((CELLS, DIRECTIONS * count), float32)
    strengths = np.empty((DIRECTIONS, count), float32)
    for y in range(side):
        line.fill(0)
        for x in range(side):
            at = y * PATCH + x
            for n in range(count):
                down, up = (
                    pixels[at + PATCH + 1, n] - pixels[at, n],
                    pixels[at + 1, n] - pixels[at + PATCH, n],
                )
                dx, dy = down + up, down - up
                slopes[0, n], slopes[1, n], slopes[2, n] = (
                    dx,
                    dy,
                    float32(1) / (dx * dx + dy * dy + float32(_TINY)),
                )
            for direction in range(DIRECTIONS // 2):
                turn = direction * 2 * math.pi / DIRECTIONS
                cos, sin = float32(math.cos(turn)), float32(math.sin(turn))
                for n in range(count):
                    along = cos * slopes[0, n] + sin * slopes[1, n]
                    strength = along * along * along * slopes[2, n]
                    strengths[direction, n] = strength if strength > 0 else float32(0)
                    strengths[direction + DIRECTIONS // 2, n] = -strength if strength < 0 else float32(0)
            _spread(strengths.reshape(-1), shares, x, line)
        _spread(line.reshape(-1), shares, y, out)
    histograms = out.reshape((CELLS * CELLS * DIRECTIONS, count))
    totals = np.full(count, float32(_TINY))
    for i in range(len(histograms)):
        for n in range(count):
            totals[n] += histograms[i, n]
    for i in range(len(histograms)):
        for n in range(count):
            histograms[i, n] = np.sqrt(histograms[i, n] / totals[n])
    return histograms


@kernel
def _spread(values: Array, shares: Array, place: int, cells: Array) -> None:
    for cell in range(CELLS):
        share = shares[cell, place]
        if share > 0:
            for i in range(len(values)):
                cells[cell, i] += share * values[i]


@kernel
def embed(histograms: Array, mean: Array, projection: Array) -> tuple[Array, Array, Array]:
    """Each descriptor's coefficients, their signs from the top bit down, and a mask of the sure bits."""
    count = histograms.shape[1]
    coefficients = np.zeros((count, BITS), float32)
    codes, sure = np.zeros(count, uint64), np.zeros(count, uint64)
    for n in range(count):
        for i in range(0, len(mean), 4):
            a, b = histograms[i, n] - mean[i], histograms[i + 1, n] - mean[i + 1]
            c, d = histograms[i + 2, n] - mean[i + 2], histograms[i + 3, n] - mean[i + 3]
            for bit in range(coefficients.shape[1]):
                coefficients[n, bit] += (
                    a * projection[i, bit]
                    + b * projection[i + 1, bit]
                    + c * projection[i + 2, bit]
                    + d * projection[i + 3, bit]
                )
        code = mask = uint64(0)
        for bit in range(BITS):
            code = (code << uint64(1)) | uint64(coefficients[n, bit] > 0)
            mask = (mask << uint64(1)) | uint64(abs(coefficients[n, bit]) > _SURE)
        codes[n], sure[n] = code, mask
    return coefficients, codes, sure
