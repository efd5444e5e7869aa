"""From pixels to the levels that a JPEG holds of each block's waves, and back.

The arithmetic is libjpeg's, to the last bit: its colour conversion, and its integer form of the transform
of Loeffler, Ligtenberg and Moschytz (1989). Blocks lie side by side, one to a lane, so nothing is transposed.
"""

from typing import Any

import numpy as np
from numpy import float32, int16, int32, uint8, uint32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, inlined_kernel, kernel
from palettedb.kernels.intrinsics import prefer_wide_vectors

BLOCKS = 64  # at a time
_PLANE = 64 * BLOCKS
_BITS, _SPARE_BITS = 13, 2  # of the cosines, and those kept between the two passes
_OUTWARDS = 1 + 2**-18  # rounds a half away from 0, and nothing less than a half

Whole = np.integer[Any] | int
Eight = tuple[int32, int32, int32, int32, int32, int32, int32, int32]


@inlined_kernel
def _rounded(value: Whole, bits: int) -> int32:
    return int32(int32(int32(value) + (1 << bits >> 1)) >> bits)


@inlined_kernel
def _even_part(a: int32, b: int32) -> tuple[int32, int32]:
    both = int32((a + b) * 4433)
    return int32(both + a * 6270), int32(both - b * 15137)


@inlined_kernel
def _odd_part(a: int32, b: int32, c: int32, d: int32) -> tuple[int32, int32, int32, int32]:
    """Its matrix is symmetric, so it serves both ways."""
    ac, bd = int32(a + c), int32(b + d)
    every, ad, bc = int32((ac + bd) * 9633), int32((a + d) * -7373), int32((b + c) * -20995)
    ac, bd = int32(every - ac * 3196), int32(every - bd * 16069)
    return (
        int32(a * 12299 + ad + ac),
        int32(b * 25172 + bc + bd),
        int32(c * 16819 + bc + ac),
        int32(d * 2446 + ad + bd),
    )


@inlined_kernel
def _forward(samples: Eight, bits: int) -> Eight:
    a, b, c, d, e, f, g, h = samples
    ah, bg, cf, de = int32(a + h), int32(b + g), int32(c + f), int32(d + e)
    outer, inner = int32(ah + de), int32(bg + cf)
    two, six = _even_part(int32(ah - de), int32(bg - cf))
    one, three, five, seven = _odd_part(int32(a - h), int32(b - g), int32(c - f), int32(d - e))
    return (
        _rounded(outer + inner << _BITS, bits),
        _rounded(one, bits),
        _rounded(two, bits),
        _rounded(three, bits),
        _rounded(outer - inner << _BITS, bits),
        _rounded(five, bits),
        _rounded(six, bits),
        _rounded(seven, bits),
    )


@inlined_kernel
def _inverse(waves: Eight, bits: int) -> Eight:
    outer, inner = int32(waves[0] + waves[4] << _BITS), int32(waves[0] - waves[4] << _BITS)
    first, second = _even_part(waves[2], waves[6])
    e, f, g, h = int32(outer + first), int32(inner + second), int32(inner - second), int32(outer - first)
    a, b, c, d = _odd_part(waves[1], waves[3], waves[5], waves[7])
    return (
        _rounded(e + a, bits),
        _rounded(f + b, bits),
        _rounded(g + c, bits),
        _rounded(h + d, bits),
        _rounded(h - d, bits),
        _rounded(g - c, bits),
        _rounded(f - b, bits),
        _rounded(e - a, bits),
    )


@inlined_kernel
def _line(work: Array, at: int, step: int) -> Eight:
    a, b, c, d = uint64(at), uint64(at + step), uint64(at + 2 * step), uint64(at + 3 * step)
    half = uint64(4 * step)
    return work[a], work[b], work[c], work[d], work[a + half], work[b + half], work[c + half], work[d + half]


@inlined_kernel
def _set_line(work: Array, at: int, step: int, line: Eight) -> None:
    a, b, c, d = uint64(at), uint64(at + step), uint64(at + 2 * step), uint64(at + 3 * step)
    half = uint64(4 * step)
    work[a], work[b], work[c], work[d], work[a + half], work[b + half], work[c + half], work[d + half] = line


@borrowing_kernel
def _to_ycbcr(work: Array) -> None:
    """From pixels in the first plane, to three planes about 0."""
    prefer_wide_vectors()
    for i in range(_PLANE):
        red, green, blue = uint8(work[i]), uint8(work[i] >> 8), uint8(work[i] >> 16)
        work[i] = _rounded(19595 * red + 38470 * green + 7471 * blue, 16) - 128
        work[i + _PLANE] = _rounded(32768 * blue - 11059 * red - 21709 * green - 1, 16)
        work[i + 2 * _PLANE] = _rounded(32768 * red - 27439 * green - 5329 * blue - 1, 16)


@inlined_kernel
def _clipped(value: Whole) -> int32:
    return min(max(int32(value), int32(-128)), int32(127))


@inlined_kernel
def _byte(value: Whole) -> uint32:
    return uint32(_clipped(value) + 128)


