"""A picture as a square raster, and its pixels as indexes into a palette."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel, strict_kernel

COLORS = 16


@kernel
def raster(pixels: Array, side: int) -> Array:
    """uint8 (row, column, RGB) to uint8 (RGB, side, side), by bilinear interpolation in 1/256 steps."""
    height, width = pixels.shape[0], pixels.shape[1]
    lines = pixels.reshape(height, width * 3)
    lefts, shares = np.empty(side, np.uint32), np.empty(side, np.uint32)
    for x in range(side):
        place = _source(x, width, side)
        lefts[x], shares[x] = (place >> 8) * 3, place & 255
    out = np.empty((3, side, side), np.uint8)
    line = np.zeros(width * 3 + 3, np.uint16)
    following = line[3:]
    for y in range(side):
        place = _source(y, height, side)
        above, below, share = lines[place >> 8], lines[min((place >> 8) + 1, height - 1)], place & 255
        for i in range(width * 3):
            line[i] = above[i] * (256 - share) + below[i] * share
        for x in range(side):
            right = np.int64(shares[x])
            for channel in range(3):
                at = np.uint32(lefts[x] + channel)
                out[channel, y, x] = (line[at] * (256 - right) + following[at] * right + 32768) >> 16
    return out


@kernel
def _source(index: int, length: int, side: int) -> int:
    """Where the centre of an output pixel falls among the input's, in 1/256 of a pixel."""
    return min(max((2 * index + 1) * length * 128 // side - 128, 0), (length - 1) * 256)


@strict_kernel
def nearest(colors: Array, palette: Array) -> Array:
    """The int32 index of the palette colour nearest to each of float32 (RGB, n); the first on a tie."""
    count = colors.shape[1]
    labels = np.zeros(count, np.int32)
    least = np.empty(512, np.float32)
    for start in range(0, count, len(least)):
        end = min(start + len(least), count)
        reds, greens, blues = colors[0, start:end], colors[1, start:end], colors[2, start:end]
        chosen = labels[start:end]
        for i in range(end - start):
            least[i] = np.inf
        for color in range(len(palette)):
            red, green, blue = palette[color, 0], palette[color, 1], palette[color, 2]
            for i in range(end - start):
                r, g, b = reds[i] - red, greens[i] - green, blues[i] - blue
                gap, before = r * r + g * g + b * b, least[i]
                # Arithmetic in place of a branch, which would compile to slow masked stores.
                chosen[i] = max(chosen[i], np.int32(np.int32(gap < before) * color))
                least[i] = min(gap, before)
    return labels
