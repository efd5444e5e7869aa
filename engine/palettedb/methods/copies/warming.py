"""The stages of verifying, each without those before it, so that several processes can compile them.

Each is given a picture, and a view whose first row is that picture.
"""

import numpy as np

from palettedb.indexes.view import View
from palettedb.methods.copies.aligning.candidates import Aligned, Candidate, align, candidates
from palettedb.methods.copies.aligning.ransac import HYPOTHESES
from palettedb.methods.copies.judging.inspection import inspect_candidate
from palettedb.methods.copies.judging.matches import match_of
from palettedb.methods.copies.judging.overlaying import fine_and_coarse
from palettedb.methods.copies.judging.rendition import Rendition
from palettedb.methods.copies.judging.sameness import detail_strain
from palettedb.methods.copies.subject import Subject
from palettedb.pictures.picture import Picture

_FIRST = np.zeros(1, np.int64)


def _unmoved(view: View) -> Candidate:
    outline, hypotheses = (
        view.segments.gather("copies.outline", _FIRST)[0],
        np.array([np.eye(3)] * HYPOTHESES),
    )
    return Candidate(0, outline, hypotheses, np.ones(HYPOTHESES, np.float32), 1.0, 1.0, 1.0)


def _compare_print(picture: Picture, view: View) -> None:
    detail_strain(Rendition.of(picture), Rendition.at(view, 0))


def _propose(picture: Picture, view: View) -> None:
    next(candidates(Subject(picture).described, view, _FIRST, 0.0))


def _align(picture: Picture, view: View) -> None:
    align(Subject(picture).described, view, _unmoved(view))


def _compare_pixels(picture: Picture, view: View) -> None:
    plane = Rendition.of(picture).planes[0]
    fine_and_coarse(plane, plane, np.ones_like(plane))


def _inspect(picture: Picture, view: View) -> None:
    subject = Subject(picture)
    if inspected := inspect_candidate(
        subject.shown, Rendition.at(view, 0), Aligned(_unmoved(view), np.eye(3), 1.0)
    ):
        match_of(subject.described, inspected)


STEPS = (_compare_print, _propose, _align, _compare_pixels, _inspect)