@borrowing_kernel
def _to_pixels(work: Array) -> None:
    prefer_wide_vectors()
    for i in range(_PLANE):
        shade, blue, red = _clipped(work[i]), _clipped(work[i + _PLANE]), _clipped(work[i + 2 * _PLANE])
        green = _rounded(int32(-22554 * blue) - int32(46802 * red), 16)
        red, blue = _rounded(int32(91881 * red), 16), _rounded(int32(116130 * blue), 16)
        work[i] = _byte(shade + red) | _byte(shade + green) << 8 | _byte(shade + blue) << 16


@borrowing_kernel
def _quantize(work: Array, steps: Array, levels: Array) -> None:
    prefer_wide_vectors()
    blocks = len(work) // len(steps)  # given a constant, LLVM would vectorise the outer loops
    for row in range(3 * 8):
        for at in range(row * 8 * BLOCKS, row * 8 * BLOCKS + blocks):
            _set_line(work, at, BLOCKS, _forward(_line(work, at, BLOCKS), _BITS - _SPARE_BITS))
    for plane in range(3):
        for at in range(plane * _PLANE, plane * _PLANE + 8 * BLOCKS):
            _set_line(work, at, 8 * BLOCKS, _forward(_line(work, at, 8 * BLOCKS), _BITS + _SPARE_BITS))
    for wave in range(len(steps)):
        scale = float32(_OUTWARDS / (8 * steps[wave]))  # the waves are 8 times too large
        for at in range(uint64(wave * BLOCKS), uint64(wave * BLOCKS + blocks)):
            levels[at] = int32(np.rint(float32(work[at]) * scale))


@borrowing_kernel
def _restore(levels: Array, steps: Array, work: Array) -> None:
    prefer_wide_vectors()
    blocks = len(work) // len(steps)
    for wave in range(len(steps)):
        step = steps[wave]
        for at in range(uint64(wave * BLOCKS), uint64(wave * BLOCKS + blocks)):
            work[at] = levels[at] * step
    for plane in range(3):
        for at in range(plane * _PLANE, plane * _PLANE + 8 * BLOCKS):
            _set_line(work, at, 8 * BLOCKS, _inverse(_line(work, at, 8 * BLOCKS), _BITS - _SPARE_BITS))
    for row in range(3 * 8):
        for at in range(row * 8 * BLOCKS, row * 8 * BLOCKS + blocks):
            _set_line(work, at, BLOCKS, _inverse(_line(work, at, BLOCKS), _BITS + _SPARE_BITS + 3))


@kernel
def levels_of(pixels: Array, steps: Array) -> Array:
    """int16 (group, channel, wave, block) from uint8 (row, column, RGB), at full chroma and 3 x 64 steps."""
    height, width, _ = pixels.shape
    across, down = (width + 7) // 8, (height + 7) // 8
    stride, source, groups = 8 * across, pixels.reshape(-1), (across * down + BLOCKS - 1) // BLOCKS
    padded, work = np.empty(64 * across * down, uint32), np.zeros(3 * _PLANE, int32)
    for y in range(8 * down):
        first, start = uint64(3 * width * min(y, height - 1)), uint64(y * stride)
        for x in range(uint64(width)):
            at = first + uint64(3) * x
            padded[start + x] = source[at] | source[at + uint64(1)] << 8 | source[at + uint64(2)] << 16
        for x in range(uint64(width), uint64(stride)):
            padded[start + x] = padded[start + uint64(width - 1)]
    levels = np.empty((groups, 3 * _PLANE), int16)
    for group in range(groups):
        for block in range(min(BLOCKS, across * down - group * BLOCKS)):
            row, column = divmod(group * BLOCKS + block, across)
            for y in range(8):
                line = _line(padded, (8 * row + y) * stride + 8 * column, 1)
                _set_line(work, block + 8 * y * BLOCKS, BLOCKS, line)
        _to_ycbcr(work)
        _quantize(work, steps, levels[group])
    return levels.reshape((groups, 3, 64, BLOCKS))


@kernel
def pixels_of(levels: Array, steps: Array, height: int, width: int) -> Array:
    """The uint8 (row, column, RGB) that a decoder makes of them."""
    across, down = (width + 7) // 8, (height + 7) // 8
    stride, padded, work = 8 * across, np.empty(64 * across * down, uint32), np.empty(3 * _PLANE, int32)
    for group in range(len(levels)):
        _restore(levels[group].reshape(-1), steps, work)
        _to_pixels(work)
        for block in range(min(BLOCKS, across * down - group * BLOCKS)):
            row, column = divmod(group * BLOCKS + block, across)
            for y in range(8):
                line = _line(work, block + 8 * y * BLOCKS, BLOCKS)
                _set_line(padded, (8 * row + y) * stride + 8 * column, 1, line)
    out = np.empty((height, width, 3), uint8)
    target = out.reshape(-1)
    for y in range(height):
        first, start = uint64(3 * width * y), uint64(y * stride)
        for x in range(uint64(width)):
            at, pixel = first + uint64(3) * x, padded[start + x]
            target[at], target[at + uint64(1)], target[at + uint64(2)] = pixel, pixel >> 8, pixel >> 16
    return out
