"""`copies`: the pictures that are identical, the same or edited."""

from collections.abc import Callable

from palettedb.indexes.view import View
from palettedb.methods.base import USUAL, Found, Method, Query, Weights, leading
from palettedb.methods.copies import searching
from palettedb.methods.copies.judging import verdict
from palettedb.methods.copies.judging.judged import Judged, found_among
from palettedb.methods.similar import SIMILAR
from palettedb_core.options import QueryOptions
from palettedb_core.relations import EDITED, admits

LOOKALIKES = 10  # of `similar`'s best are candidates too

LENIENT = {parameter.name: parameter.default for parameter in verdict.PARAMETERS} | {"strictness": -8.0}
"""Passes nearly all that other weights might call a copy."""


class Copies(Method):
    name = "copies"
    parameters = verdict.PARAMETERS
    verifies = True

    def search(
        self, query: Query, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        return _copies(self._judged(query, view, k, weights, options), weights, k)

    def rehearse(self, query: Query, view: View, k: int) -> Callable[[Weights], list[Found]]:
        results = self._judged(query, view, k, LENIENT, USUAL)
        return lambda weights: _copies(results, weights, k)

    def _judged(
        self, query: Query, view: View, k: int, weights: Weights, options: QueryOptions
    ) -> list[Judged]:
        level, suggested = options.level, []
        if admits(level, EDITED):
            lookalikes = SIMILAR.search(query, view, max(k, LOOKALIKES), SIMILAR.defaults())
            level, suggested = EDITED, [each.position for each in lookalikes]
        return searching.search(query.picture, view, k, weights, level, options.exact, suggested)


def _copies(results: list[Judged], weights: Weights, k: int) -> list[Found]:
    return leading([each for each in found_among(results, weights) if each.is_copy], k)


COPIES = Copies()
