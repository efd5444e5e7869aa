"""The genetic search of Tsai et al. (2009), for any number of parameters.

A gene is 40 bits, and its count of ones picks one of 41 values. Random bits make counts near 20, and a
flipped bit drifts back there, so the paper's search rarely sees the ends of a range. This one keeps its
coding, crossover and sizes, but draws founders and mutations evenly and keeps the survivors distinct.
"""

from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import TypeAlias

BITS = 40
POPULATION = 20
PAIRS = 10
PATIENCE = 10  # generations without a fitter leader
_FIRST_HALF = (1 << BITS // 2) - 1

Chromosome: TypeAlias = tuple[int, ...]
"""The bits of each gene."""
Steps: TypeAlias = tuple[int, ...]
"""The count of ones in each gene."""
Fitness: TypeAlias = tuple[float, ...]
"""Higher is better; later numbers break ties."""


def steps_of(chromosome: Chromosome) -> Steps:
    return tuple(gene.bit_count() for gene in chromosome)


def crossover(a: Chromosome, b: Chromosome) -> Chromosome:
    """Equation 4.1: the first half of each of a's genes, with the second half of b's."""
    return tuple(x & _FIRST_HALF | y & ~_FIRST_HALF for x, y in zip(a, b, strict=True))


class GeneticSearch:
    def __init__(self, fitness: Callable[[Steps], Fitness], start: Steps, seed: int) -> None:
        self._fitness = fitness
        self.start = start
        self.random = Random(seed)
        self.known: dict[Steps, Fitness] = {}

    def run(self, generations: int) -> Iterator[tuple[Steps, Fitness]]:
        """The leader of each generation."""
        population = self.survivors(self.founders())
        leaders: list[Fitness] = []
        for _ in range(generations):
            children = [self.mutant(parent) for parent in population]
            for _ in range(PAIRS):
                a, b = self.random.sample(population, 2)
                children += [crossover(a, b), crossover(b, a)]
            population = self.survivors(population + children)
            leaders.append(self.fitness(population[0]))
            yield steps_of(population[0]), leaders[-1]
            if self.is_level(population, leaders):
                return

    def fitness(self, chromosome: Chromosome) -> Fitness:
        steps = steps_of(chromosome)
        if steps not in self.known:
            self.known[steps] = self._fitness(steps)
        return self.known[steps]

    def founders(self) -> list[Chromosome]:
        """The starting point, and others that cover each range evenly."""
        places = [round(BITS * i / (POPULATION - 2)) for i in range(POPULATION - 1)]
        others = zip(*(self.random.sample(places, len(places)) for _ in self.start), strict=True)
        return [tuple(self._with_ones(0, count) for count in steps) for steps in (self.start, *others)]

    def mutant(self, parent: Chromosome) -> Chromosome:
        """About two genes move, as often up as down: mostly a little, now and then a long way."""
        reach = self.random.choice((1, 2, 4, 12))
        moving = self.random.sample(range(len(parent)), min(len(parent), 2))
        child = list(parent)
        for i in moving:
            count = parent[i].bit_count() + round(self.random.gauss(0, reach))
            child[i] = self._with_ones(parent[i], min(max(count, 0), BITS))
        return tuple(child)

    def survivors(self, chromosomes: Sequence[Chromosome]) -> list[Chromosome]:
        """The fittest, best first. Clones would end the search on the first hill that it finds."""
        distinct = {steps_of(chromosome): chromosome for chromosome in chromosomes}
        return sorted(distinct.values(), key=self.fitness, reverse=True)[:POPULATION]

    def is_level(self, population: Sequence[Chromosome], leaders: Sequence[Fitness]) -> bool:
        return len(leaders) > PATIENCE and leaders[-1] == leaders[-1 - PATIENCE]

    def _with_ones(self, gene: int, count: int) -> int:
        """The gene with as few random bits flipped as give it `count` ones."""
        change = count - gene.bit_count()
        candidates = [bit for bit in range(BITS) if bool(gene >> bit & 1) == (change < 0)]
        return gene ^ sum(1 << bit for bit in self.random.sample(candidates, abs(change)))
