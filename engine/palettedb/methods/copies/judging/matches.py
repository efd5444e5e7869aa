"""Saying how a stored picture lines up with the query."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.geometry import invert, local_shape, move, shared_box
from palettedb.methods.copies.describing.columns import HEIGHT, WIDTH, DescribedQuery
from palettedb.methods.copies.judging.boxes import boxes_around
from palettedb.methods.copies.judging.framing import shown_box
from palettedb.methods.copies.judging.inspection import Inspected
from palettedb_core.results import Box, Match, Point

MOST_DIFFERENCES = 16
_LEAST_CHANGED_CELLS = 6
_WHOLE = Box(0.0, 0.0, 1.0, 1.0)
_CORNERS = (Point(0.0, 0.0), Point(1.0, 0.0), Point(1.0, 1.0), Point(0.0, 1.0))
IDENTICAL = Match(True, False, 0.0, _WHOLE, _WHOLE, _CORNERS)
SAME_FRAME = Match(False, False, 0.0, _WHOLE, _WHOLE, _CORNERS)


def _fractions(box: Iterable[float], whole: Array) -> Box:
    sides = whole[2:].tolist() * 2
    return Box(*(round(min(max(edge / side, 0.0), 1.0), 3) for edge, side in zip(box, sides, strict=True)))


def _differences(
    maps: Iterable[tuple[Array, Array]], stored: Array, least: int = _LEAST_CHANGED_CELLS
) -> tuple[Box, ...]:
    """The largest few, from marks and the way from their cells. One centred in another is left out."""
    boxes = []
    for marks, cells in maps:
        parts = boxes_around(marks)
        for left, top, right, bottom, _ in parts[parts[:, 4] >= least].tolist():
            boxes.append(
                _fractions(
                    (*move(cells, 1.0 * left, 1.0 * top), *move(cells, 1.0 * right, 1.0 * bottom)), stored
                )
            )
    kept: list[Box] = []
    for box in sorted(boxes, key=lambda box: (box.left - box.right) * (box.bottom - box.top)):
        x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
        if not any(other.left <= x <= other.right and other.top <= y <= other.bottom for other in kept):
            kept.append(box)
        if len(kept) == MOST_DIFFERENCES:
            break
    return tuple(kept)


def same_frame_but(marks: Array) -> Match:
    """For two pictures of one frame that differ where a plane of it is marked."""
    whole = np.array([0, 0, *marks.shape[::-1]], np.float64)
    return replace(SAME_FRAME, differences=_differences([(marks, np.eye(3))], whole, least=1))


def _corners(transform: Array, stored: Array, query: Array) -> tuple[Point, ...]:
    places = (move(transform, corner.x * stored[2], corner.y * stored[3]) for corner in _CORNERS)
    return tuple(
        Point(round(float(x / query[2]), 3) + 0.0, round(float(y / query[3]), 3) + 0.0) for x, y in places
    )


def match_of(described: DescribedQuery, inspected: Inspected) -> Match:
    outline, transform, pixels = (
        inspected.candidate.outline,
        inspected.transform,
        inspected.stored.rendition.pixels,
    )
    stored, to_stored = np.array([0, 0, outline[WIDTH], outline[HEIGHT]], np.float64), invert(transform)
    query = shown_box(described.boxes, described.mips[0], pixels, to_stored, pixels.shape[1] / stored[2])
    left, top, right, bottom = box = shared_box(to_stored, query, stored)
    _, _, turn, mirrored = local_shape(transform, (left + right) / 2, (top + bottom) / 2)
    angle = round(-math.degrees(turn), 1) + 0.0  # y runs down, and -0.0 would print
    # Print is dear to read, so it adds its differences only where the verdict has read it.
    maps = (inspected.in_pixels and inspected.in_pixels[0], vars(inspected).get("in_print"))
    return Match(
        identical=False,
        mirrored=mirrored,
        angle=180.0 if angle == -180 else angle,
        box=_fractions(box, stored),
        query_box=_fractions(shared_box(transform, stored, query), described.boxes[0]),
        corners=_corners(transform, stored, described.boxes[0]),
        differences=_differences(((each.agreement.changed, each.cells) for each in maps if each), stored),
    )
