"""`auto`: verified copies first, then lookalikes in the order of `similar`."""

from collections.abc import Callable, Sequence

from palettedb.indexes.view import View
from palettedb.methods.base import USUAL, Found, Method, Query, Weights, leading
from palettedb.methods.copies.judging.verifying import LEAST_SCORE, copies_among
from palettedb.methods.copies.method import COPIES, LENIENT, LOOKALIKES, judged
from palettedb.methods.similar import SIMILAR
from palettedb_core.options import QueryOptions

_LOOKALIKE_SCALE = LEAST_SCORE - 0.01


class Auto(Method):
    name = "auto"
    parts = (COPIES, SIMILAR)
    parameters = COPIES.parameters + SIMILAR.parameters
    verifies = True

    def search(
        self, query: Query, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        lookalikes = SIMILAR.search(query, view, max(k, LOOKALIKES), weights, options)
        return _merged(
            copies_among(judged(query, view, k, weights, options.exact, lookalikes), weights), lookalikes, k
        )

    def rehearse(self, query: Query, view: View, k: int) -> Callable[[Weights], list[Found]]:
        defaults, lookalikes = self.defaults(), SIMILAR.rehearse(query, view, max(k, LOOKALIKES))
        results = judged(query, view, k, LENIENT, False, lookalikes(defaults))
        return lambda weights: _merged(copies_among(results, weights), lookalikes(weights), k)


def _merged(copies: list[Found], lookalikes: Sequence[Found], k: int) -> list[Found]:
    taken = {copy.position for copy in copies}
    others = [
        Found(hit.position, _LOOKALIKE_SCALE * hit.score) for hit in lookalikes if hit.position not in taken
    ]
    return leading(copies + others, k)


AUTO = Auto()
