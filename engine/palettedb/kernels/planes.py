"""Operations on planes: float32 arrays of (row, column).

Coordinates are continuous, x to the right and y down, so pixel (0, 0) has its centre at (0.5, 0.5).
Indices in hot loops are unsigned, because numba's test for negative ones prevents vectorising.
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, kernel

MIP_LEVELS = 4


@kernel
def luminance(pixels: Array) -> Array:
    """Rec. 601 luma, 0 to 255: what a conversion to greyscale keeps."""
    out = np.empty(pixels.shape[:2], float32)
    source, target = pixels.reshape(-1), out.reshape(-1)
    for i in range(uint64(len(target))):
        at = uint64(3) * i
        red, green, blue = source[at], source[at + uint64(1)], source[at + uint64(2)]
        target[i] = float32(0.299) * red + float32(0.587) * green + float32(0.114) * blue
    return out


@kernel
def blur(plane: Array, sigma: float) -> Array:
    """A nine-tap Gaussian, for sigma up to 2, with the edges repeated."""
    height, width = plane.shape
    ratio = math.exp(-0.5 / (sigma * sigma))
    total = 1 + 2 * (ratio + ratio**4 + ratio**9 + ratio**16)
    w0, w1, w2 = float32(1 / total), float32(ratio / total), float32(ratio**4 / total)
    w3, w4 = float32(ratio**9 / total), float32(ratio**16 / total)
    out, line = np.empty((height, width), float32), np.empty(width + 8, float32)
    last = height - 1
    for y in range(height):
        a4, a3 = uint64(max(y - 4, 0)), uint64(max(y - 3, 0))
        a2, a1 = uint64(max(y - 2, 0)), uint64(max(y - 1, 0))
        b1, b2 = uint64(min(y + 1, last)), uint64(min(y + 2, last))
        b3, b4 = uint64(min(y + 3, last)), uint64(min(y + 4, last))
        for x in range(uint64(width)):
            line[x + uint64(4)] = (
                w0 * plane[y, x]
                + w1 * (plane[a1, x] + plane[b1, x])
                + w2 * (plane[a2, x] + plane[b2, x])
                + w3 * (plane[a3, x] + plane[b3, x])
                + w4 * (plane[a4, x] + plane[b4, x])
            )
        for i in range(4):
            line[i], line[width + 4 + i] = line[4], line[width + 3]
        for x in range(uint64(width)):
            out[y, x] = (
                w0 * line[x + uint64(4)]
                + w1 * (line[x + uint64(3)] + line[x + uint64(5)])
                + w2 * (line[x + uint64(2)] + line[x + uint64(6)])
                + w3 * (line[x + uint64(1)] + line[x + uint64(7)])
                + w4 * (line[x] + line[x + uint64(8)])
            )
    return out


@kernel
def halve(plane: Array) -> Array:
    """The means of 2 x 2 blocks. An odd last row or column is kept."""
    height, width = plane.shape
    out = np.empty(((height + 1) // 2, (width + 1) // 2), float32)
    for y in range(out.shape[0]):
        top, bottom = uint64(2 * y), uint64(min(2 * y + 1, height - 1))
        for x in range(uint64(width // 2)):
            left, right = x + x, x + x + uint64(1)
            out[y, x] = float32(0.25) * (
                plane[top, left] + plane[top, right] + plane[bottom, left] + plane[bottom, right]
            )
        if width % 2:
            out[y, width // 2] = float32(0.5) * (plane[top, width - 1] + plane[bottom, width - 1])
    return out


Mips = tuple[Array, Array, Array, Array]


@kernel
def mips_of(plane: Array) -> Mips:
    """The plane at 1, 1/2, 1/4 and 1/8 of its size."""
    half = halve(plane)
    quarter = halve(half)
    return plane, half, quarter, halve(quarter)


@kernel
def interpolate(plane: Array, xs: Array, ys: Array, zoom: float, out: Array) -> None:
    """Bilinear samples at the points times `zoom`, clamped to the plane. The arrays are flat."""
    height, width = plane.shape
    source = plane.reshape(-1)
    right_step, down_step = np.uint32(width > 1), np.uint32(width * (height > 1))
    last_x, last_y = float32(max(width - 1.001, 0)), float32(max(height - 1.001, 0))
    corners, across = np.empty(len(out), np.uint32), np.empty(len(out), float32)
    for i in range(len(out)):
        x, y = xs[i] * float32(zoom) - float32(0.5), ys[i] * float32(zoom) - float32(0.5)
        x, y = x if x > float32(0) else float32(0), y if y > float32(0) else float32(0)  # NaN too
        x, y = x if x < last_x else last_x, y if y < last_y else last_y
        left, top = np.floor(x), np.floor(y)
        corners[i], across[i], out[i] = np.int32(top * float32(width) + left), x - left, y - top
    for i in range(len(out)):
        at, below = corners[i], corners[i] + down_step
        upper = source[at] + across[i] * (source[at + right_step] - source[at])
        lower = source[below] + across[i] * (source[below + right_step] - source[below])
        out[i] = upper + out[i] * (lower - upper)


@kernel
def project(transform: Array, rows: int, columns: int) -> tuple[Array, Array]:
    """Where a 3 x 3 transform takes the centres of a grid's cells, as flat x and y."""
    xs, ys = np.empty((rows, columns), float32), np.empty((rows, columns), float32)
    dx, dy, dw = float32(transform[0, 0]), float32(transform[1, 0]), float32(transform[2, 0])
    for row in range(rows):
        x0 = float32(0.5 * transform[0, 0] + (row + 0.5) * transform[0, 1] + transform[0, 2])
        y0 = float32(0.5 * transform[1, 0] + (row + 0.5) * transform[1, 1] + transform[1, 2])
        w0 = float32(0.5 * transform[2, 0] + (row + 0.5) * transform[2, 1] + transform[2, 2])
        for column in range(columns):
            step = float32(np.int32(column))
            scale = float32(1) / (w0 + step * dw)
            xs[row, column], ys[row, column] = (x0 + step * dx) * scale, (y0 + step * dy) * scale
    return xs.reshape(-1), ys.reshape(-1)


@kernel
def resample(plane: Array, transform: Array, rows: int, columns: int) -> Array:
    """The plane seen through a transform from grid to plane coordinates, with no smoothing."""
    xs, ys = project(transform, rows, columns)
    out = np.empty((rows, columns), float32)
    interpolate(plane, xs, ys, 1.0, out.reshape(-1))
    return out


@kernel
def sample_mips(mips: Mips, xs: Array, ys: Array, spacing: float, rows: int, columns: int) -> Array:
    """Samples `spacing` pixels apart, from the level that is about as fine as they are."""
    level = 0
    while level < MIP_LEVELS - 1 and spacing > 1.5 * (1 << level):
        level += 1
    out = np.empty((rows, columns), float32)
    interpolate(mips[level], xs, ys, 1.0 / (1 << level), out.reshape(-1))
    return out
