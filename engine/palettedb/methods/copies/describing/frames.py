"""The plane that a picture is examined on, and the parts of it that may be a whole stored picture."""

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.geometry import frame_of
from palettedb.kernels.planes import Mips, luminance, resample
from palettedb.methods.copies.describing.layout import FREQUENCIES, layout_code
from palettedb.methods.copies.describing.margins import (
    BLEND,
    SMALLEST_PICTURE,
    canvas_outline,
    smallest_rectangle,
    trimmed_boxes,
)
from palettedb.pictures.picture import THUMBNAIL_SIDE

_TURNED = 0.95  # a rectangle under this share of the upright box's area is a turned picture
_LEAST_MARGIN = 4  # pixels, over the four sides, that make another frame


def working_size(height: int, width: int) -> tuple[int, int]:
    """Every picture is examined with its longer side at THUMBNAIL_SIDE."""
    zoom = THUMBNAIL_SIDE / max(height, width)
    return max(2, round(height * zoom)), max(2, round(width * zoom))


def working_plane(pixels: Array) -> Array:
    plane = luminance(pixels)
    height, width = working_size(*plane.shape)
    if (height, width) == plane.shape:
        return plane
    return resample(plane, np.diag([plane.shape[1] / width, plane.shape[0] / height, 1.0]), height, width)


def likely_frames(plane: Array, boxes: Array) -> list[Array]:
    """The parts of a query that may be the whole content of a stored picture."""
    frames = [frame_of(*box) for box in dict.fromkeys(map(tuple, boxes[::-1].tolist()))]
    points = canvas_outline(plane)
    if points.shape[1] < 2 * SMALLEST_PICTURE:
        return frames
    turned, shrinkage = smallest_rectangle(points)
    width, height = np.hypot(turned[0, :2], turned[1, :2]).astype(int).tolist()
    if shrinkage < _TURNED and min(width, height) >= SMALLEST_PICTURE:
        frames.append(turned)
        inside = turned @ np.array(
            [[1 / width, 0, BLEND / width], [0, 1 / height, BLEND / height], [0, 0, 1]]
        )
        whole, *_, content = trimmed_boxes(resample(plane, inside, height - 2 * BLEND, width - 2 * BLEND))
        if np.abs(whole - content).sum() > _LEAST_MARGIN:
            frames.append(inside @ frame_of(*content))
    return frames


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


def oriented(mips: Mips, frames: list[Array]) -> tuple[Array, Array]:
    """Each frame in its 8 orientations: the frames, and their codes."""
    codes = np.array([layout_code(mips, frame) for frame in frames])
    turned = np.array(frames)[:, None] @ _TRANSFORMS
    turned_codes = np.ascontiguousarray(codes[:, _ORDERS] * _SIGNS)
    return turned.reshape(-1, 3, 3), turned_codes.reshape(-1, FREQUENCIES**2)
