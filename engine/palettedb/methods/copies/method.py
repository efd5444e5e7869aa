"""`copies`: the pictures that are identical, the same or edited."""

from collections.abc import Callable
from typing import ClassVar

from palettedb.indexes.view import View
from palettedb.methods.base import USUAL, Found, Method, QueryFrame, Weights, leading
from palettedb.methods.copies.search import find_copies
from palettedb.methods.copies.verification import verdict
from palettedb.methods.copies.verification.judgement import Judgement, found_among
from palettedb.methods.similar import SIMILAR
from palettedb_core.options import QueryOptions
from palettedb_core.relations import EDITED, Relation, admits

LOOKALIKES = 10  # of `similar`'s best are candidates too

LENIENT = {parameter.name: parameter.default for parameter in verdict.PARAMETERS} | {"strictness": -8.0}
"""Passes nearly all that other weights might call a copy."""


class Copies(Method):
    name = "copies"
    needs: tuple[str, ...] = ("copies", "pdq")
    parameters = verdict.PARAMETERS
    verifies = True
    furthest: ClassVar[Relation] = EDITED
    may_be_region: ClassVar[bool] = False

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        return self._hits(self._judged(query, view, k, weights, options), weights, k, options)

    def rehearse(self, query: QueryFrame, view: View, k: int) -> Callable[[Weights], list[Found]]:
        results = self._judged(query, view, k, LENIENT, USUAL)
        return lambda weights: self._hits(results, weights, k, USUAL)

    def _level(self, options: QueryOptions) -> Relation | None:
        return self.furthest if admits(options.level, self.furthest) else options.level

    def _judged(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions
    ) -> list[Judgement]:
        level, suggested = self._level(options), []
        if admits(level, EDITED) and (alike := view.having(SIMILAR.name)):
            lookalikes = SIMILAR.search(query, alike, max(k, LOOKALIKES), SIMILAR.defaults())
            suggested = [each.position for each in lookalikes]
        return find_copies(
            query.picture, view, k, weights, level, options.exact, suggested, self.may_be_region
        )

    def _hits(self, results: list[Judgement], weights: Weights, k: int, options: QueryOptions) -> list[Found]:
        level = self._level(options)
        return leading([each for each in found_among(results, weights) if admits(level, each.relation)], k)


COPIES = Copies()
