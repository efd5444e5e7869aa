"""Which rows have both the layout and the shape of a picture."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer, squared_distance
from palettedb.kernels.segments import row_address
from palettedb.methods.copies.features.layout import LENGTH

_LEAST_COSINE = 0.9
FARTHEST = round(2 * LENGTH**2 * (1 - _LEAST_COSINE))
_ROUNDING = 1.5  # pixels, by which a resize may miss a picture's shape


@kernel
def with_layout_and_shape(
    layouts: Array, sizes: Array, starts: Array, positions: Array, code: Array, width: int, height: int
) -> Array:
    """The positions whose whole layout is near an int8 `code`, and whose shape is `width` by `height`.

    `layouts` and `sizes` are the `Segments.table` of those columns.
    """
    kept, count = np.empty(len(positions), np.int64), 0
    for position in positions:
        size = carray(pointer(row_address(sizes, starts, position, 8)), 2, np.uint32)
        across, down = int(np.int64(size[0])), int(np.int64(size[1]))
        if abs(across * height - down * width) <= _ROUNDING * max(across, down, width, height):
            layout = row_address(layouts, starts, position, len(code))
            kept[count] = position
            count += squared_distance(layout, np.int64(code.ctypes.data), len(code)) <= FARTHEST
    return kept[:count]
