"""The parts of a query that may be a whole stored picture, each in its eight orientations."""

import math

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform, compose, overwrite
from palettedb.kernels.planes import Mips, resample
from palettedb.methods.copies.features.layout import FREQUENCIES, layout_code
from palettedb.methods.copies.features.margins import (
    BLEND,
    SMALLEST_PICTURE,
    canvas_outline,
    smallest_rectangle,
    trimmed_boxes,
)

_TURNED = 0.95  # a rectangle under this share of the upright box's area is a turned picture


def _orientations() -> tuple[Array, Array, Array]:
    """For the square's 8 symmetries: the transform, and how it reorders and negates the frequencies."""
    down, across = np.indices((FREQUENCIES, FREQUENCIES))
    transforms, orders, signs = [], [], []
    for swap, flip_x, flip_y in np.ndindex(2, 2, 2):
        flip = np.array([[1.0 - 2 * flip_x, 0, flip_x], [0, 1 - 2 * flip_y, flip_y], [0, 0, 1]])
        transforms.append(flip[[1, 0, 2]] if swap else flip)
        orders.append((across * FREQUENCIES + down if swap else down * FREQUENCIES + across).ravel())
        signs.append(((-1) ** (across * flip_x + down * flip_y)).ravel())
    return np.array(transforms), np.array(orders), np.array(signs, np.int8)


_TRANSFORMS, _ORDERS, _SIGNS = _orientations()
ORIENTATIONS = len(_TRANSFORMS)  # the first is upright


@kernel
def _gap(boxes: Array, first: int, second: int) -> float:
    total = 0.0
    for side in range(4):
        total += abs(boxes[first, side] - boxes[second, side])
    return total


@kernel
def likely_crops(plane: Array, boxes: Array) -> Array:
    """(crop, 3, 3): the `trimmed_boxes` from the innermost, then any picture that is turned on a canvas."""
    crops, count = np.empty((len(boxes) + 2, 3, 3)), 0
    for i in range(len(boxes) - 1, -1, -1):
        if not count or _gap(boxes, i, i + 1):
            overwrite(crops[count], box_transform(boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]))
            count += 1
    points = canvas_outline(plane)
    if points.shape[1] < 2 * SMALLEST_PICTURE:
        return crops[:count]
    turned, shrinkage = smallest_rectangle(points)
    width, height = int(math.hypot(turned[0, 0], turned[1, 0])), int(math.hypot(turned[0, 1], turned[1, 1]))
    if shrinkage >= _TURNED or min(width, height) < SMALLEST_PICTURE:
        return crops[:count]
    overwrite(crops[count], turned)
    # A crop even without margins, since a trace of the canvas drowns a faint picture's layout.
    inside = compose(
        turned, box_transform(BLEND / width, BLEND / height, (BLEND + 1) / width, (BLEND + 1) / height)
    )
    inner = trimmed_boxes(resample(plane, inside, height - 2 * BLEND, width - 2 * BLEND))
    overwrite(
        crops[count + 1],
        compose(inside, box_transform(inner[-1, 0], inner[-1, 1], inner[-1, 2], inner[-1, 3])),
    )
    return crops[: count + 2]


@kernel
def oriented(mips: Mips, crops: Array) -> tuple[Array, Array]:
    """Each of (crop, 3, 3) in its 8 orientations, and the int8 layout code of each of those."""
    turned = np.empty((len(crops) * ORIENTATIONS, 3, 3))
    codes = np.empty((len(turned), FREQUENCIES**2), np.int8)
    for number in range(len(crops)):
        code = layout_code(mips, crops[number])
        for way in range(ORIENTATIONS):
            overwrite(turned[number * ORIENTATIONS + way], compose(crops[number], _TRANSFORMS[way]))
            for i in range(len(code)):
                codes[number * ORIENTATIONS + way, i] = code[_ORDERS[way, i]] * _SIGNS[way, i]
    return turned, codes
