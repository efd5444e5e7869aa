"""`meaning`: lookalikes by the vectors of the collection's model, weighed against `similar`."""

from collections.abc import Callable

import numpy as np

from palettedb.indexes.view import View
from palettedb.methods import vectors
from palettedb.methods.base import USUAL, Found, Method, Parameter, QueryFrame, Weights, best, leading
from palettedb.methods.similar import SIMILAR
from palettedb.methods.vectors import MODEL
from palettedb_core.options import QueryOptions

COLUMN = vectors.column_of(MODEL)
_CANDIDATES = 40  # by the model, besides four for each hit asked for


class Meaning(Method):
    """A score is `meaning` of the model's, and the rest of `similar`'s, under that method's own weights."""

    name = "meaning"
    needs = (MODEL,)
    parameters = (Parameter("meaning", 0.975, 0.0, 1.0),)

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        return _ranker(query, view, k, weights, options)(weights)

    def rehearse(self, query: QueryFrame, view: View, k: int) -> Callable[[Weights], list[Found]]:
        return _ranker(query, view, k, SIMILAR.defaults(), USUAL)

    def nearest(self, query: QueryFrame, view: View, k: int) -> list[int]:
        """Positions, by the model alone. There are none if the query has not been embedded."""
        found = vectors.search(MODEL, query.row[COLUMN], False, view, k) if COLUMN in query.row else []
        return [each.position for each in found]


MEANING = Meaning()
METHODS = (MEANING,)


def _ranker(
    query: QueryFrame, view: View, k: int, usual: Weights, options: QueryOptions
) -> Callable[[Weights], list[Found]]:
    """The `usual` weights pick the candidates. A row that is not embedded yet goes by `similar` alone."""

    def by_color(rows: View | None) -> list[Found]:
        alike = rows and rows.having(SIMILAR.name)
        return SIMILAR.search(query, alike, k, usual, options) if alike else []

    if COLUMN not in query.row:
        return lambda weights: []
    unit, embedded = query.row[COLUMN], view.having(MODEL)
    positions = vectors.candidates(view, MODEL, unit, _CANDIDATES + 4 * k, options.exact)
    if embedded and len(positions) < embedded.count:
        positions = np.union1d(positions, np.array([each.position for each in by_color(embedded)], np.int64))
    by_model, waiting = vectors.similarities(view, MODEL, unit, positions), by_color(view.lacking(MODEL))
    colors = SIMILAR.scorer(query, view, positions) if view.having(SIMILAR.name) else lambda _: by_model

    def ranked(weights: Weights) -> list[Found]:
        scores = by_model + (1 - weights["meaning"]) * (colors(weights) - by_model)
        return leading(best(positions, scores, k) + waiting, k)

    return ranked
