"""`copies`: the shortlist, and the method."""

from collections.abc import Callable, Sequence

import numpy as np

from palettedb.compiled import Array
from palettedb.methods.base import Found, Method, Query, Weights, leading
from palettedb.methods.copies import search, verdict
from palettedb.methods.copies.feature import Sought, examine
from palettedb.methods.copies.matches import IDENTICAL
from palettedb.methods.copies.verifying import EXHAUSTIVE, Effort, Judged, copies_among, verify
from palettedb.methods.identity import by_file
from palettedb.methods.similar import SIMILAR
from palettedb.view import View

LOOKALIKES = 10  # of `similar`'s best are candidates too
LAYOUT_BUDGET = 8000  # layouts compared
LOOKUPS = 6000  # of keypoint words
BY_LAYOUT = 10
BY_KEYPOINTS = 20
MISSES = 12
FAILED_LOOKS = 4
USUAL_K = 10  # asking for fewer hits gives the first of these

LENIENT = {parameter.name: parameter.default for parameter in verdict.PARAMETERS} | {"strictness": -8.0}
"""Passes nearly all that other weights might call a copy."""


def shortlist(sought: Sought, view: View, k: int) -> Array:
    """Rows that share the query's layout or its keypoints, with repeats."""
    if view.count <= BY_KEYPOINTS:
        return np.flatnonzero(view.allowed)
    more = max(k - USUAL_K, 0)
    alike = search.by_layout(sought, view, BY_LAYOUT + more, LAYOUT_BUDGET + 20 * more)
    return np.concatenate([alike, search.by_keypoints(sought, view, BY_KEYPOINTS + 2 * more, LOOKUPS)])


def judged(
    query: Query, view: View, k: int, weights: Weights, exact: bool, lookalikes: Sequence[Found]
) -> list[Judged]:
    """The identical files and the copies under these weights."""
    sought = examine(query.picture)
    if exact:
        positions, effort = np.flatnonzero(view.allowed), EXHAUSTIVE
    else:
        positions = np.union1d(
            shortlist(sought, view, k), np.array([hit.position for hit in lookalikes], int)
        )
        more = max(k - USUAL_K, 0)
        effort = Effort(copies=2 * (USUAL_K + more), misses=MISSES + more, failed_looks=FAILED_LOOKS + more)
    identical, rows = by_file(view, positions, query.picture.digest)
    results = [Judged(position, None, IDENTICAL) for position in identical]
    copies = verify(
        sought, query.picture.pixels, view, np.array(list(rows), int), weights, effort, len(results)
    )
    return results + [Judged(row, copy.sums, copy.match) for copy in copies for row in rows[copy.position]]


class Copies(Method):
    name = "copies"
    parameters = verdict.PARAMETERS
    verifies = True

    def search(self, query: Query, view: View, k: int, weights: Weights, exact: bool) -> list[Found]:
        return leading(copies_among(self._judged(query, view, k, weights, exact), weights), k)

    def rehearse(self, query: Query, view: View, k: int) -> Callable[[Weights], list[Found]]:
        results = self._judged(query, view, k, LENIENT, False)
        return lambda weights: leading(copies_among(results, weights), k)

    def _judged(self, query: Query, view: View, k: int, weights: Weights, exact: bool) -> list[Judged]:
        lookalikes = SIMILAR.search(query, view, max(k, LOOKALIKES), SIMILAR.defaults(), False)
        return judged(query, view, k, weights, exact, lookalikes)


COPIES = Copies()
