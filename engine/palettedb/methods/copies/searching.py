"""The search for copies, from the cheapest question to the dearest.

Is it the same file, or the same frame? Does a quick look at the thumbnail find an edit? And only if that
leaves much of the query unexplained: does a closer look find a picture inside it, or around it?
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeAlias

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Weights, view_of
from palettedb.methods.copies import same
from palettedb.methods.copies.describing import backdrop
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.detail import DETAIL
from palettedb.methods.copies.describing.feature import COPY_FEATURE
from palettedb.methods.copies.describing.frames import ORIENTATIONS
from palettedb.methods.copies.judging import matches
from palettedb.methods.copies.judging.inspection import Shown
from palettedb.methods.copies.judging.judged import Judged
from palettedb.methods.copies.judging.rendition import Renditions
from palettedb.methods.copies.judging.verifying import (
    CONVINCING_KEYPOINTS,
    EXHAUSTIVE,
    Effort,
    Verified,
    verify,
)
from palettedb.methods.copies.shortlisting.shortlist import by_backdrop, close_shortlist, shortlist
from palettedb.methods.copies.subject import Subject
from palettedb.methods.identity import distinct_files, rows_of_file, rows_sharing_file
from palettedb.pictures.picture import Picture
from palettedb_core.options import DEFAULT_K
from palettedb_core.relations import EDITED, IDENTICAL, LOOKALIKE, RELATED, SAME, Relation, admits

Files: TypeAlias = dict[int, bytes]  # the digest at each position

_MISSES, _REJECTIONS = 12, 5
_EXPLAINED = 0.8  # the share of a query's content that its copies must cover for the quick look to be enough
_MORE_THAN_CORNERS = 6.0  # keypoints; a closer look can lay any small rectangle on any other by four
_WELL_SEEN = 0.7  # a zoom, at which the query's thumbnail shows as much of a candidate as a closer look would


def search(
    picture: Picture,
    view: View,
    k: int,
    weights: Weights,
    level: Relation | None,
    exact: bool = False,
    suggested: Sequence[int] = (),
) -> list[Judged]:
    """The rows within the level, and perhaps further ones. The `suggested` rows are candidates too."""
    subject, more = Subject(picture), max(k - DEFAULT_K, 0)
    effort = EXHAUSTIVE if exact else Effort(2 * (DEFAULT_K + more), _MISSES + more, _REJECTIONS + more)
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
    if judging.is_open:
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
        self._judged: dict[bytes, Judged] = {}  # this and the next two are by the file's digest
        self._copies: set[bytes] = set()
        self._settled = {subject.picture.digest[:16]}
        self._explained = float(bool(self._identical))

    @property
    def is_open(self) -> bool:
        return admits(self._level, EDITED) and self._explained < _EXPLAINED

    def look(self, positions: Array) -> None:
        subject, files = self._subject, distinct_files(self._view, positions)
        if files and admits(self._level, SAME):
            self._look_for_same(files)
        if files and admits(self._level, EDITED):
            self._verify(subject, (subject.described, subject.shown), files, self._settled, self._effort)
            self._look_on_black(files)

    def look_closely(self, positions: Array) -> None:
        files = distinct_files(self._view, positions)
        effort = replace(
            self._effort, least_keypoints=CONVINCING_KEYPOINTS, least_for_a_copy=_MORE_THAN_CORNERS
        )
        self._verify(self._subject, self._subject.closely, files, self._settled, effort)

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
                self._explained = 1.0
            elif each.relation == RELATED:
                self._settled.add(file)

    def _verify(
        self,
        subject: Subject,
        look: tuple[DescribedQuery, Shown],
        files: Files,
        settled: set[bytes],
        effort: Effort,
    ) -> None:
        rows, wants_related = self._unsettled(files, settled), admits(self._level, RELATED)
        known = bool(self._identical) + len(self._copies)
        self._record(
            subject, verify(*look, self._stored, rows, self._weights, effort, wants_related, known), files
        )

    def _record(self, subject: Subject, found: Iterable[Verified], files: Files) -> None:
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
                self._explained += inspected.evidence.query_share / _content_share(subject)
            elif inspected.zoom > _WELL_SEEN:
                self._settled.add(file)

    def _look_on_black(self, files: Files) -> None:
        """Lays whichever picture of a pair is transparent on black."""
        subject, view, own = self._subject, self._view, {self._subject.picture.digest[:16]}
        if dark := subject.on_black:
            self._verify(dark, (dark.described, dark.shown), files, own, self._effort)
        elif backdrop.may_be_on_black(subject.described.mips[0]):
            rows = self._unsettled(files, own)
            for position in rows[view.segments.gather(backdrop.LAYOUT, rows).any(axis=1)].tolist():
                alone, first = Renditions(_on_black(view, position)), np.zeros(1, np.int64)
                for each in verify(
                    subject.described, subject.shown, alone, first, self._weights, EXHAUSTIVE, False
                ):
                    judged = each.judged and replace(each.judged, position=position)
                    self._record(subject, [replace(each, judged=judged)], {0: files[position]})


def _content_share(subject: Subject) -> float:
    """Of the query's box, the part that is not the empty canvas around a turned picture."""
    (left, top, right, bottom), frames = subject.described.boxes[-1].tolist(), subject.described.frames
    least: float = min(abs(a * d - b * c) for (a, b, _), (c, d, _), _ in frames[::ORIENTATIONS].tolist())
    return float(least / ((right - left) * (bottom - top)))


def _on_black(view: View, position: int) -> View:
    """A view of one transparent picture, laid on black."""
    thumbnail, extra = view.thumbnail(position), view.extra(position, DETAIL.name)
    picture = Picture(thumbnail, 0, 0, b"", {DETAIL.name: extra or b""})
    dark = backdrop.on_black(picture) or picture
    return view_of([COPY_FEATURE.describe(dark, {})], [COPY_FEATURE], {}, lambda _: dark.thumbnail)
