"""Finds the tiles of a large plane that hold fine print, and codes each in a few shades.

This is block truncation coding (Delp and Mitchell, 1979) with more than two levels. Unlike a JPEG's, its
error is bounded at every pixel, so a difference that stands out is not an artefact.
"""

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.lanes import load, spread, store

TILE = 16  # pixels along a side, and a row of them fills the lanes
_MOST_STEPS = 7  # from a tile's darkest pixel to its lightest
_LEAST_STEP = 14  # in shades; finer ones would spend their bytes on noise
_FLAT = 28  # a smaller range of shades is bare ground, or its noise
_STRONG = 200  # a range in which print shows even against a busy picture
_NEAR_AN_END = 8  # a pixel within this part of the range from either end is ground or ink
_LEAST_GROUND = 0.48  # of a tile's pixels
_LEAST_OF_EACH = 0.07  # ink and ground, where neither has most of the tile
_PAGE_SHARE, _PAPER = 0.75, 16  # on a page, so many tiles have an end within so many shades of the paper's
_PALE = 128  # a texture no darker than this may be faint print
_MOSTLY_PAPER = 0.6  # grey print passes for texture, but its mean lies this far up its range
_FLAT_ON_A_PAGE = 20  # print there may be faint
_AMID_PRINT = 3  # a tile with so many neighbours of print is print too, however dense
_STROKES = 3.2  # times the change that one edge across a tile makes; a thumbnail shows a lone edge well
_TEXTURE, _BARE, _EDGE, _PRINT = range(4)


@borrowing_kernel
def _variation(plane: Array, top: int, bottom: int, left: int, right: int) -> int:
    total = 0
    for y in range(uint64(top), uint64(bottom - 1)):
        for x in range(uint64(left), uint64(right - 1)):
            here = np.int32(plane[y, x])
            total += abs(here - plane[y, x + uint64(1)]) + abs(here - plane[y + uint64(1), x])
    return total


@kernel
def _kinds(plane: Array, ends: Array) -> Array:
    """Fills `ends` with each tile's least and greatest shade. A last row or column may be narrower."""
    height, width = plane.shape
    rows, columns, _ = ends.shape
    kinds = np.empty((rows, columns), np.uint8)
    lows, highs = np.empty(width, np.uint8), np.empty(width, np.uint8)
    dark, light = np.empty(width, np.uint8), np.empty(width, np.uint8)
    for row in range(rows):
        top, bottom = row * TILE, min(row * TILE + TILE, height)
        for x in range(uint64(width)):
            lows[x], highs[x], dark[x], light[x] = 255, 0, 0, 0
        for y in range(uint64(top), uint64(bottom)):
            for x in range(uint64(width)):
                lows[x], highs[x] = min(lows[x], plane[y, x]), max(highs[x], plane[y, x])
        for column in range(columns):
            low, high, left = 255, 0, column * TILE
            for x in range(left, min(left + TILE, width)):
                low, high = min(low, lows[x]), max(high, highs[x])
            ends[row, column, 0], ends[row, column, 1] = low, high
            margin = (high - low) // _NEAR_AN_END
            for x in range(left, min(left + TILE, width)):
                lows[x], highs[x] = low + margin, high - margin
        for y in range(uint64(top), uint64(bottom)):
            for x in range(uint64(width)):
                dark[x] += plane[y, x] <= lows[x]
                light[x] += plane[y, x] >= highs[x]
        for column in range(columns):
            left, right, darks, lights = column * TILE, min(column * TILE + TILE, width), 0, 0
            for x in range(left, right):
                darks, lights = darks + dark[x], lights + light[x]
            area, span = (bottom - top) * (right - left), ends[row, column, 1] - ends[row, column, 0]
            is_print = max(darks, lights) > _LEAST_GROUND * area or (
                span > _STRONG and min(darks, lights) > _LEAST_OF_EACH * area
            )
            kinds[row, column] = _BARE if span < _FLAT else _EDGE if is_print else _TEXTURE
            if (
                kinds[row, column] == _EDGE
                and _variation(plane, top, bottom, left, right) > _STROKES * TILE * span
            ):
                kinds[row, column] = _PRINT
    return kinds


@borrowing_kernel
def _rough_mean(plane: Array, top: int, left: int) -> float:
    total = count = 0
    for y in range(top, min(top + TILE, plane.shape[0]), 3):
        for x in range(left, min(left + TILE, plane.shape[1]), 3):
            total, count = total + plane[uint64(y), uint64(x)], count + 1
    return total / count


@kernel
def _is_page(plane: Array, ends: Array, kinds: Array) -> bool:
    """Whether most tiles show one paper, as their lightest shade or as their darkest."""
    rows, columns, _ = ends.shape
    for end in range(2):
        counts = np.zeros(256, np.int64)
        for row in range(rows):
            for column in range(columns):
                low, high = np.int64(ends[row, column, 0]), np.int64(ends[row, column, 1])
                shows_paper = kinds[row, column] != _TEXTURE
                if end == 1 and not shows_paper:
                    mean = _rough_mean(plane, row * TILE, column * TILE)
                    shows_paper = low > _PALE or mean > low + _MOSTLY_PAPER * (high - low)
                counts[ends[row, column, end]] += shows_paper
        near = 0
        for shade in range(len(counts)):
            near += counts[shade] - (counts[shade - 2 * _PAPER] if shade >= 2 * _PAPER else 0)
            if near > _PAGE_SHARE * rows * columns:
                return True
    return False


