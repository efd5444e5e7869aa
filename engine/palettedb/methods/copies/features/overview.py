"""What is described of a whole plane: its content's box, its layouts and its map."""

import math

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform
from palettedb.kernels.planes import Mips, mips_of
from palettedb.methods.copies.features.columns import (
    HEIGHT,
    MAP_CELLS,
    MAP_COLUMNS,
    MAP_ROWS,
    OUTLINE_BYTES,
    WIDTH,
)
from palettedb.methods.copies.features.crops import likely_crops, oriented
from palettedb.methods.copies.features.layout import layout_code, shrunk
from palettedb.methods.copies.features.margins import trimmed_boxes

_LONGEST_MAP, _SHORTEST_MAP = 128, 8  # rows
_FAINTEST_MAP = 16  # a smaller range of shades is not stretched


@kernel
def whole_layout(plane: Array) -> Array:
    """The layout code of a whole plane. Unlike that of its content, no speck in a margin can upset it."""
    return layout_code(mips_of(plane), box_transform(0.0, 0.0, float(plane.shape[1]), float(plane.shape[0])))


@kernel
def content_layout(plane: Array) -> Array:
    """The layout code of what lies inside a plane's margins."""
    box = trimmed_boxes(plane)[-1]
    return layout_code(mips_of(plane), box_transform(box[0], box[1], box[2], box[3]))


@kernel
def stored_overview(plane: Array) -> tuple[Array, Array, Array]:
    """A plane's uint8 outline (but for its count of keypoints), its uint8 map, and its content's layout."""
    mips, boxes, outline = mips_of(plane), trimmed_boxes(plane), np.zeros(OUTLINE_BYTES, np.uint8)
    left, top, right, bottom = boxes[-1, 0], boxes[-1, 1], boxes[-1, 2], boxes[-1, 3]
    rows = min(
        _LONGEST_MAP, max(_SHORTEST_MAP, round(math.sqrt(MAP_CELLS * (bottom - top) / (right - left))))
    )
    for side in range(4):
        outline[side] = boxes[-1, side]
    outline[HEIGHT], outline[WIDTH] = plane.shape
    outline[MAP_ROWS], outline[MAP_COLUMNS] = rows, MAP_CELLS // rows
    crop, cells = box_transform(left, top, right, bottom), np.zeros(MAP_CELLS, np.uint8)
    shades = shrunk(mips, crop, rows, MAP_CELLS // rows).reshape(-1)
    low = high = shades[0]
    for shade in shades:
        low, high = min(low, shade), max(high, shade)
    for i in range(len(shades)):
        cells[i] = (shades[i] - low) * float32(255 / max(high - low, _FAINTEST_MAP)) + float32(0.5)
    return outline, cells, layout_code(mips, crop)


@kernel
def query_overview(plane: Array) -> tuple[Mips, Array, Array, Array]:
    """A plane's mips, boxes, crops and layout codes, as the first fields of a DescribedQuery."""
    mips, boxes = mips_of(plane), trimmed_boxes(plane)
    crops, layouts = oriented(mips, likely_crops(plane, boxes))
    return mips, boxes, crops, layouts
