"""The loop behind a sketch."""

import math

import numpy as np
from numpy import int32, uint64

from palettedb.kernels.compiling import Array, kernel

SUMS = 4
STEPS_A_SHADE = 2  # a sum is kept modulo 256, since only gaps matter
_PERIOD = 1024


@kernel
def signed_sums(plane: Array, rows: int, columns: int, signs: Array) -> Array:
    """uint8 (rows, columns, SUMS): sums of each cell of a uint8 plane under pseudo-random int16 signs."""
    (height, width), flat = plane.shape, plane.reshape(-1)
    out, by_column = np.empty((rows, columns, SUMS), np.uint8), np.empty(width, int32)
    for row in range(rows):
        top, bottom = row * height // rows, (row + 1) * height // rows
        for n in range(SUMS):
            for x in range(uint64(width)):
                by_column[x] = 0
            for y in range(top, bottom):
                first = uint64((y * SUMS + n) * 4099 % (len(signs) - _PERIOD))
                for left in range(0, width, _PERIOD):
                    at = uint64(y * width + left)
                    for x in range(uint64(min(_PERIOD, width - left))):
                        by_column[uint64(left) + x] += int32(flat[at + x]) * int32(signs[first + x])
            for column in range(columns):
                left, right, total = column * width // columns, (column + 1) * width // columns, 0
                for x in range(uint64(left), uint64(right)):
                    total += by_column[x]
                scale = STEPS_A_SHADE / math.sqrt((bottom - top) * (right - left))
                out[row, column, n] = math.floor(total * scale + 0.5) & 255
    return out
