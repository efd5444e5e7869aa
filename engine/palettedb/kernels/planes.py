"""Operations on planes: float32 arrays of (row, column).

Coordinates are continuous, x to the right and y down, so pixel (0, 0) has its centre at (0.5, 0.5).
Indices in hot loops are unsigned, because numba's test for negative ones prevents vectorising.
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, inlined_kernel, kernel
from palettedb.kernels.lanes import WIDTH, flanks, floor, larger, load, neighbours, smaller, spread, store

MIP_LEVELS = 4
_SHORT = 1 - 2e-7  # so that no float32 rounds up to a long plane's last pixel
_COUNTING = np.arange(WIDTH, dtype=float32)
_SMOOTH_ENOUGH, _WIDEST_STEP = 1.1, 4.0  # pixels between samples; `blur` serves no more
_BAND = 40  # rows that are blurred down and then across, while they are in the cache


@kernel
def luminance(pixels: Array) -> Array:
    """The plane of Rec. 601 luma, from 0 to 255, of uint8 (row, column, RGB)."""
    out = np.empty(pixels.shape[:2], float32)
    source, target = pixels.reshape(-1), out.reshape(-1)
    for i in range(uint64(len(target))):
        at = uint64(3) * i
        red, green, blue = source[at], source[at + uint64(1)], source[at + uint64(2)]
        target[i] = float32(0.299) * red + float32(0.587) * green + float32(0.114) * blue
    return out


@kernel
def as_floats(plane: Array) -> Array:
    """A uint8 plane as float32."""
    out = np.empty(plane.shape, float32)
    source, target = plane.reshape(-1), out.reshape(-1)
    for i in range(uint64(len(target))):
        target[i] = source[i]
    return out


@kernel
def count_below(plane: Array, shade: float) -> int:
    """How many of a plane's pixels are darker than a shade."""
    count = 0
    for value in plane.reshape(-1):
        count += value < float32(shade)
    return count


