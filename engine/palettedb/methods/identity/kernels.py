"""Looks a digest up in each segment's sorted ones."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer

ROW_BITS = 16  # the low bits of a key hold its row, and the rest are a digest's


@kernel
def rows_with_digest(
    keys: Array, digests: Array, starts: Array, allowed: Array, low: np.uint64, high: np.uint64
) -> Array:
    """The allowed positions whose digest is these two words."""
    shift, spans, total = np.uint64(ROW_BITS), np.empty((len(keys), 2), np.int64), 0
    for segment in range(len(keys)):
        own = carray(pointer(keys[segment, 0]), keys[segment, 1], np.uint64)
        first, last = 0, len(own)
        while first < last:
            middle = (first + last) // 2
            first, last = (middle + 1, last) if own[middle] >> shift < low >> shift else (first, middle)
        while last < len(own) and own[last] >> shift == low >> shift:
            last += 1
        spans[segment, 0], spans[segment, 1], total = first, last, total + last - first
    positions, count = np.empty(total, np.int64), 0
    for segment in range(len(keys)):
        own = carray(pointer(keys[segment, 0]), keys[segment, 1], np.uint64)
        for i in range(spans[segment, 0], spans[segment, 1]):
            row = np.int64(np.uint16(own[i]))
            digest = carray(pointer(digests[segment, 0] + 16 * row), 2, np.uint64)
            positions[count] = starts[segment] + row
            count += allowed[starts[segment] + row] and digest[0] == low and digest[1] == high
    return positions[:count]
