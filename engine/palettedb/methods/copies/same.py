"""Finds the stored pictures that are `same` as a query. It needs no keypoints and no alignment."""

import math

import numpy as np

from palettedb.indexes import ivf
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.copies.judging.explanation import explanation_of, have_equal_pixels
from palettedb.methods.copies.judging.judged import Judged
from palettedb.methods.copies.judging.matches import SAME_FRAME, same_frame_but
from palettedb.methods.copies.judging.rendition import Rendition, Renditions
from palettedb.methods.copies.judging.sameness import (
    detail_strain,
    differ_in_opacity,
    is_seen_whole,
    thumbnail_strain,
)
from palettedb.methods.copies.shortlisting.same_frames import FARTHEST, of_one_frame
from palettedb.methods.copies.subject import Subject
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import LOOKALIKE, RELATED, SAME

CANDIDATES = 32  # many pictures on one form have nearly one layout
_BUDGET = 3000  # layouts compared
_PRINT_MISSES = 6
_FLAT_CROWD = 32  # times more candidates, since all flat pictures have one layout


def near_frames(view: View, code: Array, count: int) -> Array:
    """Up to `count` rows whose whole frame has about this layout, nearest first."""
    if not code.any():
        count *= _FLAT_CROWD
    positions, distances = ivf.nearest(view, "copies.frame_cells", code[None], count, _BUDGET + 20 * count)
    near: Array = positions[distances <= FARTHEST]
    return near


def could_be_same(view: View, positions: Array, code: Array, width: int, height: int) -> Array:
    """Those rows that have the layout and the shape of a picture."""
    if not len(positions):
        return positions
    tables = view.segments.table("copies.frame"), view.segments.table("identity.size")
    return of_one_frame(*tables, view.segments.starts, positions, code, width, height)


def _may_be_same(first: Rendition, second: Rendition) -> bool:
    return is_seen_whole(first) and is_seen_whole(second) and not differ_in_opacity(first, second)


def same_among(subject: Subject, stored: Renditions, positions: Array, exact: bool) -> list[Judged]:
    """The rows that are `same`, and those that would be but for a place in their fine print.

    Such a row is `related`, as another filling-in of a form is. In doubt it is a lookalike, to be aligned.
    A flat picture shows too little for any but equal pixels to be the same.
    """
    query, is_flat = subject.rendition, not subject.frame.any()
    alike, found, misses = [], [], 0
    for position in positions.tolist():
        checkpoint()
        if have_equal_pixels(query, other := stored[position]):
            if _may_be_same(query, other):
                found.append(Judged(position, SAME, SAME_FRAME))
        elif not is_flat:
            explanation = explanation_of(query, other)
            if (strain := thumbnail_strain(query, other, explanation)) <= 1:
                alike.append((explanation.strain > 1, strain, position, explanation))
    for _, strain, position, explanation in sorted(alike):
        if not exact and misses >= _PRINT_MISSES:
            break
        checkpoint()
        other, fine_strain, change = stored[position], np.inf, None
        if _may_be_same(query, other):
            fine_strain, change = detail_strain(query, other, explanation)
        if (strain := max(strain, fine_strain, explanation.strain)) <= 1:
            found.append(Judged(position, SAME, SAME_FRAME, strain=strain))
        elif change:
            match, share = same_frame_but(change.marks), math.sqrt(change.marks.mean())
            found.append(Judged(position, RELATED if change.is_sure else LOOKALIKE, match, strain=share))
        misses += 1 if strain > 1 else -1
    return found
