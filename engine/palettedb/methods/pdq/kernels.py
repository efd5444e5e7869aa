"""PDQ's blur and transform, and the scan of stored hashes."""

import math

import numpy as np

from palettedb.kernels.compiling import Array, borrowing_kernel, inlined_kernel, kernel
from palettedb.kernels.intrinsics import carray, pointer, popcount, prefer_wide_vectors

GRID = 64  # samples along each side
FREQUENCIES = 16  # along each side, after the constant one
FOLDS = 3  # 32-bit words that a hash's eight are folded into
_LOBES = 3  # of the Lanczos filter
_BLOCK = 64  # rows that are ruled out at once


@kernel
def sample_weights(original: int, kept: int, sharpening: float) -> Array:
    """float64 (GRID, kept): what each pixel of a line gives to each of PDQ's samples of it.

    PDQ blurs a line of `original` pixels with two box filters, and picks GRID of them. If the line has been
    shrunk to `kept`, the original's pixels are interpolated, and `sharpening` undoes the blur of shrinking.
    """
    window = (original + 2 * GRID - 1) // (2 * GRID)
    before, after = (window - 1) // 2, window // 2
    weights, tent = np.zeros((GRID, kept)), np.empty(2 * window - 1)
    for sample in range(GRID):
        centre = (2 * sample + 1) * original // (2 * GRID)
        start = centre - 2 * before
        first, last = max(0, centre - before), min(original - 1, centre + after)
        tent[:] = 0
        for middle in range(first, last + 1):
            low, high = max(0, middle - before), min(original - 1, middle + after)
            share = 1 / ((last - first + 1) * (high - low + 1))
            for pixel in range(low, high + 1):
                tent[pixel - start] += share
        for pixel in range(max(0, start), min(original, start + len(tent))):
            if kept == original:
                weights[sample, pixel] = tent[pixel - start]
            else:
                place = (pixel + 0.5) * kept / original - 0.5
                _spread(weights[sample], place, tent[pixel - start], sharpening)
    return weights


@borrowing_kernel
def _spread(line: Array, place: float, weight: float, sharpening: float) -> None:
    """Share a weight among the pixels around a place."""
    first, last, total = math.floor(place) - _LOBES + 1, len(line) - 1, 0.0
    for pixel in range(first, first + 2 * _LOBES):
        total += _lanczos(pixel - place)
    for pixel in range(first, first + 2 * _LOBES):
        share = weight * _lanczos(pixel - place) / total
        line[min(max(pixel - 1, 0), last)] -= share * sharpening
        line[min(max(pixel, 0), last)] += share * (1 + 2 * sharpening)
        line[min(max(pixel + 1, 0), last)] -= share * sharpening


@borrowing_kernel
def _lanczos(offset: float) -> float:
    angle = math.pi * offset
    return 1.0 if abs(angle) < 1e-9 else _LOBES * math.sin(angle) * math.sin(angle / _LOBES) / angle**2


@kernel
def weighted_rows(weights: Array, plane: Array) -> Array:
    """float64 (column, sample): `(weights @ plane).T`, for weights that are mostly zero."""
    out, line = np.empty((plane.shape[1], len(weights))), np.empty(plane.shape[1])
    for sample in range(len(weights)):
        line[:] = 0
        for row in range(len(plane)):
            weight, pixels = weights[sample, row], plane[row]
            if weight != 0:
                for column in range(len(line)):
                    line[column] += weight * pixels[column]
        for column in range(len(line)):
            out[column, sample] = line[column]
    return out


@kernel
def rows_within(
    folds: Array, hashes: Array, starts: Array, allowed: Array, fold: Array, words: Array, farthest: int
) -> Array:
    """int64 `distance << 32 | position` of each allowed row whose hash is at most `farthest` bits away.

    `folds` and `hashes` are the segments' tables. The query is `words`, uint64 (4), and its `fold`.
    """
    prefer_wide_vectors()
    keys, count = np.empty(len(allowed), np.int64), 0
    for segment in range(len(hashes)):
        rows = hashes[segment, 1]
        own = carray(pointer(folds[segment, 0]), (FOLDS, rows), np.uint32)
        stored = carray(pointer(hashes[segment, 0]), (rows, 4), np.uint64)
        for first in range(0, rows, _BLOCK):
            if first + _BLOCK <= rows and not _any_within(own, first, fold, farthest):
                continue
            for row in range(first, min(first + _BLOCK, rows)):
                if _fold_distance(own, np.uint64(row), fold) <= farthest and allowed[starts[segment] + row]:
                    distance = 0
                    for word in range(4):
                        distance += popcount(stored[row, word] ^ words[word])
                    keys[count] = distance << 32 | starts[segment] + row
                    count += distance <= farthest
    return keys[:count].copy()


@inlined_kernel
def _any_within(folds: Array, first: int, fold: Array, farthest: int) -> bool:
    is_near = False
    for row in range(_BLOCK):
        is_near |= bool(_fold_distance(folds, np.uint64(first + row), fold) <= np.int32(farthest))
    return is_near


@inlined_kernel
def _fold_distance(folds: Array, row: np.uint64, fold: Array) -> np.int32:
    """No more than the distance between the hashes. Unsigned indices and 32-bit sums let it vectorise."""
    return np.int32(
        popcount(np.uint32(folds[0, row] ^ fold[0]))
        + popcount(np.uint32(folds[1, row] ^ fold[1]))
        + popcount(np.uint32(folds[2, row] ^ fold[2]))
    )
