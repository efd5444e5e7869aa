"""A picture's pixels as planes of luminance and colour."""

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, kernel


@kernel
def ycbcr(pixels: Array) -> Array:
    """float32 (3, row, column) from uint8 RGB: Rec. 601 luma, and the blue and red differences about 0."""
    source, (rows, columns, _) = pixels.reshape(-1), pixels.shape
    planes = np.empty((3, rows * columns), float32)
    for i in range(uint64(planes.shape[1])):
        at = uint64(3) * i
        red, green, blue = (
            float32(source[at]),
            float32(source[at + uint64(1)]),
            float32(source[at + uint64(2)]),
        )
        shade = float32(0.299) * red + float32(0.587) * green + float32(0.114) * blue
        planes[0, i] = shade
        planes[1, i], planes[2, i] = float32(0.564) * (blue - shade), float32(0.713) * (red - shade)
    return planes.reshape((3, rows, columns))
