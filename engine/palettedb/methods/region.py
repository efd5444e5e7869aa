"""`region`: the pictures that contain the query as a part."""

import math
from itertools import islice

import numpy as np

from palettedb.methods.base import Found, Method, Query, Weights, leading
from palettedb.methods.copies import COPIES, search
from palettedb.methods.copies.feature import Sought, examine
from palettedb.methods.copies.matches import IDENTICAL, match_of
from palettedb.methods.copies.method import judge
from palettedb.methods.identity import same_file
from palettedb.methods.similar import SIMILAR
from palettedb.view import View
from palettedb_core.cancellation import checkpoint

KEYPOINTS = 140
SIZE_BIAS = 2.5  # a detail is enlarged, so its large keypoints are those that the whole picture has
LOOKUPS = 200_000
BY_KEYPOINTS = 2000
WHOLE_PICTURES = 16  # by layout and by `similar`, for a query that is most of a picture
ALIGNED = 200
FAILED_LOOKS = 12
LEAST_QUERY_SHARE = 0.6
LEAST_STRENGTH = 0.5


class Region(Method):
    """A hit's score is the correlation of detail, less what chance explains. `is_copy` is as in `copies`."""

    name = "region"
    parts = (COPIES,)
    parameters = COPIES.parameters
    verifies = True

    def search(self, query: Query, view: View, k: int, weights: Weights, exact: bool) -> list[Found]:
        sought = examine(query.picture, KEYPOINTS, SIZE_BIAS)
        if exact or view.count <= BY_KEYPOINTS:
            positions = np.flatnonzero(view.allowed)
        else:
            lookalikes = SIMILAR.search(query, view, WHOLE_PICTURES + k, SIMILAR.defaults(), False)
            shortlists = (
                search.by_keypoints(sought, view, BY_KEYPOINTS + k, LOOKUPS),
                search.by_layout(sought, view, WHOLE_PICTURES + k, LOOKUPS // 4),
                np.array([hit.position for hit in lookalikes], np.int64),
            )
            positions = np.unique(np.concatenate(shortlists))
        identical = same_file(view, positions, query.picture.digest)
        found = [Found(position, 1.0, True, IDENTICAL) for position in positions[identical].tolist()]
        aligned = []
        candidates = search.candidates(sought, view, positions[~identical], 0.1)
        for candidate in islice(candidates, None if exact else ALIGNED + k):
            checkpoint()
            aligned += [each] if (each := search.align(sought, view, candidate)) else []
        failures = 0
        for each in sorted(aligned, key=lambda each: -each.fit):
            if not exact and (failures >= FAILED_LOOKS or len(found) >= k + FAILED_LOOKS):
                break
            checkpoint()
            look = search.look_closely(sought, query.picture.pixels, view, each)
            if hit := look and _hit(sought, look, weights):
                found.append(hit)
            else:
                failures += 1
        return leading(found, k)


def _hit(sought: Sought, look: search.Inspected, weights: Weights) -> Found | None:
    evidence = look.evidence
    strength = evidence.correlation - evidence.bending_gain - 3 / math.sqrt(evidence.structure.support + 1)
    if not (evidence.query_share > LEAST_QUERY_SHARE and strength > LEAST_STRENGTH):
        return None
    judged = judge(sought, look)
    return Found(
        look.candidate.position, strength, bool(judged and judged.found(weights)), match_of(sought, look)
    )


REGION = Region()
