"""The tuner on a set of pairs, beside the search as published and beside trying every value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

from benchmarks.papers.pairs import Pair
from benchmarks.papers.systems import Fitted
from palettedb.methods.registry import METHODS
from palettedb.tuning.cached_queries import Trial
from palettedb.tuning.fitness import Grid, score_of
from palettedb.tuning.genetic import BITS, POPULATION, Chromosome, Fitness, GeneticSearch, Steps

GENERATIONS = 100


class PublishedSearch(GeneticSearch):
    """Section 4 of Tsai et al. to the letter. Its fitness is ACC alone."""

    def fitness(self, chromosome: Chromosome) -> Fitness:
        return super().fitness(chromosome)[:1]

    def founders(self) -> list[Chromosome]:
        return [tuple(self.random.getrandbits(BITS) for _ in self.start) for _ in range(POPULATION)]

    def mutant(self, parent: Chromosome) -> Chromosome:
        return tuple(gene ^ 1 << self.random.randrange(BITS) for gene in parent)

    def survivors(self, chromosomes: Sequence[Chromosome]) -> list[Chromosome]:
        return sorted(chromosomes, key=self.fitness, reverse=True)[:POPULATION]

    def is_level(self, population: Sequence[Chromosome], leaders: Sequence[Fitness]) -> bool:
        return self.fitness(population[0]) == self.fitness(population[-1])


class UnstoppedSearch(PublishedSearch):
    """The published search with no early stop, to tell that cause of a shortfall from the coding."""

    def is_level(self, population: Sequence[Chromosome], leaders: Sequence[Fitness]) -> bool:
        return False


@dataclass(frozen=True)
class Run:
    """The leading weights of each generation, the last one's ACC, and how many values were tried."""

    leaders: list[dict[str, float]]
    accuracy: float
    tried: int


class Landscape:
    """A method's fitness on training pairs. Every value is measured once, whichever search asks."""

    def __init__(self, name: str, fitted: Fitted, pairs: Sequence[Pair]) -> None:
        method = METHODS[name]
        trials = [
            Trial(method.rehearse(fitted.query(pair.query), fitted.view, 10), frozenset([row]), made=False)
            for row, pair in enumerate(pairs)
        ]
        self.grid = Grid(method, method.defaults(), method.parameters)
        self.fitness: Callable[[Steps], Fitness] = cache(
            self.grid.fitness(lambda weights: score_of([(False, t.outcome(weights)) for t in trials], False))
        )

    def search(self, kind: type[GeneticSearch], seed: int) -> Run:
        search = kind(self.fitness, self.grid.start, seed)
        leaders = list(search.run(GENERATIONS))
        return Run([self.grid.weights(steps) for steps, _ in leaders], leaders[-1][1][0], len(search.known))

    def everywhere(self) -> dict[Steps, Fitness]:
        return {steps: self.fitness(steps) for steps in product(range(BITS + 1), repeat=len(self.grid.start))}
