"""A few random sums of each cell of a plane, from which to tell how much two planes of one size differ.

The sums are linear, so the gap between two sketches is the sketch of the gap between the planes, and its
mean square estimates theirs (Alon, Matias and Szegedy, 1996).
"""

import hashlib
import math

import numpy as np
from numpy import int16

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.features.sketch_kernels import STEPS_A_SHADE, SUMS, signed_sums

_CELLS, _LEAST_SIDE = 256, 16
_SIGNS = 1 - 2 * np.unpackbits(np.frombuffer(hashlib.shake_128(b"sketch").digest(8192), np.uint8)).astype(
    int16
)


def sketch_of(plane: Array) -> Array:
    """The uint8 (cell, sum) sketch of a uint8 plane."""
    return signed_sums(plane, *_grid(*plane.shape), _SIGNS).reshape(-1, SUMS)


def sketch_bytes(width: int, height: int) -> int:
    return SUMS * math.prod(_grid(height, width))


def _grid(height: int, width: int) -> tuple[int, int]:
    """The rows and columns of cells."""
    side = max(_LEAST_SIDE, math.sqrt(height * width / _CELLS))
    rows = min(max(1, int(height / side)), _CELLS)
    return rows, min(max(1, int(width / side)), _CELLS // rows)


def gaps_between(first: Array, second: Array) -> Array:
    """By cell, the root mean square difference in shades between the planes of two flat sketches."""
    gaps = (first - second).view(np.int8).astype(np.float32).reshape(-1, SUMS) / STEPS_A_SHADE
    by_cell: Array = np.sqrt(np.square(gaps).mean(axis=1))
    return by_cell
