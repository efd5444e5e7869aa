"""Tells a border, which an edit may have added, from the plain ground that is part of a picture.

Trimming takes both. Where that leaves little, such as a flag's star or a caption on a faint map, the rest
alone would match the wrong pictures and miss the right one.
"""

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.features.margins import BLEND, tolerance_of, trimmed_boxes

_LITTLE = 0.4  # of an area
_STEPPED = 0.7  # of an edge


def _area(box: Array) -> float:
    left, top, right, bottom = box.tolist()
    return float((right - left) * (bottom - top))


def _is_border(plane: Array, outer: Array, inner: Array) -> bool:
    """A border has one shade, which ends in a step along each of its edges."""
    (left, top, right, bottom), tolerance = inner.astype(int).tolist(), tolerance_of(plane)
    x, y, far_x, far_y = outer.astype(int).tolist()
    rows, columns = plane[top:bottom], plane[:, left:right]
    across, down = min(BLEND, right - left - 1), min(BLEND, bottom - top - 1)
    edges = (
        (rows[:, x:left], rows[:, left + across]),
        (columns[y:top], columns[top + down]),
        (rows[:, right:far_x], rows[:, right - 1 - across]),
        (columns[bottom:far_y], columns[bottom - 1 - down]),
    )
    shades = []
    for margin, line in edges:
        if min(margin.shape) > BLEND:
            shades.append(shade := float(margin.mean()))
            if np.mean(abs(line - shade) > tolerance) < _STEPPED:
                return False
    return bool(shades) and max(shades) - min(shades) <= tolerance


def with_ground(plane: Array, content: Array) -> Array:
    """The box to compare: the content's own or, if that is little of it, all that lies inside any border."""
    if _area(content) >= _LITTLE * plane.size:
        return content
    boxes = trimmed_boxes(plane)
    layer = len(boxes) - 1
    while layer and not _is_border(plane, boxes[layer - 1], boxes[layer]):
        layer -= 1
    box: Array = boxes[layer]
    return box if _area(content) < _LITTLE * _area(box) else content
