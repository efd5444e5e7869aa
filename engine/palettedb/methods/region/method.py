"""`region`: the pictures that contain the query as a part, and its copies, which a loose box holds."""

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from palettedb.indexes.postings import Reach
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import USUAL, Found, Method, Query, Weights, leading
from palettedb.methods.copies import COPIES, searching
from palettedb.methods.copies.aligning.candidates import align, candidates
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.feature import Scale, at_scales
from palettedb.methods.copies.judging import verdict
from palettedb.methods.copies.judging.inspection import Inspected, inspect_candidate
from palettedb.methods.copies.judging.judged import Judged
from palettedb.methods.copies.judging.matches import match_of
from palettedb.methods.copies.judging.rendition import Rendition
from palettedb.methods.copies.method import LENIENT
from palettedb.methods.copies.shortlisting.shortlist import by_keypoints, by_layout
from palettedb.methods.copies.subject import Subject
from palettedb.methods.identity import distinct_files, rows_sharing_file
from palettedb.methods.similar import SIMILAR
from palettedb_core.cancellation import checkpoint
from palettedb_core.options import QueryOptions
from palettedb_core.relations import EDITED, RELATED, admits

# A detail is enlarged, so it is described at the sizes that it may have in a thumbnail.
SCALES = (Scale(41, 40, 0.0), Scale(57, 50, 0.0), Scale(80, 50, 0.5), Scale(120, 50, 1.5))
BY_KEYPOINTS, _REACH = 500, Reach(probes=4000, slack=4.0, crowd=64)
_WHOLE_PICTURES, _LAYOUT_BUDGET = 16, 50_000  # for a query that is most of a picture
_ALIGNED = 100
_LAYOUT_WEIGHT, _FIT_A_KEYPOINT = 0.1, 0.05
_REJECTIONS = 12  # three times as many while nothing is found

_LEAST_QUERY_SHARE = 0.6
_CHANCE = 3  # standard errors of a correlation
_LEAST_STRENGTH = 0.5
_MOST_SQUASH = 1.5  # any edge fits any other if it may be stretched
_MOST_RECOLORED, _MOST_RESHADED = 3.3, 11.0
_MOST_OVERLAID, _MOST_LONE = 0.1, 0.05
_LEAST_CORNERS = 0.15
# So many agreeing keypoints excuse an edit, except in a simple drawing, whose corners fit any other's.
_CONVINCING, _LEAST_RICHNESS, _CONVINCED_STRENGTH, _CONVINCED_OVERLAID = 8.0, 2.3, 0.3, 0.35


class _Container(NamedTuple):
    judged: Judged
    strength: float

    def found(self, weights: Weights) -> Found:
        found = self.judged.found(weights)
        return Found(
            self.judged.position, self.strength, found.relation if found else RELATED, self.judged.match
        )


class Region(Method):
    """A copy has its usual score, and any other hit the correlation of detail, less what chance explains."""

    name = "region"
    parts = (COPIES,)
    parameters = COPIES.parameters
    verifies = True

    def search(
        self, query: Query, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        containers = _containers(query, view, k, weights, options.exact)
        found = (each.found(weights) for each in containers)
        return leading([each for each in found if admits(options.level, each.relation)], k)

    def rehearse(self, query: Query, view: View, k: int) -> Callable[[Weights], list[Found]]:
        containers = _containers(query, view, k, LENIENT, False)
        return lambda weights: leading([each.found(weights) for each in containers], k)


def _shortlist(query: Query, described: DescribedQuery, view: View, k: int) -> Array:
    lookalikes = SIMILAR.search(query, view, _WHOLE_PICTURES + k, SIMILAR.defaults())
    shortlists = (
        by_keypoints(described, view, BY_KEYPOINTS + k, _REACH),
        by_layout(described, view, _WHOLE_PICTURES + k, _LAYOUT_BUDGET),
        np.array([hit.position for hit in lookalikes], np.int64),
    )
    return np.unique(np.concatenate(shortlists))


def _containers(query: Query, view: View, k: int, weights: Weights, exact: bool) -> list[_Container]:
    wholes = searching.search(query.picture, view, k, weights, EDITED, exact)
    found = [_Container(each, it.score) for each in wholes if (it := each.found(weights)) and it.is_copy]
    subject = Subject(query.picture)
    described = at_scales(subject.described, subject.described.mips[0], SCALES)
    everything = exact or view.count <= BY_KEYPOINTS
    positions = np.flatnonzero(view.allowed) if everything else _shortlist(query, described, view, k)
    files = distinct_files(
        view, np.setdiff1d(positions, np.array([each.judged.position for each in found], int))
    )
    waiting, aligned = candidates(described, view, np.array(list(files), np.int64), _LAYOUT_WEIGHT), []
    for candidate in islice(waiting, None if exact else _ALIGNED + k):
        checkpoint()
        if each := align(described, view, candidate):
            aligned.append(each)
    failures = 0
    for each in sorted(aligned, key=lambda each: -each.fit - _FIT_A_KEYPOINT * each.candidate.keypoints):
        if not exact and (failures >= _REJECTIONS * (1 if found else 3) or len(found) >= k + _REJECTIONS):
            break
        checkpoint()
        inspected = inspect_candidate(subject.shown, Rendition.at(view, each.candidate.position), each)
        if inspected and (strength := _strength(inspected)):
            match, sums = match_of(described, inspected), verdict.sums_of(inspected, weights)
            rows = rows_sharing_file(view, each.candidate.position, files[each.candidate.position])
            found += [_Container(Judged(row, RELATED, match, sums), strength) for row in rows]
        else:
            failures += 1
    return found


def _strength(inspected: Inspected) -> float:
    """0 unless the stored picture contains the query. With few keypoints, it must do so all but exactly."""
    evidence = inspected.evidence
    chance = _CHANCE / math.sqrt(evidence.structure.support + 1)
    strength = evidence.least_correlation - evidence.bending_gain - chance
    is_convincing = inspected.candidate.keypoints > _CONVINCING and evidence.richness > _LEAST_RICHNESS
    is_exact = (
        strength > _LEAST_STRENGTH
        and evidence.squash < _MOST_SQUASH
        and evidence.color_change < _MOST_RECOLORED
        and evidence.shade_change < _MOST_RESHADED
        and evidence.structure.lone < _MOST_LONE
        and evidence.structure.corners > _LEAST_CORNERS
    )
    is_likely = is_exact or (is_convincing and strength > _CONVINCED_STRENGTH)
    if not (is_likely and evidence.query_share > _LEAST_QUERY_SHARE and inspected.in_pixels):
        return 0.0
    overlaid = inspected.in_pixels[0].agreement.overlaid
    return strength if overlaid < (_CONVINCED_OVERLAID if is_convincing else _MOST_OVERLAID) else 0.0


REGION = Region()
