"""Where two aligned pictures lie in one another."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform, compose, invert, local_shape, move, shared_box
from palettedb.kernels.planes import project
from palettedb.methods.copies.features.columns import HEIGHT, WIDTH

_SAMPLES = 24
_SHADE_TOLERANCE = 30
_SHARE_SIDE = 32  # samples along a side, to measure a share


@kernel
def share_within(content: Array, transform: Array, box: Array) -> float:
    """Of one picture's content, the part that falls within the other's box."""
    cell = box_transform(0.0, 0.0, 1 / _SHARE_SIDE, 1 / _SHARE_SIDE)
    cells = compose(box_transform(content[0], content[1], content[2], content[3]), cell)
    (xs, ys), count = project(compose(transform, cells), _SHARE_SIDE, _SHARE_SIDE), 0
    for i in range(len(xs)):
        count += (xs[i] >= box[0]) & (ys[i] >= box[1]) & (xs[i] <= box[2]) & (ys[i] <= box[3])
    return count / len(xs)


@kernel
def _shown_box(boxes: Array, plane: Array, stored: Array, to_stored: Array, zoom: float) -> Array:
    """The query's box without added margins: those that the stored picture lacks in the same place."""
    whole, inner = boxes[0], boxes[1]
    shown: Array = whole.copy()
    for edge in range(4):
        along, depth, differing = 1 - edge % 2, (whole[edge] + inner[edge]) / 2, 0
        for i in range(_SAMPLES if whole[edge] != inner[edge] else 0):
            place = inner[along] + (i + 0.5) / _SAMPLES * (inner[along + 2] - inner[along])
            x, y = (depth, place) if along else (place, depth)
            stored_x, stored_y = move(to_stored, x, y)
            if 0 <= stored_x * zoom < stored.shape[1] and 0 <= stored_y * zoom < stored.shape[0]:
                pixel = stored[int(stored_y * zoom), int(stored_x * zoom)]
                shade = 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2]
                differing += abs(shade - plane[int(y), int(x)]) > _SHADE_TOLERANCE
        if differing > _SAMPLES // 2:
            shown[edge] = inner[edge]
    return shown


@kernel
def match_geometry(
    boxes: Array, plane: Array, pixels: Array, outline: Array, transform: Array
) -> tuple[Array, float, bool]:
    """Where an aligned pair lie in one another, the turn in radians, and whether one is mirrored.

    The first is (4, 4) fractions: the shared box in each picture, then the x and the y of the stored corners
    in the query. `boxes` and `plane` are the query's, and `pixels` and `outline` the stored picture's.
    """
    stored, to_stored, places = np.zeros(4), invert(transform), np.empty((4, 4))
    stored[2], stored[3] = outline[WIDTH], outline[HEIGHT]
    query = _shown_box(boxes, plane, pixels, to_stored, pixels.shape[1] / stored[2])
    box, query_box = shared_box(to_stored, query, stored), shared_box(transform, stored, query)
    for i in range(4):
        places[0, i], places[1, i] = box[i] / stored[2 + i % 2], query_box[i] / boxes[0, 2 + i % 2]
        x, y = move(transform, stored[2] * (0 < i < 3), stored[3] * (i > 1))
        places[2, i], places[3, i] = x / boxes[0, 2], y / boxes[0, 3]
    _, _, turn, mirrored = local_shape(transform, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
    return places, turn, mirrored
