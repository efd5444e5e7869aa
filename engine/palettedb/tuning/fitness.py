"""What the tuner maximises, and the grid of values that it chooses from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from palettedb.evaluation.metrics import Outcome
from palettedb.methods.base import Method, Parameter, Weights
from palettedb.methods.copies import COPIES
from palettedb.methods.meaning import MEANING
from palettedb.methods.similar import SIMILAR
from palettedb.tuning.genetic import BITS, Fitness, Steps

FALSE_COPY_COST = 3  # in missed verdicts: people delete pictures on the word "copy"
UNFIT: Fitness = (float("-inf"),)


def score_of(outcomes: Sequence[tuple[bool, Outcome]], verifies: bool) -> tuple[float, float]:
    """ACC at 1, then mean average precision, over (whether the query is a known copy, its outcome).

    A method that verifies earns half of a known copy's point for the rank and half for the verdict, and
    loses points for each query where it calls another picture a copy.
    """
    answerable = [(made, outcome) for made, outcome in outcomes if outcome.relevant]
    points = sum(
        (outcome.found_within(1) + outcome.recognised) / 2 if made and verifies else outcome.found_within(1)
        for made, outcome in answerable
    )
    points -= FALSE_COPY_COST / 2 * sum(outcome.false_copy for _, outcome in outcomes)
    return points / len(answerable), fmean(outcome.average_precision for _, outcome in answerable)


def free_parameters(method: Method, current: Weights, labelled: bool) -> tuple[Parameter, ...]:
    """The parameters that the queries can speak for, each with the part of its range that is safe.

    A looser verdict costs nothing on a sample without near misses, so only labels that name copies may
    loosen it. And edited thumbnails say nothing of lookalikes.
    """
    if not method.verifies or (labelled and method is COPIES):
        return method.parameters
    verdict = (replace(p, low=min(p.default, current[p.name])) for p in COPIES.parameters)
    # Beside a model, those of `similar` count for too little to be tuned without harm to that method.
    ranking = MEANING.parameters if MEANING.defaults().keys() <= current.keys() else SIMILAR.parameters
    return *verdict, *(p for p in method.parameters if labelled and p in ranking)


@dataclass(frozen=True)
class Grid:
    """Each free parameter's range in 40 steps. The step nearest its current value stands for exactly that."""

    method: Method
    current: Weights
    free: tuple[Parameter, ...]

    @property
    def start(self) -> Steps:
        places = ((self.current[p.name] - p.low) / (p.high - p.low) for p in self.free)
        return tuple(min(max(round(place * BITS), 0), BITS) for place in places)

    def weights(self, steps: Steps) -> dict[str, float]:
        return dict(self.current) | {
            p.name: self.current[p.name]
            if step == start
            else round(p.low + (p.high - p.low) * step / BITS, 12)
            for p, step, start in zip(self.free, steps, self.start, strict=True)
        }

    def fitness(self, measure: Callable[[Weights], tuple[float, float]]) -> Callable[[Steps], Fitness]:
        """Among values that measure the same, those nearest the current ones win."""

        def fitness(steps: Steps) -> Fitness:
            weights = self.weights(steps)
            if not self.method.accepts(weights):
                return UNFIT
            return *measure(weights), -sum(abs(a - b) for a, b in zip(steps, self.start, strict=True))

        return fitness
