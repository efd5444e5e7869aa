"""`region`: the pictures that contain the query as a part."""

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import USUAL, Found, Method, Query, Weights, leading
from palettedb.methods.copies import COPIES
from palettedb.methods.copies.aligning.candidates import align, candidates
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.feature import describe_query
from palettedb.methods.copies.judging import verdict
from palettedb.methods.copies.judging.inspection import Inspected, inspect_candidate
from palettedb.methods.copies.judging.matches import IDENTICAL, match_of
from palettedb.methods.copies.judging.verifying import sums_of
from palettedb.methods.copies.shortlisting.shortlist import by_keypoints, by_layout
from palettedb.methods.identity import by_file
from palettedb.methods.similar import SIMILAR
from palettedb_core.cancellation import checkpoint
from palettedb_core.options import QueryOptions
from palettedb_core.results import Match

KEYPOINTS = 140
SIZE_BIAS = 2.5  # a detail is enlarged, so its large keypoints are those that the whole picture has
LOOKUPS = 200_000
BY_KEYPOINTS = 1500
WHOLE_PICTURES = 16  # by layout and by `similar`, for a query that is most of a picture
ALIGNED = 140
LAYOUT_WEIGHT = 0.1
REJECTIONS = 12  # three times as many while nothing is found
LEAST_QUERY_SHARE = 0.6
LEAST_STRENGTH = 0.6
CONVINCING = 5.0  # agreeing keypoints, with which half that strength will do
MOST_SQUASH = 1.4  # without them: any edge fits any other if it may be stretched


class _Container(NamedTuple):
    position: int
    strength: float
    match: Match
    sums: Array | None  # for the verdict

    def found(self, weights: Weights) -> Found:
        if self.match.identical:
            return Found(self.position, self.strength, "identical", self.match)
        is_copy = self.sums is not None and verdict.margin(self.sums, weights) > 0
        return Found(self.position, self.strength, "edited" if is_copy else "related", self.match)


class Region(Method):
    """A hit's score is the correlation of detail, less what chance explains."""

    name = "region"
    parts = (COPIES,)
    parameters = COPIES.parameters
    verifies = True

    def search(
        self, query: Query, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        return leading([each.found(weights) for each in _containers(query, view, k, options.exact)], k)

    def rehearse(self, query: Query, view: View, k: int) -> Callable[[Weights], list[Found]]:
        containers = _containers(query, view, k, False)
        return lambda weights: leading([each.found(weights) for each in containers], k)


def _shortlist(query: Query, described: DescribedQuery, view: View, k: int) -> Array:
    lookalikes = SIMILAR.search(query, view, WHOLE_PICTURES + k, SIMILAR.defaults())
    shortlists = (
        by_keypoints(described, view, BY_KEYPOINTS + k, LOOKUPS),
        by_layout(described, view, WHOLE_PICTURES + k, LOOKUPS // 4),
        np.array([hit.position for hit in lookalikes], np.int64),
    )
    return np.unique(np.concatenate(shortlists))


def _containers(query: Query, view: View, k: int, exact: bool) -> list[_Container]:
    described = describe_query(query.picture, KEYPOINTS, SIZE_BIAS)
    everything = exact or view.count <= BY_KEYPOINTS
    positions = np.flatnonzero(view.allowed) if everything else _shortlist(query, described, view, k)
    identical, rows = by_file(view, positions, query.picture.digest)
    found = [_Container(position, 1.0, IDENTICAL, None) for position in identical]
    waiting, aligned = candidates(described, view, np.array(list(rows), int), LAYOUT_WEIGHT), []
    for candidate in islice(waiting, None if exact else ALIGNED + k):
        checkpoint()
        if each := align(described, view, candidate):
            aligned.append(each)
    failures = 0
    for each in sorted(aligned, key=lambda each: -each.fit - 0.05 * each.candidate.keypoints):
        if not exact and (failures >= REJECTIONS * (1 if found else 3) or len(found) >= k + REJECTIONS):
            break
        checkpoint()
        inspected = inspect_candidate(described, query.picture.pixels, view, each)
        if inspected and (strength := _strength(inspected)):
            match, sums = match_of(described, inspected), sums_of(inspected)
            found += [_Container(row, strength, match, sums) for row in rows[each.candidate.position]]
        else:
            failures += 1
    return found


def _strength(inspected: Inspected) -> float:
    """0 unless the stored picture contains the query."""
    evidence = inspected.evidence
    strength = (
        evidence.least_correlation - evidence.bending_gain - 3 / math.sqrt(evidence.structure.support + 1)
    )
    if inspected.candidate.keypoints > CONVINCING:
        passes = strength > LEAST_STRENGTH / 2
    else:
        passes = strength > LEAST_STRENGTH and evidence.squash < MOST_SQUASH
    return strength if passes and evidence.query_share > LEAST_QUERY_SHARE else 0.0


REGION = Region()
