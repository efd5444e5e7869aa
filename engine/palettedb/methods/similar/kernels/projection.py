"""Projects histograms to vectors and codes, and measures between vectors."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import prefetch, squared_distance
from palettedb.kernels.segments import segment_of

PART_DIMS = (128, 64, 32)
DIMS = sum(PART_DIMS)
LENGTH = 127  # of each part of a vector, and of a whole code before it is cut short

_AHEAD = 8
_PART_ENDS = tuple(np.cumsum(PART_DIMS).tolist())


@kernel
def part_distances(table: Array, starts: Array, positions: Array, own: Array) -> Array:
    """int32 (position, part): the squared distances from an int8 vector to the stored ones."""
    distances = np.empty((len(positions), len(_PART_ENDS)), np.int32)
    addresses = np.empty(len(positions), np.int64)
    segment = 0
    for i in range(len(positions)):
        if not starts[segment] <= positions[i] < starts[segment + 1]:
            segment = segment_of(starts, positions[i])
        addresses[i] = table[segment, 0] + (positions[i] - starts[segment]) * DIMS
    for i in range(len(positions)):
        for offset in range(0, DIMS + 63, 64):
            prefetch(addresses[min(i + _AHEAD, len(positions) - 1)] + offset)
        start = 0
        for part, end in enumerate(_PART_ENDS):
            distances[i, part] = squared_distance(
                addresses[i] + start, np.int64(own.ctypes.data) + start, end - start
            )
            start = end
    return distances


@kernel
def part_scores(distances: Array, parts: Array) -> Array:
    """From 0 to 1 by position, from (position, part) squared distances and the weights of the parts."""
    opposite = 4.0 * LENGTH * LENGTH * (parts[0] + parts[1] + parts[2])
    scores = np.empty(len(distances))
    for i in range(len(distances)):
        distance = parts[0] * distances[i, 0] + parts[1] * distances[i, 1] + parts[2] * distances[i, 2]
        scores[i] = max(1 - distance / opposite, 0.0) ** 2
    return scores


@kernel
def project(histogram: Array, axes: Array, out: Array) -> None:
    """Fill int8 `out` with a histogram along (bin + 1, dims) axes, whose last row is an offset, at LENGTH."""
    sums = axes[len(histogram)].copy()
    for bin in range(len(histogram)):
        value, axis = histogram[bin], axes[bin]
        if value:
            for i in range(len(sums)):
                sums[i] += value * axis[i]
    squares = 1e-20
    for i in range(len(sums)):
        squares += sums[i] * sums[i]
    scale = LENGTH / np.sqrt(squares)
    for i in range(len(sums)):
        out[i] = np.rint(sums[i] * scale)


@kernel
def codes_of(vectors: Array, factors: Array, axes: Array) -> Array:
    """int8 (row, CODE_DIMS): the stretched vectors along the (CODE_DIMS, DIMS) main axes."""
    codes, stretched = np.empty((len(vectors), len(axes)), np.int8), np.empty(DIMS, np.float32)
    for row in range(len(vectors)):
        vector = vectors[row]
        for i in range(DIMS):
            stretched[i] = np.float32(vector[i]) * factors[i]
        for dim in range(len(axes)):
            axis, total = axes[dim], np.float32(0)
            for i in range(DIMS):
                total += stretched[i] * axis[i]
            codes[row, dim] = max(min(np.rint(total), 127), -127)
    return codes
