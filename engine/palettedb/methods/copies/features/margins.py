"""Finding the picture within a picture: inside margins, or turned on a plain canvas.

A *crop* is a 3 x 3 transform from the unit square to the part of a plane that it covers.
"""

import math

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.geometry import box_transform

SMALLEST_PICTURE = 12  # pixels; a speck on a plain ground is not the picture
_LAYERS = 2  # a border, then the picture's own plain ground
_NOISE = 2  # shades by which even a flat margin varies
_CONTRAST_SHARE = 0.06  # and more beside strong edges, where JPEG rings
_MEMORY, _UPTAKE = 0.6, 0.4  # of a running mean along a line, which passes over noise
_THINNEST = 4  # pixels that must be left across the picture
BLEND = 2  # pixels beside a border that mix it with the picture
_WORTH_INSETTING = 0.85  # of the area; leaving less shows that the blend hid a margin
_OFF_CANVAS = 3  # tolerances, for the sum of two neighbours
_SUBPIXELS = 64  # fixed-point steps to the pixel


@borrowing_kernel
def tolerance_of(plane: Array) -> float:
    """How far from a margin's shade is still margin. It follows contrast, so a night photo stays whole."""
    low, high = float32(255), float32(0)
    for y in range(0, plane.shape[0], 2):
        for x in range(0, plane.shape[1], 2):
            low, high = min(low, plane[y, x]), max(high, plane[y, x])
    return _NOISE + _CONTRAST_SHARE * float(high - low)


@borrowing_kernel
def _margin(
    flat: Array, first: int, along: int, length: int, inward: int, depth: int, tolerance: float
) -> int:
    """How many lines from one edge have the shade of the outermost."""
    shade = 0.0
    for i in range(length):
        shade += flat[first + i * along] / length
    for line in range(depth):
        at, run = first + line * inward, 0.0
        for i in range(length):
            run = _MEMORY * run + _UPTAKE * (flat[at + i * along] - shade)
            if abs(run) > tolerance:
                return line
    return depth


@kernel
def _peel(plane: Array, box: tuple[int, int, int, int], tolerance: float) -> tuple[int, int, int, int]:
    flat, stride = plane.reshape(-1), plane.shape[1]
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    corner, opposite = top * stride + left, (bottom - 1) * stride + right - 1
    top += _margin(flat, corner, 1, width, stride, height, tolerance)
    bottom -= _margin(flat, opposite, -1, width, -stride, height, tolerance)
    left += _margin(flat, corner, stride, height, 1, width, tolerance)
    right -= _margin(flat, opposite, -stride, height, -1, width, tolerance)
    if (
        right - left < min(width, _THINNEST)
        or bottom - top < min(height, _THINNEST)
        or max(right - left, bottom - top) < SMALLEST_PICTURE
    ):
        return box
    return left, top, right, bottom


@kernel
def trimmed_boxes(plane: Array) -> Array:
    """Rows of (left, top, right, bottom): the whole plane, then what is inside each layer of margin."""
    boxes, tolerance = np.empty((_LAYERS + 1, 4)), tolerance_of(plane)
    box = (0, 0, plane.shape[1], plane.shape[0])
    for layer in range(_LAYERS + 1):
        boxes[layer, 0], boxes[layer, 1], boxes[layer, 2], boxes[layer, 3] = box
        if layer < _LAYERS:
            left, top, right, bottom = inner = _peel(plane, box, tolerance)
            if layer:  # the line beside a border is a blend of the border and the ground
                inset = _peel(plane, _inset(box, plane), tolerance)
                area = (inset[2] - inset[0]) * (inset[3] - inset[1])
                if area < _WORTH_INSETTING * (right - left) * (bottom - top):
                    inner = inset
            box = inner
    return boxes


@kernel
def _inset(box: tuple[int, int, int, int], plane: Array) -> tuple[int, int, int, int]:
    left, top, right, bottom = box
    if min(right - left, bottom - top) < SMALLEST_PICTURE:
        return box
    return (
        left + BLEND * (left > 0),
        top + BLEND * (top > 0),
        right - BLEND * (right < plane.shape[1]),
        bottom - BLEND * (bottom < plane.shape[0]),
    )


@kernel
def canvas_outline(plane: Array) -> Array:
    """Each row's first and last point off the canvas. Empty unless the four corners share a shade."""
    height, width = plane.shape
    points, count = np.empty((2, 2 * height), float32), 0
    shade, tolerance = plane[0, 0], tolerance_of(plane)
    if max(abs(plane[0, -1] - shade), abs(plane[-1, 0] - shade), abs(plane[-1, -1] - shade)) <= tolerance:
        limit = _OFF_CANVAS * tolerance
        for y in range(height):
            left, right = 0, width - 1
            while left < right and abs(plane[y, left] + plane[y, left + 1] - 2 * shade) <= limit:
                left += 1
            while left < right and abs(plane[y, right] + plane[y, right - 1] - 2 * shade) <= limit:
                right -= 1
            if left < right:
                points[0, count], points[0, count + 1] = left + 1.5, right - 0.5
                points[1, count], points[1, count + 1] = y + 0.5, y + 0.5
                count += 2
    return points[:, :count].copy()


@borrowing_kernel
def _extent(points: Array, cos: float, sin: float) -> tuple[float, float]:
    """The least and greatest position along a direction. Integers, because their minimum vectorises."""
    low, high = np.int32(1 << 30), np.int32(-(1 << 30))
    for i in range(points.shape[1]):
        place = np.int32(float32(_SUBPIXELS * cos) * points[0, i] + float32(_SUBPIXELS * sin) * points[1, i])
        low, high = min(low, place), max(high, place)
    return low / _SUBPIXELS, high / _SUBPIXELS


@kernel
def smallest_rectangle(points: Array) -> tuple[Array, float]:
    """The crop of least area around the points, and that area over the upright box's."""
    crop, least, upright = box_transform(0.0, 0.0, 1.0, 1.0), math.inf, 1.0
    for degree in range(90):
        cos, sin = math.cos(math.radians(degree)), math.sin(math.radians(degree))
        (left, right), (top, bottom) = _extent(points, cos, sin), _extent(points, -sin, cos)
        area = (right - left + 1) * (bottom - top + 1)
        upright = upright if degree else area
        if area < least:
            least = area
            crop[0, 0], crop[0, 1], crop[0, 2] = (
                (right - left) * cos,
                (top - bottom) * sin,
                left * cos - top * sin,
            )
            crop[1, 0], crop[1, 1], crop[1, 2] = (
                (right - left) * sin,
                (bottom - top) * cos,
                left * sin + top * cos,
            )
    return crop, least / upright