@kernel
def blur(plane: Array, sigma: float) -> Array:
    """A plane under a nine-tap Gaussian, for sigma up to 2, with the edges repeated."""
    height, width = plane.shape
    ratio = math.exp(-0.5 / (sigma * sigma))
    whole = 1 + 2 * (ratio + ratio**4 + ratio**9 + ratio**16)
    w0, w1, w2 = float32(1 / whole), float32(ratio / whole), float32(ratio**4 / whole)
    w3, w4 = float32(ratio**9 / whole), float32(ratio**16 / whole)
    stride, last = (width // WIDTH + 2) * WIDTH, height - 1
    out, band = np.empty((height, width), float32), np.empty(_BAND * stride, float32)
    for top in range(0, height, _BAND):
        rows = min(_BAND, height - top)
        for x in range(0, width, WIDTH):
            a = b = c = d = e = f = g = h = spread(0)
            for y in range(-8, rows):
                i = load(plane, min(max(top + y + 4, 0), last) * width + x, width - x)
                if y >= 0:
                    total = w0 * e + w1 * (d + f) + w2 * (c + g) + w3 * (b + h) + w4 * (a + i)
                    store(band, y * stride + x, WIDTH, total)
                a, b, c, d, e, f, g, h = b, c, d, e, f, g, h, i
        for y in range(rows):
            store(band, y * stride + width, WIDTH, spread(band[uint64(y * stride + width - 1)]))
        for y in range(rows):
            before, middle = spread(band[uint64(y * stride)]), load(band, y * stride, WIDTH)
            for x in range(0, width, WIDTH):
                after = load(band, y * stride + x + WIDTH, WIDTH)
                one, two, three, four = flanks(before, middle, after)
                total = w0 * middle + w1 * one + w2 * two + w3 * three + w4 * four
                store(out, (top + y) * width + x, width - x, total)
                before, middle = middle, after
    return out


@kernel
def halve(plane: Array) -> Array:
    """The means of a plane's 2 x 2 blocks. An odd last row or column is kept."""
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


@inlined_kernel
def interpolate(plane: Array, xs: Array, ys: Array, zoom: float, out: Array) -> None:
    """Bilinear samples at the points times `zoom`, clamped to a plane of two columns or more."""
    height, width = plane.shape
    last_x, last_y = float32(max(width * _SHORT - 1.001, 0)), float32(max(height * _SHORT - 1.001, 0))
    for i in range(0, out.size, WIDTH):
        n = out.size - i
        x = smaller(larger(load(xs, i, n) * zoom - 0.5, 0), last_x)
        y = smaller(larger(load(ys, i, n) * zoom - 0.5, 0), last_y)
        corner, across = floor(y) * width + floor(x), x - floor(x)
        upper_left, upper_right = neighbours(plane, corner)
        lower_left, lower_right = neighbours(plane, corner + width * (height > 1))
        upper = upper_left + across * (upper_right - upper_left)
        lower = lower_left + across * (lower_right - lower_left)
        store(out, i, n, upper + (y - floor(y)) * (lower - upper))


@kernel
def project(transform: Array, rows: int, columns: int) -> tuple[Array, Array]:
    """Where a 3 x 3 transform takes the centres of a grid's cells, as flat x and y."""
    xs, ys = np.empty(rows * columns, float32), np.empty(rows * columns, float32)
    dx, dy, dw = float32(transform[0, 0]), float32(transform[1, 0]), float32(transform[2, 0])
    for row in range(rows):
        x0 = float32(0.5 * transform[0, 0] + (row + 0.5) * transform[0, 1] + transform[0, 2])
        y0 = float32(0.5 * transform[1, 0] + (row + 0.5) * transform[1, 1] + transform[1, 2])
        w0 = float32(0.5 * transform[2, 0] + (row + 0.5) * transform[2, 1] + transform[2, 2])
        for column in range(0, columns, WIDTH):
            steps, at = load(_COUNTING, 0, WIDTH) + column, row * columns + column
            scale = 1 / (w0 + steps * dw)
            store(xs, at, columns - column, (x0 + steps * dx) * scale)
            store(ys, at, columns - column, (y0 + steps * dy) * scale)
    return xs, ys


@kernel
def resample(plane: Array, transform: Array, rows: int, columns: int) -> Array:
    """The plane seen through a transform from grid to plane coordinates, with no smoothing."""
    xs, ys = project(transform, rows, columns)
    return sample(plane, 1.0, xs, ys, rows, columns)


@kernel
def _level(spacing: float, most: float) -> int:
    """The first mip level in which samples `spacing` apart are no more than `most` pixels apart."""
    level = 0
    while level < MIP_LEVELS - 1 and spacing > most * (1 << level):
        level += 1
    return level


@kernel
def softened(mips: Mips, spacing: float) -> tuple[Array, float]:
    """The plane to take samples `spacing` pixels apart from, blurred by half that, and its zoom.

    Two pictures at different scales then come out equally soft, and lines of print make no moire.
    """
    level = _level(spacing, _WIDEST_STEP)
    step, plane = min(spacing / (1 << level), _WIDEST_STEP), mips[level]
    if step > _SMOOTH_ENOUGH:
        plane = blur(plane, 0.5 * math.sqrt(step * step - 1))  # interpolating does the rest
    return plane, 1.0 / (1 << level)


@kernel
def sample(plane: Array, zoom: float, xs: Array, ys: Array, rows: int, columns: int) -> Array:
    """What `interpolate` gives, as a plane, and of any plane."""
    if plane.shape[1] == 1:  # every pixel needs one to its right
        column, plane = plane, np.empty((len(plane), 2), float32)
        for row in range(len(plane)):
            plane[row, 0] = plane[row, 1] = column[row, 0]
    out = np.empty((rows, columns), float32)
    interpolate(plane, xs, ys, zoom, out)
    return out


@kernel
def sample_smoothly(mips: Mips, xs: Array, ys: Array, spacing: float, rows: int, columns: int) -> Array:
    """Samples `spacing` pixels apart, from the plane that is `softened` for them."""
    plane, zoom = softened(mips, spacing)
    return sample(plane, zoom, xs, ys, rows, columns)


@kernel
def sample_mips(mips: Mips, xs: Array, ys: Array, spacing: float, rows: int, columns: int) -> Array:
    """As `sample_smoothly`, but unblurred, from a level about as fine as they are. Stored rows rest on it."""
    level = _level(spacing, 1.5)
    return sample(mips[level], 1.0 / (1 << level), xs, ys, rows, columns)
