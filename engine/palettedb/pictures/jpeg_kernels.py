"""The loop behind the traces of JPEG in pixels."""

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.lanes import WIDTH, load, spread, store

_BLOCKS = 160  # a whole number of pairs of vectors
LARGEST_COEFFICIENT = 127


@kernel
def summed_by_coefficient(plane: Array, basis: Array, table: Array) -> Array:
    """Over some blocks of 8 x 8 and each of their frequencies, the sum of `table[frequency, size]`."""
    rows, columns = plane.shape[0] // 8, plane.shape[1] // 8
    count = min(_BLOCKS, rows * columns)
    blocks, coefficients = np.zeros((64, _BLOCKS), float32), np.empty(_BLOCKS, float32)
    for n in range(count):
        row, column = divmod(n * (rows * columns) // count, columns)
        for i in range(64):
            blocks[i, n] = plane[uint64(8 * row + i // 8), uint64(8 * column + i % 8)]
    sums, seen = np.zeros(table.shape[2], float32), np.zeros(LARGEST_COEFFICIENT + 1, float32)
    for frequency in range(len(table)):
        for n in range(0, count, 2 * WIDTH):
            left = right = spread(0)
            for i in range(64):
                left += basis[frequency, i] * load(blocks, i * _BLOCKS + n, WIDTH)
                right += basis[frequency, i] * load(blocks, i * _BLOCKS + n + WIDTH, WIDTH)
            store(coefficients, n, WIDTH, left)
            store(coefficients, n + WIDTH, WIDTH, right)
        for n in range(uint64(count)):
            seen[uint64(min(int(abs(coefficients[n]) + float32(0.5)), LARGEST_COEFFICIENT))] += 1
        for size in range(len(seen)):
            times, seen[size] = seen[size], 0
            for i in range(uint64(len(sums) if times else 0)):
                sums[i] += times * table[frequency, size, i]
    return sums
