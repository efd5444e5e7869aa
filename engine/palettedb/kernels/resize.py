"""Resizing as Pillow does it, in a quarter of the time.

A filter vectorises when it runs down the columns, so the one along the rows works on transposed strips.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel, strict_kernel
from palettedb.kernels.intrinsics import prefer_wide_vectors
from palettedb.kernels.lanes import WIDTH, load, spread, store, transpose_block

_FRACTION_BITS = 22
_STRIP = 32  # rows


@strict_kernel
def _taps(length: int, start: float, stop: float, count: int, is_cubic: bool) -> tuple[Array, Array]:
    """For each of `count` samples of a span: its first source and their number, and their weights."""
    step = (stop - start) / count
    width = max(step, 1.0)
    reach = 2 * width if is_cubic else width
    spans, weights = np.empty((count, 2), np.int64), np.empty((count, 2 * int(reach) + 3))
    for i in range(count):
        centre, total = start + (i + 0.5) * step, 0.0
        first = max(int(centre - reach + 0.5), 0)
        spans[i, 0], spans[i, 1] = first, min(int(centre + reach + 0.5), length) - first
        for tap in range(spans[i, 1]):
            x = abs((tap + first - centre + 0.5) * (1 / width))
            cubic = (1.5 * x - 2.5) * x * x + 1 if x < 1 else min((((x - 5) * x + 8) * x - 4) * -0.5, 0.0)
            weights[i, tap] = cubic if is_cubic else max(1 - x, 0.0)
            total += weights[i, tap]
        for tap in range(spans[i, 1]):
            weights[i, tap] /= total
    return spans, weights


@borrowing_kernel
def _transpose(source: Array, top: int, rows: int, columns: int, target: Array, place: int) -> None:
    """From so many rows and columns, to the rows of the target from `place` on."""
    if min(rows, columns) < WIDTH:
        for y in range(rows):
            for x in range(columns):
                target[place + x, y] = source[top + y, x]
        return
    for down in range(0, rows, WIDTH):
        for across in range(0, columns, WIDTH):
            y, x = min(down, rows - WIDTH), min(across, columns - WIDTH)
            transpose_block(
                source, (top + y) * source.shape[1] + x, target, (place + x) * target.shape[1] + y
            )


@kernel
def _mix_bytes(source: Array, spans: Array, weights: Array, out: Array) -> None:
    prefer_wide_vectors()
    sums = np.empty(out.shape[1], int32)
    for y in range(len(out)):
        for x in range(uint64(len(sums))):
            sums[x] = 1 << _FRACTION_BITS - 1
        for tap in range(spans[y, 1]):
            weight, row = int32(0.5 + weights[y, tap] * (1 << _FRACTION_BITS)), uint64(spans[y, 0] + tap)
            for x in range(uint64(len(sums))):
                sums[x] += int32(weight * int32(source[row, x]))
        for x in range(uint64(len(sums))):
            out[y, x] = min(int32(sums[x] >> _FRACTION_BITS), int32(255))


@borrowing_kernel
def _mix_floats(source: Array, spans: Array, weights: Array, out: Array) -> None:
    width = out.shape[1]
    for y in range(len(out)):
        for x in range(0, width, 2 * WIDTH):
            left, right, beside = spread(0), spread(0), min(WIDTH, width - x - 1)
            for tap in range(spans[y, 1]):
                at = (spans[y, 0] + tap) * width + x
                left += weights[y, uint64(tap)] * load(source, at, width - x)
                right += weights[y, uint64(tap)] * load(source, at + beside, width - x - beside)
            store(out, y * width + x, width - x, left)
            store(out, y * width + x + beside, width - x - beside, right)


@kernel
def resized_pixels(source: Array, right: float, bottom: float, rows: int, columns: int) -> Array:
    """uint32 (row, column) pixels of four bytes, resized bilinearly from a source up to `right`, `bottom`."""
    height, width = source.shape
    spans, weights = _taps(width, 0.0, right, columns, False)
    count = min(_STRIP, height)
    strip, mixed = np.empty((width, count), float32), np.empty((columns, count), float32)
    narrow, out = np.empty((height, columns), float32), np.empty((rows, columns), uint32)
    for start in range(0, height, _STRIP):  # the pixels pass for floats, which are only moved
        top = min(start, height - count)
        _transpose(source.view(float32), top, count, width, strip, 0)
        _mix_bytes(strip.view(np.uint8), spans, weights, mixed.view(np.uint8))
        _transpose(mixed, 0, columns, count, narrow, top)
    spans, weights = _taps(height, 0.0, bottom, rows, False)
    _mix_bytes(narrow.view(np.uint8), spans, weights, out.view(np.uint8))
    return out


@kernel
def _with_columns(plane: Array, columns: int, is_cubic: bool, left: int, right: int) -> Array:
    """Those from `left` to `right`, of so many."""
    height, width = plane.shape
    spans, weights = _taps(width, 0.0, float(width), columns, is_cubic)
    spans, weights, columns = spans[left:right], weights[left:right], right - left
    count = min(_STRIP, height)
    strip, mixed = np.empty((width, count), float32), np.empty((columns, count), float32)
    out = np.empty((height, columns), float32)
    for start in range(0, height, _STRIP):
        top = min(start, height - count)
        _transpose(plane, top, count, width, strip, 0)
        _mix_floats(strip, spans, weights, mixed)
        _transpose(mixed, 0, columns, count, out, top)
    return out


@kernel
def resized_plane(plane: Array, rows: int, columns: int, is_cubic: bool) -> Array:
    """A plane at another size, bilinear or bicubic. One that has the size already is not copied."""
    if plane.shape[0] == rows and plane.shape[1] == columns:
        return plane
    if rows > len(plane):  # the rows are filtered while they are fewest
        plane = _with_columns(plane, columns, is_cubic, 0, columns)
    spans, weights = _taps(len(plane), 0.0, float(len(plane)), rows, is_cubic)
    out = np.empty((rows, plane.shape[1]), float32)
    _mix_floats(plane, spans, weights, out)
    return out if out.shape[1] == columns else _with_columns(out, columns, is_cubic, 0, columns)


@kernel
def part_of_shrunk(plane: Array, rows: int, columns: int, box: tuple[int, int, int, int]) -> Array:
    """The left, top, right and bottom of a bicubic `resized_plane`, without the work for the rest."""
    left, top, right, bottom = box
    if plane.shape[0] == rows and plane.shape[1] == columns:
        part = np.empty((bottom - top, right - left), float32)
        for y in range(bottom - top):
            for x in range(0, right - left, WIDTH):
                shades = load(plane, (top + y) * columns + left + x, right - left - x)
                store(part, y * (right - left) + x, right - left - x, shades)
        return part
    spans, weights = _taps(len(plane), 0.0, float(len(plane)), rows, True)
    band = np.empty((bottom - top, plane.shape[1]), float32)
    _mix_floats(plane, spans[top:bottom], weights[top:bottom], band)
    return _with_columns(band, columns, True, left, right)


@kernel
def rgb_of(pixels: Array) -> Array:
    """uint8 (row, column, RGB), from pixels of four bytes each."""
    out = np.empty((pixels.shape[0], pixels.shape[1], 3), np.uint8)
    source, target = pixels.reshape(-1), out.reshape(-1)
    for i in range(uint64(len(source))):
        at = uint64(3) * i
        target[at], target[at + uint64(1)], target[at + uint64(2)] = (
            source[i],
            source[i] >> 8,
            source[i] >> 16,
        )
    return out


@kernel
def grey_of(pixels: Array) -> Array:
    """uint8 (row, column), from pixels of four bytes each, as Pillow converts to mode L."""
    out = np.empty(pixels.shape, np.uint8)
    source, target = pixels.reshape(-1), out.reshape(-1)
    for i in range(uint64(len(source))):
        red, green, blue = source[i] & 255, source[i] >> 8 & 255, source[i] >> 16 & 255
        target[i] = uint32(19595 * red + 38470 * green + 7471 * blue + 0x8000) >> 16
    return out
