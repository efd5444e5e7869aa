"""Saying how a stored picture lines up with the query."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.features.columns import HEIGHT, WIDTH, DescribedQuery
from palettedb.methods.copies.verification.boxes import boxes_around
from palettedb.methods.copies.verification.inspection import Inspection
from palettedb.methods.copies.verification.match_geometry import match_geometry
from palettedb_core.results import Box, Match, Point

MOST_DIFFERENCES = 16
_LEAST_CHANGED_CELLS = 6
_WHOLE = Box(0.0, 0.0, 1.0, 1.0)
_CORNERS = (Point(0.0, 0.0), Point(1.0, 0.0), Point(1.0, 1.0), Point(0.0, 1.0))
IDENTICAL = Match(True, False, 0.0, _WHOLE, _WHOLE, _CORNERS)
UNMOVED = Match(False, False, 0.0, _WHOLE, _WHOLE, _CORNERS)


def _box(fractions: Iterable[float]) -> Box:
    return Box(*[round(min(max(edge, 0.0), 1.0), 3) for edge in fractions])


def _differences(
    maps: Iterable[tuple[Array, Array]], width: int, height: int, least: int = _LEAST_CHANGED_CELLS
) -> tuple[Box, ...]:
    """The largest few, from `boxes_around` and the way from their cells. None is centred in another."""
    boxes = []
    for around, cells in maps:
        (across, _, x), (_, down, y), _ = cells.tolist()
        for left, top, right, bottom, count in around.tolist():
            if count >= least:
                corners = ((left, top), (right, bottom))
                boxes.append(
                    _box(
                        edge
                        for i, j in corners
                        for edge in ((x + i * across) / width, (y + j * down) / height)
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


def unmoved_but(marks: Array) -> Match:
    """For two pictures of one framing that differ where a plane of it is marked."""
    maps = [(boxes_around(marks), np.eye(3))]
    return replace(UNMOVED, differences=_differences(maps, marks.shape[1], len(marks), 1))


def match_of(described: DescribedQuery, inspected: Inspection) -> Match:
    outline, pixels = inspected.candidate.outline, inspected.stored.decoded.pixels
    places, turn, mirrored = match_geometry(
        described.boxes, described.mips[0], pixels, outline, inspected.transform
    )
    box, query_box, xs, ys = places.tolist()
    angle = round(-math.degrees(turn), 1) + 0.0  # y runs down, and -0.0 would print
    # Print is dear to read, so it adds its differences only where the verdict has read it.
    maps = (inspected.in_pixels and inspected.in_pixels[1], vars(inspected).get("in_print"))
    marks = ((each.boxes, each.cells) for each in maps if each)
    return Match(
        identical=False,
        mirrored=mirrored,
        angle=180.0 if angle == -180 else angle,
        box=_box(box),
        query_box=_box(query_box),
        corners=tuple(Point(round(x, 3) + 0.0, round(y, 3) + 0.0) for x, y in zip(xs, ys, strict=True)),
        differences=_differences(marks, outline.item(WIDTH), outline.item(HEIGHT)),
    )
