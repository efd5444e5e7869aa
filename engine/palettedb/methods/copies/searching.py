"""The search for copies, from the cheapest question to the dearest: the same file, frame, or picture."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import mips_of
from palettedb.methods.base import Weights
from palettedb.methods.copies import same
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.feature import describe_query, frame_code
from palettedb.methods.copies.describing.frames import working_plane
from palettedb.methods.copies.judging.matches import IDENTICAL, SAME_FRAME
from palettedb.methods.copies.judging.rendition import Rendition
from palettedb.methods.copies.judging.verifying import EXHAUSTIVE, Effort, Judged, verify
from palettedb.methods.copies.shortlisting.shortlist import USUAL_K, shortlist
from palettedb.methods.identity import by_file
from palettedb.pictures.picture import Picture
from palettedb_core.relations import EDITED, SAME, Relation, admits

MISSES = 12
REJECTIONS = 4


class Subject:
    """A picture that is searched for. Each description of it is made when first wanted."""

    def __init__(self, picture: Picture) -> None:
        self.picture, self.rendition = picture, Rendition.of(picture)

    @cached_property
    def frame(self) -> Array:
        return frame_code(mips_of(working_plane(self.picture.pixels)))

    @cached_property
    def described(self) -> DescribedQuery:
        return describe_query(self.picture)


def search(
    picture: Picture,
    view: View,
    k: int,
    weights: Weights,
    level: Relation | None,
    exact: bool = False,
    suggested: Sequence[int] = (),
) -> list[Judged]:
    """The rows that have a relation within the level. The `suggested` ones are candidates too."""
    subject, more = Subject(picture), max(k - USUAL_K, 0)
    if exact:
        return judge(subject, view, np.flatnonzero(view.allowed), weights, level, EXHAUSTIVE)
    positions = same.near_frames(view, subject.frame, same.CANDIDATES + more)
    if admits(level, EDITED):
        others = shortlist(subject.described, view, k)
        positions = np.unique(np.concatenate([positions, others, np.array(suggested, np.int64)]))
    effort = Effort(copies=2 * (USUAL_K + more), misses=MISSES + more, rejections=REJECTIONS + more)
    return judge(subject, view, positions, weights, level, effort)


def judge(
    subject: Subject, view: View, positions: Array, weights: Weights, level: Relation | None, effort: Effort
) -> list[Judged]:
    """Every identical file, and those of the rows that have a relation within the level."""
    picture = subject.picture
    identical, rows = by_file(view, positions, picture.digest)
    files, results = np.array(list(rows), np.int64), []
    if admits(level, SAME):
        possible = same.could_be_same(view, files, subject.frame, picture.width, picture.height)
        strains = same.same_among(subject.rendition, view, possible, effort is EXHAUSTIVE)
        results += [Judged(position, None, SAME_FRAME, strain) for position, strain in strains.items()]
        files = files[~np.isin(files, list(strains))] if strains else files
    if admits(level, EDITED):
        known = len(identical) + len(results)
        results += verify(subject.described, picture.pixels, view, files, weights, effort, known)
    every_row = [replace(each, position=row) for each in results for row in rows[each.position]]
    return [Judged(position, None, IDENTICAL) for position in identical] + every_row
