"""Saying how a stored picture lines up with the query."""

import math

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.geometry import invert, local_shape, move, shared_box
from palettedb.methods.copies.describing.columns import HEIGHT, WIDTH, DescribedQuery
from palettedb.methods.copies.judging.framing import shown_box
from palettedb.methods.copies.judging.inspection import Inspected
from palettedb_core.results import Box, Match, Point

_WHOLE = Box(0.0, 0.0, 1.0, 1.0)
_CORNERS = (Point(0.0, 0.0), Point(1.0, 0.0), Point(1.0, 1.0), Point(0.0, 1.0))
IDENTICAL = Match(True, False, 0.0, _WHOLE, _WHOLE, _CORNERS)
SAME_FRAME = Match(False, False, 0.0, _WHOLE, _WHOLE, _CORNERS)


def _fractions(box: tuple[float, float, float, float], whole: Array) -> Box:
    sides = whole[2:].tolist() * 2
    return Box(*(round(min(max(edge / side, 0.0), 1.0), 3) for edge, side in zip(box, sides, strict=True)))


def _corners(transform: Array, stored: Array, query: Array) -> tuple[Point, ...]:
    places = (move(transform, corner.x * stored[2], corner.y * stored[3]) for corner in _CORNERS)
    return tuple(
        Point(round(float(x / query[2]), 3) + 0.0, round(float(y / query[3]), 3) + 0.0) for x, y in places
    )


def match_of(described: DescribedQuery, inspected: Inspected) -> Match:
    outline, to_stored = inspected.candidate.outline, invert(inspected.transform)
    stored = np.array([0, 0, outline[WIDTH], outline[HEIGHT]], np.float64)
    query = shown_box(
        described.boxes, described.mips[0], inspected.pixels, to_stored, inspected.pixels.shape[1] / stored[2]
    )
    left, top, right, bottom = box = shared_box(to_stored, query, stored)
    _, _, turn, mirrored = local_shape(inspected.transform, (left + right) / 2, (top + bottom) / 2)
    angle = round(-math.degrees(turn), 1) + 0.0  # y runs down, and -0.0 would print
    return Match(
        identical=False,
        mirrored=mirrored,
        angle=180.0 if angle == -180 else angle,
        box=_fractions(box, stored),
        query_box=_fractions(shared_box(inspected.transform, stored, query), described.boxes[0]),
        corners=_corners(inspected.transform, stored, described.boxes[0]),
    )