@kernel
def _steps(span: np.int64) -> int:
    return max(1, min(_MOST_STEPS, int(span) // _LEAST_STEP))


@kernel
def code_tiles(plane: Array) -> tuple[Array, Array, Array]:
    """Which tiles are kept, and of each of those its two end shades and its pixels' levels, two a byte.

    Print is kept, and the bare ground beside it, where another picture might have a mark.
    """
    height, width = plane.shape
    rows, columns = (height + TILE - 1) // TILE, (width + TILE - 1) // TILE
    all_ends = np.empty((rows, columns, 2), np.uint8)
    kinds, kept = _kinds(plane, all_ends), np.zeros((rows, columns), np.bool_)
    if _is_page(plane, all_ends, kinds):
        for row in range(rows):
            for column in range(columns):
                span = all_ends[row, column, 1] - all_ends[row, column, 0]
                kinds[row, column] = _BARE if span < _FLAT_ON_A_PAGE else _PRINT
    ends, count = np.empty((rows * columns, 2), np.uint8), 0
    levels = np.zeros((rows * columns, TILE * TILE // 2), np.uint8)
    for row in range(rows):
        for column in range(columns):
            near = 0
            for y in range(max(row - 1, 0), min(row + 2, rows)):
                for x in range(max(column - 1, 0), min(column + 2, columns)):
                    near += kinds[y, x] == _PRINT
            kept[row, column] = near >= (_AMID_PRINT if kinds[row, column] == _TEXTURE else 1)
            if not kept[row, column]:
                continue
            low, high = np.int64(all_ends[row, column, 0]), np.int64(all_ends[row, column, 1])
            is_print, total = kinds[row, column] != _BARE, 0
            scale = float32(_steps(high - low) / (high - low) if is_print else 0)
            down, across = min(TILE, height - row * TILE), min(TILE, width - column * TILE)
            for y in range(down):
                for x in range(across):
                    shade = plane[uint64(row * TILE + y), uint64(column * TILE + x)]
                    # Levels count from the light end, so that paper is zeros.
                    level = np.uint8(float32(high - shade) * scale + float32(0.5))
                    levels[count, uint64(x + y // 2 * TILE)] |= level << (y % 2 * 4)
                    total += shade
            mean = round(total / (down * across))
            ends[count, 0], ends[count, 1] = (low, high) if is_print else (mean, mean)
            count += 1
    return kept, ends[:count], levels[:count]


@kernel
def bold_contrast(ends: Array) -> float:
    """The 90th percentile of the tiles' ranges of shades."""
    counts, rank = np.zeros(256, np.int64), 0.9 * (len(ends) - 1)
    for tile in range(len(ends)):
        counts[ends[tile, 1] - ends[tile, 0]] += 1
    seen, contrast = 0, 0.0
    for count in counts:
        seen += int(count)
        contrast += min(max(rank + 1 - seen, 0.0), 1.0)
    return contrast


@kernel
def box_of_overlap(
    kept: Array, shape: tuple[int, int], other: Array, other_shape: tuple[int, int], margin: int
) -> tuple[int, int, int, int]:
    """The left, top, right and bottom around a plane's tiles that meet another's, which is of any size."""
    height, width = shape
    down, across = other_shape[0] / height, other_shape[1] / width
    left, top, right, bottom = width, height, 0, 0
    for row in range(kept.shape[0]):
        for column in range(kept.shape[1]):
            meets = False
            for y in range(int(row * down), min(int((row + 1) * down) + 1, other.shape[0])):
                for x in range(int(column * across), min(int((column + 1) * across) + 1, other.shape[1])):
                    meets |= other[y, x]
            if meets and kept[row, column]:
                left, right = min(left, column * TILE - margin), max(right, (column + 1) * TILE + margin)
                top, bottom = min(top, row * TILE - margin), max(bottom, (row + 1) * TILE + margin)
    return max(left, 0), max(top, 0), min(right, width), min(bottom, height)


@kernel
def paint_tiles(plane: Array, kept: Array, ends: Array, levels: Array) -> Array:
    """Draws coded tiles over a float32 plane. Gives a plane that is 1 where they lie."""
    height, width = plane.shape
    known, line, count = np.zeros(plane.shape, float32), np.empty(TILE, float32), 0
    for row in range(kept.shape[0]):
        for column in range(kept.shape[1]):
            if not kept[row, column]:
                continue
            low, high = np.int64(ends[count, 0]), np.int64(ends[count, 1])
            step = float32((high - low) / _steps(high - low))
            for y in range(min(TILE, height - row * TILE)):
                for x in range(TILE):
                    line[x] = levels[count, uint64(x + y // 2 * TILE)] >> (y % 2 * 4) & 15
                at, left = (row * TILE + y) * width + column * TILE, width - column * TILE
                store(plane, at, left, high - step * load(line, 0, TILE))
                store(known, at, left, spread(1))
            count += 1
    return known
