"""Sorting inside kernels."""

import numpy as np
from numpy import uint64

from palettedb.kernels.compiling import Array, kernel

_FEW = 48  # for which counting the larger ones is quickest


@kernel
def descending(values: Array) -> Array:
    """The order of float32 values from the largest, stable. It compiles far sooner than numpy's sort."""
    keys, order = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    for i in range(len(values)):
        bits = np.int64(np.float32(values[i]).view(np.uint32))
        keys[i] = (bits if bits > 2**31 else 2**31 - 1 - bits % 2**31) << 31 | i
    if len(values) <= _FEW:
        for i in range(len(keys)):
            rank = 0
            for key in keys:
                rank += key < keys[i]
            order[rank] = i
        return order
    for shift in range(31, 63, 8):  # a radix sort
        starts = np.zeros(257, np.int32)
        for key in keys:
            starts[uint64(key >> shift & 255) + uint64(1)] += 1
        for digit in range(256):
            starts[digit + 1] += starts[digit]
        for key in keys:
            order[uint64(starts[uint64(key >> shift & 255)])] = key
            starts[uint64(key >> shift & 255)] += 1
        keys, order = order, keys
    for i in range(len(keys)):
        keys[i] &= 2**31 - 1
    return keys
