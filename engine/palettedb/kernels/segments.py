"""Reads rows of the segments in place, by their addresses."""

import numpy as np

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.intrinsics import carray, pointer, prefetch

SEGMENT_ROWS = 32_768  # the most in one segment, so that a row number fits 16 bits


@kernel
def gather_rows(table: Array, starts: Array, positions: Array, out: Array) -> None:
    """Copy a column's rows at some positions into uint8 (position, byte).

    `table` is the column's `Segments.table`, and `starts` has the position at which each segment begins.
    """
    width = out.shape[1]
    addresses = np.empty(len(positions), np.int64)
    for i in range(len(positions)):
        addresses[i] = row_address(table, starts, positions[i], width)
        prefetch(addresses[i])
    for i in range(len(positions)):
        source, target = carray(pointer(addresses[i]), width, np.uint8), out[i]
        for j in range(width):
            target[j] = source[j]


@borrowing_kernel
def row_address(table: Array, starts: Array, position: int, width: int) -> int:
    """The address of a position's row, in a column of `width` bytes a row that has this `Segments.table`."""
    segment = segment_of(starts, position)
    address: int = table[segment, 0] + (position - starts[segment]) * width
    return address


@borrowing_kernel
def segment_of(starts: Array, position: int) -> int:
    """The index of the last of the ascending `starts` that is at most `position`."""
    low, high = 0, len(starts) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if starts[middle] <= position:
            low = middle
        else:
            high = middle
    return low
