"""The search for copies, from the cheapest question to the dearest.

Is it the same file, or the same picture? Does a quick look at the thumbnail find an edit? And while the
answer has room: does a closer look find a picture inside it, or around it? Only a full answer ends the
search, since even the query's own file says nothing of what else is stored. `region` adds one dear look, for
the pictures of which the query is a small part.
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
from palettedb.methods.copies.alignment.candidates import Candidate, candidates
from palettedb.methods.copies.features import backdrop
from palettedb.methods.copies.features.columns import DescribedQuery
from palettedb.methods.copies.features.detail import DETAIL
from palettedb.methods.copies.features.feature import COPY_FEATURE
from palettedb.methods.copies.query_picture import QueryPicture
from palettedb.methods.copies.retrieval.shortlist import (
    by_backdrop,
    close_shortlist,
    region_shortlist,
    shortlist,
)
from palettedb.methods.copies.verification import matches
from palettedb.methods.copies.verification.decoded_picture import DecodedPictures
from palettedb.methods.copies.verification.inspection import PicturePlanes
from palettedb.methods.copies.verification.judgement import Judgement
from palettedb.methods.copies.verification.verify import (
    CONVINCING_KEYPOINTS,
    EXHAUSTIVE,
    LAYOUT_WEIGHT,
    REGION_LAYOUT_WEIGHT,
    SearchLimits,
    Verification,
    verify,
)
from palettedb.methods.identity import distinct_files, rows_of_file, rows_sharing_file
from palettedb.pictures.picture import Picture
from palettedb_core.options import DEFAULT_K
from palettedb_core.relations import EDITED, IDENTICAL, LOOKALIKE, RELATED, SAME, Relation, admits

Files: TypeAlias = dict[int, bytes]  # the digest at each position

_MISSES, _REJECTIONS = 12, 5
_REGION_MISSES, _REGION_REJECTIONS = 100, 24
_WELL_SEEN = 0.7  # a zoom, at which the query's thumbnail shows as much of a candidate as a closer look would


def find_copies(
    picture: Picture,
    view: View,
    k: int,
    weights: Weights,
    level: Relation | None,
    exact: bool = False,
    suggested: Sequence[int] = (),
    may_be_region: bool = False,
) -> list[Judgement]:
    """The rows within the level, and perhaps further ones. The `suggested` rows are candidates too."""
    query, more = QueryPicture(picture), max(k - DEFAULT_K, 0)
    limits = (
        EXHAUSTIVE if exact else SearchLimits(2 * (DEFAULT_K + more), _MISSES + more, _REJECTIONS + more, k)
    )
    copy_search = CopySearch(query, view, weights, level, limits)
    if exact:
        positions = np.flatnonzero(view.allowed)
    else:
        positions = same.near_layouts(view, query.layout, same.CANDIDATES + more)
        if admits(level, EDITED):
            lists = [shortlist(each.described, view, k) for each in (query, query.on_other_ground) if each]
            lists += [positions.tolist(), list(suggested), by_backdrop(query.described, view)]
            positions = np.array(sorted(set(chain(*lists))), np.int64)
    copy_search.look(positions)
    if admits(level, EDITED) and may_be_region and copy_search.copies < limits.room:
        copy_search.look_for_wholes(
            positions if exact else np.union1d(positions, region_shortlist(query.as_region, view, k))
        )
    if admits(level, EDITED) and copy_search.copies < limits.room:
        copy_search.look_closely(positions if exact else close_shortlist(query.closely[0], view, k))
    return copy_search.results()


class CopySearch:
    """What one search has found so far. A file stored under many ids is judged once."""

    def __init__(
        self, query: QueryPicture, view: View, weights: Weights, level: Relation | None, limits: SearchLimits
    ) -> None:
        self._query, self._view, self._stored = query, view, DecodedPictures(view)
        self._weights, self._level, self._limits = weights, level, limits
        self._identical = rows_of_file(view, query.picture.digest)
        self._judged: dict[bytes, Judgement] = {}  # this and the next three are by the file's digest
        self._copies: set[bytes] = set()
        self._own = {query.picture.digest[:16]}
        self._settled = set(self._own)
        self._rejections = 0  # of pictures that were well seen

    @property
    def copies(self) -> int:
        return bool(self._identical) + len(self._copies)

    def look(self, positions: Array) -> None:
        query, files = self._query, distinct_files(self._view, positions)
        if files and admits(self._level, SAME):
            self._look_for_same(files)
        if files and admits(self._level, EDITED):
            self._look_quickly(query, files, self._settled)
            self._look_on_other_ground(files)

    def look_closely(self, positions: Array) -> None:
        files, (described, shown) = distinct_files(self._view, positions), self._query.closely
        rows, misses = self._unsettled(files, self._settled), self._limits.misses
        ranked = candidates(described, self._view, rows, LAYOUT_WEIGHT, CONVINCING_KEYPOINTS, misses)
        if self._rejections >= self._limits.rejections:  # more of a family would only be more chances to err
            ranked = filterfalse(_is_life_size, ranked)
        self._verify(described, shown, ranked, files, self._limits)

    def look_for_wholes(self, positions: Array) -> None:
        """Judge the rows of which the query may be a small part. The quick look may have misplaced it."""
        files, query, usual = distinct_files(self._view, positions), self._query, self._limits
        limits = replace(
            usual, misses=usual.misses + _REGION_MISSES, rejections=usual.rejections + _REGION_REJECTIONS
        )
        rows = self._unsettled(files, self._own)
        ranked = candidates(query.as_region, self._view, rows, REGION_LAYOUT_WEIGHT, misses=limits.misses)
        self._verify(query.as_region, query.shown, ranked, files, limits)

    def results(self) -> list[Judgement]:
        results = [Judgement(position, IDENTICAL, matches.IDENTICAL) for position in self._identical]
        for file, each in self._judged.items():
            rows = rows_sharing_file(self._view, each.position, file)
            results += [each if row == each.position else replace(each, position=row) for row in rows]
        return results

    def _unsettled(self, files: Files, settled: set[bytes]) -> Array:
        rows = [at for at, file in files.items() if file not in settled and file not in self._copies]
        return np.array(rows, np.int64)

    def _look_for_same(self, files: Files) -> None:
        query, picture, rows = self._query, self._query.picture, self._unsettled(files, self._settled)
        possible = same.could_be_same(self._view, rows, query.layout, picture.width, picture.height)
        for each in same.same_among(query, self._stored, possible, self._limits is EXHAUSTIVE):
            self._judged[file := files[each.position]] = each
            if each.relation == SAME:
                self._copies.add(file)
            elif each.relation == RELATED:
                self._settled.add(file)

    def _look_quickly(self, query: QueryPicture, files: Files, settled: set[bytes]) -> None:
        rows, misses = self._unsettled(files, settled), self._limits.misses
        ranked = candidates(query.described, self._view, rows, LAYOUT_WEIGHT, misses=misses)
        self._verify(query.described, query.shown, ranked, files, self._limits)

    def _verify(
        self,
        described: DescribedQuery,
        shown: PicturePlanes,
        ranked: Iterable[Candidate],
        files: Files,
        limits: SearchLimits,
    ) -> None:
        wants_related = admits(self._level, RELATED)
        found = verify(
            described, shown, self._stored, ranked, self._weights, limits, wants_related, self.copies
        )
        self._record(found, files)

    def _record(self, found: Iterable[Verification], files: Files) -> None:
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

    def _look_on_other_ground(self, files: Files) -> None:
        """Lays whichever picture of a pair is transparent on its other ground."""
        query, view, own = self._query, self._view, self._own
        if other := query.on_other_ground:
            self._look_quickly(other, files, own)
        elif backdrop.may_be_on_other_ground(query.described.mips[0]):
            rows = self._unsettled(files, own)
            for position in rows[view.segments.gather(backdrop.LAYOUT, rows).any(axis=1)].tolist():
                alone, first = DecodedPictures(_on_other_ground(view, position)), np.zeros(1, np.int64)
                ranked = candidates(query.described, alone.view, first, LAYOUT_WEIGHT)
                for each in verify(
                    query.described, query.shown, alone, ranked, self._weights, EXHAUSTIVE, False
                ):
                    judged = each.judged and replace(each.judged, position=position)
                    self._record([replace(each, judged=judged)], {0: files[position]})


def _is_life_size(candidate: Candidate) -> bool:
    left, top, right, bottom = candidate.outline[:4].tolist()
    zoom = local_shape(candidate.hypotheses[0], (left + right) / 2, (top + bottom) / 2)[0]
    return _WELL_SEEN < zoom < 1 / _WELL_SEEN


def _on_other_ground(view: View, position: int) -> View:
    """A view of one transparent picture, laid on its other ground."""
    thumbnail, extra = view.thumbnail(position), view.extra(position, DETAIL.name)
    picture = Picture(thumbnail, 0, 0, b"", {DETAIL.name: extra or b""})
    other = backdrop.on_other_ground(picture) or picture
    return view_of([COPY_FEATURE.describe(other, {})], [COPY_FEATURE], {}, lambda _: other.thumbnail)
