from statistics import fmean

import pytest

from benchmarks.papers.searches import PublishedSearch
from palettedb.evaluation.metrics import Outcome
from palettedb.methods.gmrf import GmrfMethod
from palettedb.tuning.fitness import UNFIT, Grid, score_of
from palettedb.tuning.genetic import PATIENCE, GeneticSearch, crossover, steps_of


def hill(*top):
    return lambda steps: (-sum((a - b) ** 2 for a, b in zip(steps, top, strict=True)),)


def winner(search, generations=100):
    return list(search.run(generations))[-1][0]


def test_crossover_swaps_the_second_half_of_each_gene():
    ones, half = 2**40 - 1, 2**20 - 1
    assert crossover((ones, 0), (0, ones)) == (half, ones - half)
    assert steps_of((half, 0b1011)) == (20, 3)


@pytest.mark.parametrize("top", [(0, 40), (33, 2), (20, 20), (3, 38, 11, 40, 0)])
def test_the_search_climbs_to_a_top_anywhere_in_the_range(top):
    for seed in range(3):
        assert winner(GeneticSearch(hill(*top), (20,) * len(top), seed)) == top


def test_a_plateau_hides_the_ends_of_the_range_from_the_published_search_but_not_from_ours():
    def ledge(steps):
        return (float(steps[0] <= 4),)

    def success(kind):
        return fmean(ledge(winner(kind(ledge, (20, 20), seed)))[0] for seed in range(10))

    assert (success(PublishedSearch), success(GeneticSearch)) == (0, 1)


def test_the_search_is_seeded_measures_each_value_once_and_never_loses_its_leader():
    asked = []

    def rough(steps):
        asked.append(steps)
        return (steps[0] * 7919 * steps[1] % 1009,)

    leaders = list(GeneticSearch(rough, (5, 5), 1).run(8))
    assert len(asked) == len(set(asked)) and (5, 5) in asked
    assert [fitness for _, fitness in leaders] == sorted(fitness for _, fitness in leaders)
    assert leaders == list(GeneticSearch(rough, (5, 5), 1).run(8))
    assert len(leaders) == 8


def test_on_level_fitness_the_search_stops_early_at_the_current_values():
    grid = Grid(GmrfMethod(), {"r1": 1.234, "r2": 0.5}, GmrfMethod.parameters)
    leaders = list(GeneticSearch(grid.fitness(lambda weights: (1.0, 1.0)), grid.start, 0).run(100))
    assert len(leaders) == PATIENCE + 1
    assert grid.weights(leaders[-1][0]) == {"r1": 1.234, "r2": 0.5}


def test_a_value_is_a_twentieth_of_the_count_of_ones_and_r2_of_zero_is_unfit():
    grid = Grid(GmrfMethod(), GmrfMethod().defaults(), GmrfMethod.parameters)
    assert grid.start == (33, 10)
    assert grid.weights((7, 40)) == {"r1": 0.35, "r2": 2.0}
    assert grid.fitness(lambda weights: 1 / weights["r2"])((7, 0)) == UNFIT


def test_a_false_copy_costs_more_than_a_missed_verdict():
    right, silent = Outcome([1], 1, recognised=True), Outcome([1], 1)
    stranger_called_copy = Outcome([], 0, false_copy=True)
    assert score_of([(True, right), (True, right)], True)[0] == 1
    assert score_of([(True, right), (True, silent)], True)[0] == 0.75
    assert score_of([(True, right), (True, right), (True, stranger_called_copy)], True)[0] == 0.25
