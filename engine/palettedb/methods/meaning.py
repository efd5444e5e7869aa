"""`meaning`: lookalikes by the vectors of the collection's model, weighed against `similar`."""

from collections.abc import Callable

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods import vectors
from palettedb.methods.base import USUAL, Found, Method, Parameter, QueryFrame, Weights, best, leading
from palettedb.methods.similar import SIMILAR
from palettedb.methods.vectors import MODEL
from palettedb_core.options import QueryOptions

COLUMN = vectors.column_of(MODEL)
_CANDIDATES = 40  # by the model, besides four for each hit asked for


class Meaning(Method):
    """A score is `meaning` of the model's, and the rest of `similar`'s. The query's row has the vector."""

    name = "meaning"
    needs = (MODEL,)
    parameters = (Parameter("meaning", 0.975, 0.0, 1.0),)

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        return _ranker(query, view, k, options)(weights)

    def rehearse(self, query: QueryFrame, view: View, k: int) -> Callable[[Weights], list[Found]]:
        return _ranker(query, view, k, USUAL)

    def nearest(self, query: QueryFrame, view: View, k: int) -> list[int]:
        """Positions, by the model alone. There are none if the query has not been embedded."""
        found = vectors.search(MODEL, query.row[COLUMN], False, view, k) if COLUMN in query.row else []
        return [each.position for each in found]


MEANING = Meaning()
METHODS = (MEANING,)


def _ranker(query: QueryFrame, view: View, k: int, options: QueryOptions) -> Callable[[Weights], list[Found]]:
    """A row that is not embedded yet is ranked by `similar` alone."""
    if COLUMN not in query.row:
        return lambda weights: []
    unit, waiting = query.row[COLUMN], view.lacking(MODEL)
    positions = vectors.candidates(view, MODEL, unit, _CANDIDATES + 4 * k, options.exact)
    has_colors = (embedded := view.having(MODEL)) and embedded.having(SIMILAR.name)
    if has_colors and len(positions) < has_colors.count:
        positions = np.union1d(positions, _positions(_by_color(query, has_colors, k, options)))
    by_model = vectors.similarities(view, MODEL, unit, positions)
    by_color = SIMILAR.scores(query, view, positions) if has_colors else by_model
    others = _by_color(query, waiting and waiting.having(SIMILAR.name), k, options)

    def ranked(weights: Weights) -> list[Found]:
        scores = by_color + weights["meaning"] * (by_model - by_color)
        return leading(best(positions, scores, k) + others, k)

    return ranked


def _by_color(query: QueryFrame, view: View | None, k: int, options: QueryOptions) -> list[Found]:
    return SIMILAR.search(query, view, k, SIMILAR.defaults(), options) if view else []


def _positions(found: list[Found]) -> Array:
    return np.array([each.position for each in found], np.int64)
