"""The stages of verifying, each without those before it, so that several processes can compile them."""

import numpy as np

from palettedb.indexes.view import View
from palettedb.methods.base import view_of
from palettedb.methods.copies.alignment.candidates import Alignment, Candidate, align, candidates
from palettedb.methods.copies.alignment.ransac import HYPOTHESES
from palettedb.methods.copies.features.columns import OUTLINE_BYTES
from palettedb.methods.copies.features.feature import COPY_FEATURE
from palettedb.methods.copies.query_picture import QueryPicture
from palettedb.methods.copies.verification.boxes import boxes_around
from palettedb.methods.copies.verification.decoded_picture import DecodedPicture
from palettedb.methods.copies.verification.explanation import Explanation
from palettedb.methods.copies.verification.inspection import PicturePlanes, inspect_candidate
from palettedb.methods.copies.verification.match_geometry import match_geometry, share_within
from palettedb.methods.copies.verification.overlay import compare_pixels, compare_print
from palettedb.methods.copies.verification.sameness import (
    normalized_print_residual,
    normalized_thumbnail_residual,
)
from palettedb.pictures.picture import Picture

_FIRST = np.zeros(1, np.int64)
_OUTLINE = np.array([0, 0] + [16] * (OUTLINE_BYTES - 2), np.uint8)
_BOX = _OUTLINE[:4].astype(np.float64)
_UNMOVED = Candidate(
    0, _OUTLINE, np.array([np.eye(3)] * HYPOTHESES), np.ones(HYPOTHESES, np.float32), 1, 1, 1
)


def _alone(picture: Picture) -> View:
    return view_of([COPY_FEATURE.describe(picture, {})], [COPY_FEATURE], {}, lambda _: picture.thumbnail)


def _compare_unmoved(picture: Picture) -> None:
    decoded, explanation = DecodedPicture.of(picture), Explanation()
    normalized_thumbnail_residual(decoded, decoded, explanation)
    normalized_print_residual(decoded, decoded, explanation)


def _propose(picture: Picture) -> None:
    next(candidates(QueryPicture(picture).described, _alone(picture), _FIRST, 0.0))


def _align(picture: Picture) -> None:
    enlarged = _UNMOVED._replace(
        hypotheses=_UNMOVED.hypotheses * (100, 100, 1)
    )  # so the query is a small part
    for candidate in (_UNMOVED, enlarged):
        align(QueryPicture(picture).described, _alone(picture), candidate)


def _compare_pixels(picture: Picture) -> None:
    side = PicturePlanes(DecodedPicture.of(picture), _BOX, _BOX).colors.side
    compare_pixels(side, side, np.eye(3), 1.0)
    compare_print(side, side.mips[0], side, side.mips[0], np.eye(3), 1.0)


def _place(picture: Picture) -> None:
    boxes_around(plane := DecodedPicture.of(picture).planes[0])
    share_within(_BOX, np.eye(3), _BOX)
    match_geometry(np.array([_BOX, _BOX]), plane, picture.pixels, _OUTLINE, np.eye(3))


def _inspect(picture: Picture) -> None:
    decoded = DecodedPicture.of(picture)
    inspect_candidate(PicturePlanes(decoded, _BOX, _BOX), decoded, Alignment(_UNMOVED, np.eye(3), 1.0))


STEPS = (_propose, _align, _compare_unmoved, _compare_pixels, _place, _inspect)
"""A helper begins with the last, which takes the longest to compile."""
