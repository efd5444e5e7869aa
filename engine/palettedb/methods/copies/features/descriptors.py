"""Descriptors of patches, and their Hamming embedding (Jégou, Douze and Schmid, 2008).

A descriptor is a histogram of gradients like SIFT's (Lowe, 2004), under the square root of RootSIFT
(Arandjelović and Zisserman, 2012).
"""

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.lanes import WIDTH, absolute, larger, load, root, spread, store, summed, where
from palettedb.methods.copies.features.keypoints import PATCH

BITS = 64
CELLS = 4
DIRECTIONS = 8
_SURE = 1.0  # a coefficient this many noise units from zero rarely changes sign
_CELL_SPACING = 0.9  # in cell widths; under 1, so that a patch's rim counts less
_TINY = 1e-6  # keeps a divisor from 0
_SIDE = PATCH - 1  # of its gradients
_BINS = CELLS * CELLS * DIRECTIONS
# How much each of a line's gradients counts in each cell.
_CENTRES = _CELL_SPACING * (np.arange(CELLS)[:, None] - (CELLS - 1) / 2)
_SHARES = np.maximum(1 - abs((np.arange(_SIDE) - (_SIDE - 1) / 2) * CELLS / _SIDE - _CENTRES), 0).astype(
    float32
)
_TURNS = np.exp(2j * np.pi * np.arange(DIRECTIONS // 2) / DIRECTIONS).astype(np.complex64)
_POWERS = (2 ** np.arange(WIDTH)[::-1]).astype(float32)


@borrowing_kernel
def _pool(source: Array, first: int, step: int, target: Array, place: int, stride: int) -> None:
    """From a line of lanes, `step` apart, to its four cells, `stride` apart."""
    a, b, c, d = spread(0), spread(0), spread(0), spread(0)
    for i in range(_SIDE):
        value = load(source, (first + i * step) * WIDTH, WIDTH)
        a, b = a + _SHARES[0, i] * value, b + _SHARES[1, i] * value
        c, d = c + _SHARES[2, i] * value, d + _SHARES[3, i] * value
    for cell, value in enumerate((a, b, c, d)):
        store(target, (place + cell * stride) * WIDTH, WIDTH, value)


@kernel
def gradient_histograms(patches: Array) -> Array:
    """float32 (bin, patch) descriptors of float32 (patch, sample) patches.

    The bins run by cell row, cell column and direction. Each lane holds a patch.
    """
    count = len(patches)
    histograms, pixels = np.empty((_BINS, count), float32), np.zeros((PATCH * PATCH, WIDTH), float32)
    strengths, cells = np.empty((_SIDE * DIRECTIONS, WIDTH), float32), np.empty((_BINS, WIDTH), float32)
    lines = np.empty((_SIDE * CELLS * DIRECTIONS, WIDTH), float32)
    for first in range(0, count, WIDTH):
        for lane in range(uint64(min(count - first, WIDTH))):
            for i in range(uint64(PATCH * PATCH)):
                pixels[i, lane] = patches[uint64(first) + lane, i]
        for y in range(_SIDE):
            for x in range(_SIDE):
                at, below = (y * PATCH + x) * WIDTH, ((y + 1) * PATCH + x) * WIDTH
                down = load(pixels, below + WIDTH, WIDTH) - load(pixels, at, WIDTH)
                up = load(pixels, at + WIDTH, WIDTH) - load(pixels, below, WIDTH)
                dx, dy = down + up, down - up
                scale = 1 / (dx * dx + dy * dy + _TINY)
                for direction in range(DIRECTIONS // 2):
                    along = _TURNS[direction].real * dx + _TURNS[direction].imag * dy
                    strength, place = along * along * along * scale, (x * DIRECTIONS + direction) * WIDTH
                    store(strengths, place, WIDTH, larger(strength, 0))
                    store(strengths, place + DIRECTIONS // 2 * WIDTH, WIDTH, larger(0 - strength, 0))
            for direction in range(DIRECTIONS):
                _pool(strengths, direction, DIRECTIONS, lines, y * CELLS * DIRECTIONS + direction, DIRECTIONS)
        for i in range(CELLS * DIRECTIONS):
            _pool(lines, i, CELLS * DIRECTIONS, cells, i, CELLS * DIRECTIONS)
        totals = spread(_TINY)
        for i in range(_BINS):
            totals += load(cells, i * WIDTH, WIDTH)
        for i in range(_BINS):
            store(
                histograms,
                i * count + first,
                count - first,
                root(load(cells, i * WIDTH, WIDTH) * (1 / totals)),
            )
    return histograms


@kernel
def embed(histograms: Array, mean: Array, projection: Array) -> tuple[Array, Array, Array]:
    """Project (bin, patch) descriptors to float32 (patch, BITS) coefficients.

    With them come uint64 codes, which are their signs from the top bit down, and masks of the sure bits.
    """
    count, powers = histograms.shape[1], load(_POWERS, 0, WIDTH)
    coefficients = np.empty((count, BITS), float32)
    codes, sure = np.empty(count, uint64), np.empty(count, uint64)
    for n in range(count):
        a, b, c, d = spread(0), spread(0), spread(0), spread(0)
        for i in range(len(mean)):
            value, at = histograms[uint64(i), uint64(n)] - mean[uint64(i)], i * BITS
            a += value * load(projection, at, WIDTH)
            b += value * load(projection, at + WIDTH, WIDTH)
            c += value * load(projection, at + 2 * WIDTH, WIDTH)
            d += value * load(projection, at + 3 * WIDTH, WIDTH)
        code = mask = 0
        for part, values in enumerate((a, b, c, d)):
            store(coefficients, n * BITS + part * WIDTH, WIDTH, values)
            code = code << WIDTH | int(summed(where(values > 0, powers, 0)))
            mask = mask << WIDTH | int(summed(where(absolute(values) > _SURE, powers, 0)))
        codes[n], sure[n] = code, mask
    return coefficients, codes, sure
