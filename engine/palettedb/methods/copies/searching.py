"""The search for copies, from the cheapest question to the dearest.

Is it the same file, or the same frame? Does a quick look at the thumbnail find an edit? And while the answer
has room: does a closer look find a picture inside it, or around it? Only a full answer ends the search,
since even the query's own file says nothing of what else is stored. `region` adds one dear look, for the
pictures of which the query is a small detail.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, filterfalse
from typing import TypeAlias

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.geometry import local_shape
from palettedb.methods.base import Weights, view_of
from palettedb.methods.copies import same
from palettedb.methods.copies.aligning.candidates import Candidate, candidates
from palettedb.methods.copies.describing import backdrop
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.detail import DETAIL
from palettedb.methods.copies.describing.feature import COPY_FEATURE
from palettedb.methods.copies.judging import matches
from palettedb.methods.copies.judging.inspection import Shown
from palettedb.methods.copies.judging.judged import Judged
from palettedb.methods.copies.judging.rendition import Renditions
from palettedb.methods.copies.judging.verifying import (
    CONVINCING_KEYPOINTS,
    DETAIL_LAYOUT_WEIGHT,
    EXHAUSTIVE,
    LAYOUT_WEIGHT,
    Effort,
    Verified,
    verify,
)
from palettedb.methods.copies.shortlisting.shortlist import (
    by_backdrop,
    close_shortlist,
    detail_shortlist,
    shortlist,
)
from palettedb.methods.copies.subject import Subject
from palettedb.methods.identity import distinct_files, rows_of_file, rows_sharing_file
from palettedb.pictures.picture import Picture
from palettedb_core.options import DEFAULT_K
from palettedb_core.relations import EDITED, IDENTICAL, LOOKALIKE, RELATED, SAME, Relation, admits

Files: TypeAlias = dict[int, bytes]  # the digest at each position

_MISSES, _REJECTIONS = 12, 5
_DETAIL_MISSES, _DETAIL_REJECTIONS = 100, 24
_WELL_SEEN = 0.7  # a zoom, at which the query's thumbnail shows as much of a candidate as a closer look would


def search(
    picture: Picture,
    view: View,
    k: int,
    weights: Weights,
    level: Relation | None,
    exact: bool = False,
    suggested: Sequence[int] = (),
    may_be_detail: bool = False,
) -> list[Judged]:
    """The rows within the level, and perhaps further ones. The `suggested` rows are candidates too."""
    subject, more = Subject(picture), max(k - DEFAULT_K, 0)
    effort = EXHAUSTIVE if exact else Effort(2 * (DEFAULT_K + more), _MISSES + more, _REJECTIONS + more, k)
    judging = Judging(subject, view, weights, level, effort)
    if exact:
        positions = np.flatnonzero(view.allowed)
    else:
        positions = same.near_frames(view, subject.frame, same.CANDIDATES + more)
        if admits(level, EDITED):
            lists = [shortlist(each.described, view, k) for each in (subject, subject.on_black) if each]
            lists += [positions.tolist(), list(suggested), by_backdrop(subject.described, view)]
            positions = np.array(sorted(set(chain(*lists))), np.int64)
    judging.look(positions)
    if admits(level, EDITED) and may_be_detail and judging.copies < effort.room:
        judging.look_for_wholes(
            positions if exact else np.union1d(positions, detail_shortlist(subject.as_detail, view, k))
        )
    if admits(level, EDITED) and judging.copies < effort.room:
        judging.look_closely(positions if exact else close_shortlist(subject.closely[0], view, k))
    return judging.results()


class Judging:
    """What one search has found so far. A file stored under many ids is judged once."""

    def __init__(
        self, subject: Subject, view: View, weights: Weights, level: Relation | None, effort: Effort
    ) -> None:
        self._subject, self._view, self._stored = subject, view, Renditions(view)
        self._weights, self._level, self._effort = weights, level, effort
        self._identical = rows_of_file(view, subject.picture.digest)
        self._judged: dict[bytes, Judged] = {}  # this and the next three are by the file's digest
        self._copies: set[bytes] = set()
        self._own = {subject.picture.digest[:16]}
        self._settled = set(self._own)
        self._rejections = 0  # of pictures that were well seen

    @property
    def copies(self) -> int:
        return bool(self._identical) + len(self._copies)

    def look(self, positions: Array) -> None:
        subject, files = self._subject, distinct_files(self._view, positions)
        if files and admits(self._level, SAME):
            self._look_for_same(files)
        if files and admits(self._level, EDITED):
            self._look_quickly(subject, files, self._settled)
            self._look_on_black(files)

    def look_closely(self, positions: Array) -> None:
        files, (described, shown) = distinct_files(self._view, positions), self._subject.closely
        ranked = candidates(described, self._view, self._unsettled(files, self._settled), LAYOUT_WEIGHT)
        if self._rejections >= self._effort.rejections:  # more of a family would only be more chances to err
            ranked = filterfalse(_is_life_size, ranked)
        self._verify(
            described, shown, ranked, files, replace(self._effort, least_keypoints=CONVINCING_KEYPOINTS)
        )

    def look_for_wholes(self, positions: Array) -> None:
        """Those of which the query is a small detail. The quick look may have misplaced it in them."""
        files, subject, usual = distinct_files(self._view, positions), self._subject, self._effort
        ranked = candidates(
            subject.as_detail, self._view, self._unsettled(files, self._own), DETAIL_LAYOUT_WEIGHT
        )
        effort = replace(
            usual, misses=usual.misses + _DETAIL_MISSES, rejections=usual.rejections + _DETAIL_REJECTIONS
        )
        self._verify(subject.as_detail, subject.shown, ranked, files, effort)

    def results(self) -> list[Judged]:
        results = [Judged(position, IDENTICAL, matches.IDENTICAL) for position in self._identical]
        for file, each in self._judged.items():
            rows = rows_sharing_file(self._view, each.position, file)
            results += [each if row == each.position else replace(each, position=row) for row in rows]
        return results

    def _unsettled(self, files: Files, settled: set[bytes]) -> Array:
        rows = [at for at, file in files.items() if file not in settled and file not in self._copies]
        return np.array(rows, np.int64)

    def _look_for_same(self, files: Files) -> None:
        subject, picture, rows = self._subject, self._subject.picture, self._unsettled(files, self._settled)
        possible = same.could_be_same(self._view, rows, subject.frame, picture.width, picture.height)
        for each in same.same_among(subject, self._stored, possible, self._effort is EXHAUSTIVE):
            self._judged[file := files[each.position]] = each
            if each.relation == SAME:
                self._copies.add(file)
            elif each.relation == RELATED:
                self._settled.add(file)

    def _look_quickly(self, subject: Subject, files: Files, settled: set[bytes]) -> None:
        ranked = candidates(subject.described, self._view, self._unsettled(files, settled), LAYOUT_WEIGHT)
        self._verify(subject.described, subject.shown, ranked, files, self._effort)

    def _verify(
        self,
        described: DescribedQuery,
        shown: Shown,
        ranked: Iterable[Candidate],
        files: Files,
        effort: Effort,
    ) -> None:
        wants_related = admits(self._level, RELATED)
        found = verify(
            described, shown, self._stored, ranked, self._weights, effort, wants_related, self.copies
        )
        self._record(found, files)

    def _record(self, found: Iterable[Verified], files: Files) -> None:
        for each in found:
            inspected, file = each.inspected, files[each.inspected.candidate.position]
            earlier = self._judged.get(file)
            if each.judged and (each.is_copy or earlier is None or earlier.relation == LOOKALIKE):
                self._judged[file] = each.judged
                if earlier and not each.judged.match.differences:
                    match = replace(each.judged.match, differences=earlier.match.differences)
                    self._judged[file] = replace(each.judged, match=match)
            if each.is_copy:
                self._copies.add(file)
            elif inspected.zoom > _WELL_SEEN:
                self._settled.add(file)
                self._rejections += 1

    def _look_on_black(self, files: Files) -> None:
        """Lays whichever picture of a pair is transparent on black."""
        subject, view, own = self._subject, self._view, self._own
        if dark := subject.on_black:
            self._look_quickly(dark, files, own)
        elif backdrop.may_be_on_black(subject.described.mips[0]):
            rows = self._unsettled(files, own)
            for position in rows[view.segments.gather(backdrop.LAYOUT, rows).any(axis=1)].tolist():
                alone, first = Renditions(_on_black(view, position)), np.zeros(1, np.int64)
                ranked = candidates(subject.described, alone.view, first, LAYOUT_WEIGHT)
                for each in verify(
                    subject.described, subject.shown, alone, ranked, self._weights, EXHAUSTIVE, False
                ):
                    judged = each.judged and replace(each.judged, position=position)
                    self._record([replace(each, judged=judged)], {0: files[position]})


def _is_life_size(candidate: Candidate) -> bool:
    left, top, right, bottom = candidate.outline[:4].tolist()
    zoom = local_shape(candidate.hypotheses[0], (left + right) / 2, (top + bottom) / 2)[0]
    return _WELL_SEEN < zoom < 1 / _WELL_SEEN


def _on_black(view: View, position: int) -> View:
    """A view of one transparent picture, laid on black."""
    thumbnail, extra = view.thumbnail(position), view.extra(position, DETAIL.name)
    picture = Picture(thumbnail, 0, 0, b"", {DETAIL.name: extra or b""})
    dark = backdrop.on_black(picture) or picture
    return view_of([COPY_FEATURE.describe(dark, {})], [COPY_FEATURE], {}, lambda _: dark.thumbnail)
