"""`auto`: verified pictures first, by relation, then lookalikes in the order of `similar`.

For a query that a model has embedded, `collection/lookalikes.py` puts those of `meaning` in their place.
"""

from collections.abc import Callable, Sequence

from palettedb.indexes.view import View
from palettedb.methods.base import USUAL, Found, Method, QueryFrame, Weights, leading
from palettedb.methods.copies.method import COPIES, LENIENT, LOOKALIKES
from palettedb.methods.copies.search import find_copies
from palettedb.methods.copies.verification.judgement import LOOKALIKE_SCALE, found_among
from palettedb.methods.meaning import COLUMN, MEANING
from palettedb.methods.similar import SIMILAR
from palettedb_core.options import QueryOptions
from palettedb_core.relations import RELATED, admits

BY_MODEL = 5  # of the model's nearest are candidates too


class Auto(Method):
    name = "auto"
    needs = ("copies", "similar", "pdq")
    parts = (COPIES, SIMILAR, MEANING)
    parameters = COPIES.parameters + SIMILAR.parameters + MEANING.parameters
    verifies = True

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        verifiable, alike = view.having(COPIES.name), view.having(SIMILAR.name)
        if not admits(options.level, RELATED):
            return COPIES.search(query, verifiable, k, weights, options) if verifiable else []
        lookalikes = SIMILAR.search(query, alike, max(k, LOOKALIKES), weights, options) if alike else []
        if not verifiable:
            return _merged([], lookalikes, k)
        suggested = [each.position for each in lookalikes] + MEANING.nearest(query, verifiable, BY_MODEL)
        results = find_copies(query.picture, verifiable, k, weights, RELATED, options.exact, suggested)
        return _merged(found_among(results, weights), lookalikes, k)

    def lookalikes(self, query: QueryFrame, weights: Weights, view: View, k: int) -> list[Found]:
        """As `search` scores them, for rows that are known to be no closer."""
        alike = view.having(SIMILAR.name)
        return _merged([], SIMILAR.search(query, alike, k, weights) if alike else [], k)

    def rehearse(self, query: QueryFrame, view: View, k: int) -> Callable[[Weights], list[Found]]:
        verifiable, alike = view.having(COPIES.name), view.having(SIMILAR.name)
        lookalikes = SIMILAR.rehearse(query, alike, max(k, LOOKALIKES)) if alike else lambda weights: []
        suggested = [each.position for each in lookalikes(self.defaults())]
        if COLUMN in query.row:
            suggested += MEANING.nearest(query, verifiable, BY_MODEL) if verifiable else []
            lookalikes = MEANING.rehearse(query, view, k)
        results = (
            find_copies(query.picture, view, k, LENIENT, RELATED, suggested=suggested) if verifiable else []
        )
        return lambda weights: _merged(found_among(results, weights), lookalikes(weights), k)


def _merged(verified: list[Found], lookalikes: Sequence[Found], k: int) -> list[Found]:
    taken = {each.position for each in verified}
    others = [
        Found(hit.position, LOOKALIKE_SCALE * hit.score) for hit in lookalikes if hit.position not in taken
    ]
    return leading(verified + others, k)


AUTO = Auto()
