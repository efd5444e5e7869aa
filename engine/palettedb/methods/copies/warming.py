"""The stages of verifying, each without those before it, so that several processes can compile them."""

import numpy as np

from palettedb.indexes.view import View
from palettedb.methods.base import view_of
from palettedb.methods.copies.aligning.candidates import Aligned, Candidate, align, candidates
from palettedb.methods.copies.aligning.ransac import HYPOTHESES
from palettedb.methods.copies.describing.columns import OUTLINE_BYTES
from palettedb.methods.copies.describing.feature import COPY_FEATURE
from palettedb.methods.copies.judging.boxes import boxes_around
from palettedb.methods.copies.judging.explanation import Explanation
from palettedb.methods.copies.judging.inspection import Shown, inspect_candidate
from palettedb.methods.copies.judging.overlaying import fine_and_coarse
from palettedb.methods.copies.judging.placing import placed
from palettedb.methods.copies.judging.rendition import Rendition
from palettedb.methods.copies.judging.sameness import detail_strain, thumbnail_strain
from palettedb.methods.copies.subject import Subject
from palettedb.pictures.picture import Picture

_FIRST = np.zeros(1, np.int64)
_OUTLINE = np.array([0, 0] + [16] * (OUTLINE_BYTES - 2), np.uint8)
_UNMOVED = Candidate(
    0, _OUTLINE, np.array([np.eye(3)] * HYPOTHESES), np.ones(HYPOTHESES, np.float32), 1, 1, 1
)


def _alone(picture: Picture) -> View:
    return view_of([COPY_FEATURE.describe(picture, {})], [COPY_FEATURE], {}, lambda _: picture.thumbnail)


def _compare_frames(picture: Picture) -> None:
    rendition, explanation = Rendition.of(picture), Explanation()
    thumbnail_strain(rendition, rendition, explanation)
    detail_strain(rendition, rendition, explanation)


def _propose(picture: Picture) -> None:
    next(candidates(Subject(picture).described, _alone(picture), _FIRST, 0.0))


def _align(picture: Picture) -> None:
    enlarged = _UNMOVED._replace(hypotheses=_UNMOVED.hypotheses * (100, 100, 1))  # so the query is a detail
    for candidate in (_UNMOVED, enlarged):
        align(Subject(picture).described, _alone(picture), candidate)


def _compare_pixels(picture: Picture) -> None:
    plane = Rendition.of(picture).planes[0]
    fine_and_coarse(plane, plane, np.ones_like(plane))


def _place(picture: Picture) -> None:
    boxes_around(plane := Rendition.of(picture).planes[0])
    placed(np.array([_OUTLINE[:4]] * 2, np.float64), plane, picture.pixels, _OUTLINE, np.eye(3))


def _inspect(picture: Picture) -> None:
    rendition, box = Rendition.of(picture), _OUTLINE[:4].astype(np.float64)
    inspect_candidate(Shown(rendition, box, box), rendition, Aligned(_UNMOVED, np.eye(3), 1.0))


STEPS = (_propose, _align, _compare_frames, _compare_pixels, _place, _inspect)
"""A helper begins with the last, which takes the longest to compile."""
