"""From a mask of cells to boxes around its parts."""

import numpy as np
from numpy import uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.intrinsics import popcount
from palettedb.kernels.lanes import WIDTH, load

_BLOCK = 4  # cells along a side; marks in touching blocks are one part


@kernel
def boxes_around(marks: Array) -> Array:
    """int64 rows of (left, top, right, bottom, marked cells), one for each marked part of a float32 plane."""
    rows, columns = (len(marks) + _BLOCK - 1) // _BLOCK, (marks.shape[1] + _BLOCK - 1) // _BLOCK
    blocks = np.zeros((rows * columns, 5), np.int64)
    for y in range(marks.shape[0]):
        for left in range(0, marks.shape[1], WIDTH):
            marked = load(marks, y * marks.shape[1] + left, marks.shape[1] - left) > 0
            while marked:
                x, marked = left + popcount(uint64((marked - 1) & ~marked)), marked & marked - 1
                _include(blocks, y // _BLOCK * columns + x // _BLOCK, x, y, x + 1, y + 1, 1)
    boxes, count, waiting = np.zeros((rows * columns, 5), np.int64), 0, np.empty(rows * columns, np.int64)
    is_taken = np.zeros(rows * columns, np.bool_)
    for start in range(rows * columns):
        if is_taken[start] or not blocks[start, 4]:
            continue
        waiting[0], size, is_taken[start] = start, 1, True
        while size:
            size -= 1
            at = waiting[size]
            _include(boxes, count, blocks[at, 0], blocks[at, 1], blocks[at, 2], blocks[at, 3], blocks[at, 4])
            for y in range(max(at // columns - 1, 0), min(at // columns + 2, rows)):
                for x in range(max(at % columns - 1, 0), min(at % columns + 2, columns)):
                    if blocks[y * columns + x, 4] and not is_taken[y * columns + x]:
                        waiting[size], is_taken[y * columns + x] = y * columns + x, True
                        size += 1
        count += 1
    return boxes[:count]


@borrowing_kernel
def _include(boxes: Array, at: int, left: int, top: int, right: int, bottom: int, cells: int) -> None:
    if boxes[at, 4]:
        left, top = min(left, boxes[at, 0]), min(top, boxes[at, 1])
    boxes[at, 0], boxes[at, 1], boxes[at, 4] = left, top, boxes[at, 4] + cells
    boxes[at, 2], boxes[at, 3] = max(right, boxes[at, 2]), max(bottom, boxes[at, 3])
