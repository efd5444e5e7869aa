"""From histograms to the stored vector, and from that to the short code that the cell index holds."""

import numpy as np

from palettedb.compiled import Array, kernel
from palettedb.methods.base import Palettes

PALETTE = "similar.palette"
CODE_AXES = "similar.code_axes"
PARTS = ("color", "texture", "layout")
PART_DIMS = (128, 64, 32)
PART_WEIGHTS = (1.0, 0.35, 0.1)
DIMS = sum(PART_DIMS)
CODE_DIMS = 64
LENGTH = 127  # of each part of a vector, and of a whole code before it is cut short


def axes_name(part: str) -> str:
    """Names float32 (bin + 1, dims): a projection, with the offset that centres it as its last row."""
    return f"similar.{part}_axes"


def vector_of(histograms: tuple[Array, ...], palettes: Palettes) -> Array:
    """int8 (DIMS): each histogram projected and scaled to one length, so that only its direction counts."""
    vector, start = np.empty(DIMS, np.int8), 0
    for part, dims, histogram in zip(PARTS, PART_DIMS, histograms, strict=True):
        _project(histogram, palettes[axes_name(part)], vector[start : start + dims])
        start += dims
    return vector


def stretch(weights: Array) -> Array:
    """float32 (DIMS): factors under which the plain distance to a code ranks as these part weights do.

    Stored codes use PART_WEIGHTS. All vectors are equally long, so other weights need only turn the query.
    """
    factors = weights / np.sqrt(PART_WEIGHTS)
    return np.repeat((factors / np.sqrt(factors @ factors)).astype(np.float32), PART_DIMS)


STORED_STRETCH = stretch(np.array(PART_WEIGHTS))


@kernel
def _project(histogram: Array, axes: Array, out: Array) -> None:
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
