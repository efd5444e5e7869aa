"""Looks a digest up in each segment's sorted ones."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer

ROW_BITS = 16  # the low bits of a key hold its row, and the rest are a digest's


@kernel
def rows_with_key(table: Array, starts: Array, key: np.uint64) -> Array:
    """The positions whose keys have the same high bits."""
    shift, spans, total = np.uint64(ROW_BITS), np.empty((len(table), 2), np.int64), 0
    for segment in range(len(table)):
        keys = carray(pointer(table[segment, 0]), table[segment, 1], np.uint64)
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if keys[middle] >> shift < key >> shift else (low, middle)
        while high < len(keys) and keys[high] >> shift == key >> shift:
            high += 1
        spans[segment, 0], spans[segment, 1], total = low, high, total + high - low
    positions, count = np.empty(total, np.int64), 0
    for segment in range(len(table)):
        keys = carray(pointer(table[segment, 0]), table[segment, 1], np.uint64)
        for i in range(spans[segment, 0], spans[segment, 1]):
            positions[count] = starts[segment] + np.uint16(keys[i])
            count += 1
    return positions
