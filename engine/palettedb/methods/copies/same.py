"""Finds the stored pictures that are `same` as a query. It needs no keypoints and no alignment."""

import math

import numpy as np

from palettedb.indexes import ivf
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.copies.query_picture import QueryPicture
from palettedb.methods.copies.retrieval.whole_layouts import FARTHEST, with_layout_and_shape
from palettedb.methods.copies.verification.decoded_picture import DecodedPicture, DecodedPictures
from palettedb.methods.copies.verification.explanation import explanation_of, have_equal_pixels
from palettedb.methods.copies.verification.judgement import Judgement
from palettedb.methods.copies.verification.matches import UNMOVED, unmoved_but
from palettedb.methods.copies.verification.sameness import (
    differ_in_opacity,
    is_seen_whole,
    normalized_print_residual,
    normalized_thumbnail_residual,
)
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import LOOKALIKE, RELATED, SAME, Relation

CANDIDATES = 32  # many pictures on one form have nearly one layout
_BUDGET = 3000  # layouts compared
_PRINT_MISSES = 6
_FLAT_FACTOR = 32  # times more candidates, since all flat pictures have one layout


def near_layouts(view: View, code: Array, count: int) -> Array:
    """Up to `count` rows whose whole picture has about this layout, nearest first."""
    if not code.any():
        count *= _FLAT_FACTOR
    positions, distances = ivf.nearest(view, "copies.frame_cells", code[None], count, _BUDGET + 20 * count)
    near: Array = positions[distances <= FARTHEST]
    return near


def could_be_same(view: View, positions: Array, code: Array, width: int, height: int) -> Array:
    """Those rows that have the layout and the shape of a picture."""
    if not len(positions):
        return positions
    tables = view.segments.table("copies.frame"), view.segments.table("size.pixels")
    return with_layout_and_shape(*tables, view.segments.starts, positions, code, width, height)


def _may_be_same(first: DecodedPicture, second: DecodedPicture) -> bool:
    return is_seen_whole(first) and is_seen_whole(second) and not differ_in_opacity(first, second)


def same_among(
    query: QueryPicture, stored: DecodedPictures, positions: Array, exact: bool
) -> list[Judgement]:
    """The rows that are `same`, and those that would be but for a place in their fine print.

    Such a row is `related`, as another filling-in of a form is. In doubt it is a lookalike, to be aligned.
    A flat picture shows too little for any but equal pixels to be the same.
    """
    own, is_flat = query.decoded, not query.layout.any()
    alike, found, misses = [], [], 0
    for position in positions.tolist():
        checkpoint()
        if have_equal_pixels(own, other := stored[position]):
            if _may_be_same(own, other):
                found.append(Judgement(position, SAME, UNMOVED))
        elif not is_flat:
            explanation = explanation_of(own, other)
            if (worst := normalized_thumbnail_residual(own, other, explanation)) <= 1:
                alike.append((explanation.normalized_residual > 1, worst, position, explanation))
    for _, worst, position, explanation in sorted(alike):
        if not exact and misses >= _PRINT_MISSES:
            break
        checkpoint()
        other, print_residual, change = stored[position], np.inf, None
        if _may_be_same(own, other):
            print_residual, change = normalized_print_residual(own, other, explanation)
        if (worst := max(worst, print_residual, explanation.normalized_residual)) <= 1:
            found.append(Judgement(position, SAME, UNMOVED, normalized_residual=worst))
        elif change:
            match, share = unmoved_but(change.marks), math.sqrt(change.marks.mean())
            relation: Relation = RELATED if change.is_sure else LOOKALIKE
            found.append(Judgement(position, relation, match, normalized_residual=share))
        misses += 1 if worst > 1 else -1
    return found
