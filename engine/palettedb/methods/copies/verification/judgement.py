"""A pair as far as it can be judged without the weights, and its relation and score under some."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from palettedb.kernels.compiling import Array
from palettedb.methods.base import Found, Weights
from palettedb.methods.copies.verification.verdict import margin
from palettedb_core.relations import EDITED, IDENTICAL, LOOKALIKE, RELATED, SAME, Relation
from palettedb_core.results import Match

# Each relation has a band of scores, so that the order by score is the order by relation.
LOOKALIKE_SCALE = 0.79
EDITED_SCORES, SAME_SCORES = (0.8, 0.99), (0.991, 0.999)
RELATED_SCORES, _REFILLED_SCORES = (0.791, 0.797), (0.797, 0.799)  # the second differ in print alone
_SURE_MARGIN = 10


def within(band: tuple[float, float], share: float) -> float:
    return band[0] + share * (band[1] - band[0])


@dataclass(frozen=True, slots=True)
class Judgement:
    """What is known of one row against the query. `relation` holds under any weights; `sums` may raise it."""

    position: int
    relation: Relation
    match: Match
    sums: Array | None = None
    normalized_residual: float | None = (
        None  # from 0 to 1, of a pair that is `same`, or would be but for some print
    )

    def found(self, weights: Weights) -> Found | None:
        if self.relation == IDENTICAL:
            return Found(self.position, 1.0, IDENTICAL, self.match)
        if self.relation == SAME:
            return Found(
                self.position, within(SAME_SCORES, 1 - (self.normalized_residual or 0)), SAME, self.match
            )
        certainty = -1.0 if self.sums is None else math.tanh(margin(self.sums, weights) / _SURE_MARGIN)
        if certainty > 0:
            return Found(self.position, within(EDITED_SCORES, certainty), EDITED, self.match)
        if self.relation == LOOKALIKE:
            return None
        if self.normalized_residual is not None:
            return Found(
                self.position, within(_REFILLED_SCORES, 1 - self.normalized_residual), RELATED, self.match
            )
        return Found(self.position, within(RELATED_SCORES, 1 + certainty), RELATED, self.match)


def found_among(results: Iterable[Judgement], weights: Weights) -> list[Found]:
    return [found for result in results if (found := result.found(weights))]
