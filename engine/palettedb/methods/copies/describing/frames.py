"""The parts of a query that may be a whole stored picture, each in its eight orientations."""

import math

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import compose, frame_of, overwrite
from palettedb.kernels.planes import Mips, resample
from palettedb.methods.copies.describing.layout import FREQUENCIES, layout_code
from palettedb.methods.copies.describing.margins import (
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
def likely_frames(plane: Array, boxes: Array) -> Array:
    """Those of the boxes, from the innermost, and then those of a picture turned on a canvas."""
    frames, count = np.empty((len(boxes) + 2, 3, 3)), 0
    for i in range(len(boxes) - 1, -1, -1):
        if not count or _gap(boxes, i, i + 1):
            overwrite(frames[count], frame_of(boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]))
            count += 1
    points = canvas_outline(plane)
    if points.shape[1] < 2 * SMALLEST_PICTURE:
        return frames[:count]
    turned, shrinkage = smallest_rectangle(points)
    width, height = int(math.hypot(turned[0, 0], turned[1, 0])), int(math.hypot(turned[0, 1], turned[1, 1]))
    if shrinkage >= _TURNED or min(width, height) < SMALLEST_PICTURE:
        return frames[:count]
    overwrite(frames[count], turned)
    # A frame even without margins, since a trace of the canvas drowns a faint picture's layout.
    inside = compose(
        turned, frame_of(BLEND / width, BLEND / height, (BLEND + 1) / width, (BLEND + 1) / height)
    )
    inner = trimmed_boxes(resample(plane, inside, height - 2 * BLEND, width - 2 * BLEND))
    overwrite(
        frames[count + 1], compose(inside, frame_of(inner[-1, 0], inner[-1, 1], inner[-1, 2], inner[-1, 3]))
    )
    return frames[: count + 2]


@kernel
def oriented(mips: Mips, frames: Array) -> tuple[Array, Array]:
    """Each frame in its 8 orientations: the frames, and their codes."""
    turned = np.empty((len(frames) * ORIENTATIONS, 3, 3))
    codes = np.empty((len(turned), FREQUENCIES**2), np.int8)
    for number in range(len(frames)):
        code = layout_code(mips, frames[number])
        for way in range(ORIENTATIONS):
            overwrite(turned[number * ORIENTATIONS + way], compose(frames[number], _TRANSFORMS[way]))
            for i in range(len(code)):
                codes[number * ORIENTATIONS + way, i] = code[_ORDERS[way, i]] * _SIGNS[way, i]
    return turned, codes
