"""`copies`: the shortlist, and the method."""

from collections.abc import Callable, Sequence

import numpy as np

from palettedb.indexes.view import View
from palettedb.methods.base import USUAL, Found, Method, Query, Weights, leading
from palettedb.methods.copies.describing.feature import describe_query
from palettedb.methods.copies.judging import verdict
from palettedb.methods.copies.judging.matches import IDENTICAL
from palettedb.methods.copies.judging.verifying import EXHAUSTIVE, Effort, Judged, copies_among, verify
from palettedb.methods.copies.shortlisting.shortlist import (
    USUAL_K,
    shortlist,
)
from palettedb.methods.identity import by_file
from palettedb.methods.similar import SIMILAR
from palettedb_core.options import QueryOptions

LOOKALIKES = 10  # of `similar`'s best are candidates too
MISSES = 12
REJECTIONS = 4

LENIENT = {parameter.name: parameter.default for parameter in verdict.PARAMETERS} | {"strictness": -8.0}
"""Passes nearly all that other weights might call a copy."""


def judged(
    query: Query, view: View, k: int, weights: Weights, exact: bool, lookalikes: Sequence[Found]
) -> list[Judged]:
    """The identical files and the copies under these weights."""
    described = describe_query(query.picture)
    if exact:
        positions, effort = np.flatnonzero(view.allowed), EXHAUSTIVE
    else:
        positions = np.union1d(
            shortlist(described, view, k), np.array([hit.position for hit in lookalikes], int)
        )
        more = max(k - USUAL_K, 0)
        effort = Effort(copies=2 * (USUAL_K + more), misses=MISSES + more, rejections=REJECTIONS + more)
    identical, rows = by_file(view, positions, query.picture.digest)
    results = [Judged(position, None, IDENTICAL) for position in identical]
    copies = verify(
        described, query.picture.pixels, view, np.array(list(rows), int), weights, effort, len(results)
    )
    return results + [Judged(row, copy.sums, copy.match) for copy in copies for row in rows[copy.position]]


class Copies(Method):
    name = "copies"
    parameters = verdict.PARAMETERS
    verifies = True

    def search(
        self, query: Query, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        return leading(copies_among(self._judged(query, view, k, weights, options.exact), weights), k)

    def rehearse(self, query: Query, view: View, k: int) -> Callable[[Weights], list[Found]]:
        results = self._judged(query, view, k, LENIENT, False)
        return lambda weights: leading(copies_among(results, weights), k)

    def _judged(self, query: Query, view: View, k: int, weights: Weights, exact: bool) -> list[Judged]:
        lookalikes = SIMILAR.search(query, view, max(k, LOOKALIKES), SIMILAR.defaults())
        return judged(query, view, k, weights, exact, lookalikes)


COPIES = Copies()
