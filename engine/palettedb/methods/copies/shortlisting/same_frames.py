"""Which rows have both the layout and the shape of a picture."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.gathering import row_address
from palettedb.kernels.intrinsics import carray, pointer, squared_distance
from palettedb.methods.copies.describing.layout import LENGTH

_LEAST_COSINE = 0.9
FARTHEST = round(2 * LENGTH**2 * (1 - _LEAST_COSINE))
_ROUNDING = 1.5  # pixels, by which a resize may miss a picture's shape


@kernel
def of_one_frame(
    frames: Array, sizes: Array, starts: Array, positions: Array, code: Array, width: int, height: int
) -> Array:
    kept, count = np.empty(len(positions), np.int64), 0
    for position in positions:
        size = carray(pointer(row_address(sizes, starts, position, 8)), 2, np.uint32)
        across, down = int(np.int64(size[0])), int(np.int64(size[1]))
        if abs(across * height - down * width) <= _ROUNDING * max(across, down, width, height):
            frame = row_address(frames, starts, position, len(code))
            kept[count] = position
            count += squared_distance(frame, np.int64(code.ctypes.data), len(code)) <= FARTHEST
    return kept[:count]
