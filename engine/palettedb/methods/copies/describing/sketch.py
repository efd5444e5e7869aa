"""A few random sums of each cell of a plane, from which to tell how much two planes of one size differ.

The sums are linear, so the gap between two sketches is the sketch of the gap between the planes, and its
mean square estimates theirs (Alon, Matias and Szegedy, 1996).
"""

import hashlib
import math

import numpy as np
from numpy import int16, int32, uint64

from palettedb.kernels.compiling import Array, kernel

_CELLS, _LEAST_SIDE = 256, 16
_SUMS = 4
_STEPS_A_SHADE = 2  # a sum is kept modulo 256, since only gaps matter
_PERIOD = 1024
_SIGNS = 1 - 2 * np.unpackbits(np.frombuffer(hashlib.shake_128(b"sketch").digest(8192), np.uint8)).astype(
    int16
)


def sketch_of(plane: Array) -> Array:
    """uint8 (cell, sum), of a uint8 plane."""
    height, width = plane.shape
    side = max(_LEAST_SIDE, math.sqrt(plane.size / _CELLS))
    rows = min(max(1, int(height / side)), _CELLS)
    columns = min(max(1, int(width / side)), _CELLS // rows)
    return _sums(plane, rows, columns, _SIGNS).reshape(-1, _SUMS)


def gaps_between(first: Array, second: Array) -> Array:
    """By cell, the root mean square of the difference, in shades."""
    gaps = (first - second).view(np.int8).astype(np.float32).reshape(-1, _SUMS) / _STEPS_A_SHADE
    by_cell: Array = np.sqrt(np.square(gaps).mean(axis=1))
    return by_cell


@kernel
def _sums(plane: Array, rows: int, columns: int, signs: Array) -> Array:
    (height, width), flat = plane.shape, plane.reshape(-1)
    out, by_column = np.empty((rows, columns, _SUMS), np.uint8), np.empty(width, int32)
    for row in range(rows):
        top, bottom = row * height // rows, (row + 1) * height // rows
        for n in range(_SUMS):
            for x in range(uint64(width)):
                by_column[x] = 0
            for y in range(top, bottom):
                first = uint64((y * _SUMS + n) * 4099 % (len(signs) - _PERIOD))
                for left in range(0, width, _PERIOD):
                    at = uint64(y * width + left)
                    for x in range(uint64(min(_PERIOD, width - left))):
                        by_column[uint64(left) + x] += int32(flat[at + x]) * int32(signs[first + x])
            for column in range(columns):
                left, right, total = column * width // columns, (column + 1) * width // columns, 0
                for x in range(uint64(left), uint64(right)):
                    total += by_column[x]
                scale = _STEPS_A_SHADE / math.sqrt((bottom - top) * (right - left))
                out[row, column, n] = math.floor(total * scale + 0.5) & 255
    return out
