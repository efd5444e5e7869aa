"""Saying how a stored picture lines up with the query."""

import math

import numpy as np

from palettedb.compiled import Array, kernel
from palettedb.methods.copies.feature import HEIGHT, WIDTH, Sought
from palettedb.methods.copies.geometry import invert, local_shape, move, shared_box
from palettedb.methods.copies.search import Inspected
from palettedb_core.results import Box, Match

_WHOLE = Box(0.0, 0.0, 1.0, 1.0)
IDENTICAL = Match(identical=True, mirrored=False, angle=0.0, box=_WHOLE, query_box=_WHOLE)

_SAMPLES = 24
_SHADE_TOLERANCE = 30


@kernel
def _shown(boxes: Array, plane: Array, stored: Array, to_stored: Array, zoom: float) -> Array:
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


def _fractions(box: tuple[float, float, float, float], whole: Array) -> Box:
    sides = whole[2:].tolist() * 2
    return Box(*(round(min(max(edge / side, 0.0), 1.0), 3) for edge, side in zip(box, sides, strict=True)))


def match_of(sought: Sought, look: Inspected) -> Match:
    outline, to_stored = look.candidate.outline, invert(look.transform)
    stored = np.array([0, 0, outline[WIDTH], outline[HEIGHT]], np.float64)
    query = _shown(sought.boxes, sought.mips[0], look.pixels, to_stored, look.pixels.shape[1] / stored[2])
    left, top, right, bottom = box = shared_box(to_stored, query, stored)
    _, _, turn, mirrored = local_shape(look.transform, (left + right) / 2, (top + bottom) / 2)
    angle = round(-math.degrees(turn), 1) + 0.0  # y runs down, and -0.0 would print
    return Match(
        identical=False,
        mirrored=mirrored,
        angle=180.0 if angle == -180 else angle,
        box=_fractions(box, stored),
        query_box=_fractions(shared_box(look.transform, stored, query), sought.boxes[0]),
    )
