"""What decides where Ray sends a row. Nothing here starts Ray."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from palettedb_ray import graph, layouts
from palettedb_ray.graph import Families

PAIRS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=50)


@given(PAIRS, st.randoms())
def test_families_do_not_depend_on_the_order_of_their_pairs(pairs, random):
    first, second = (
        Families.of(graph.distinct(np.array(it))) for it in (pairs, random.sample(pairs, len(pairs)))
    )
    assert all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@given(PAIRS, PAIRS)
def test_distinct_pairs_are_a_difference_of_sets(pairs, others):
    kept = graph.distinct(np.array(pairs), but=np.array(others))
    assert list(map(tuple, kept.tolist())) == sorted(set(pairs) - set(others))


@given(PAIRS)
def test_each_family_has_a_run_of_ranks_to_itself(pairs):
    families = Families.of(np.array(pairs), np.array([50]))
    at = families.keys.searchsorted(pairs)
    starts = families.ranks - families.places()
    assert sorted(families.ranks) == list(range(len(families.keys)))
    assert (starts[at[:, 0]] == starts[at[:, 1]]).all() and families.sizes()[-1] == 1
    assert (families.places() >= 0).all() and (families.places() < families.sizes()).all()


def codes(random, count):
    vectors = random.normal(size=(count, 64))
    return 250 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_a_near_layout_is_met_among_the_buckets_of_a_billion_pictures():
    """The codes are 20 apart. Those of real resaves are about 3 apart, and seldom 10."""
    random = np.random.default_rng(0)
    own = codes(random, 2000)
    first, second = (
        layouts.buckets_of(it.round().clip(-127, 127), 16) for it in (own, own + 0.08 * codes(random, 2000))
    )
    is_met = (first == second[:, :1]).any(axis=1) | (second == first[:, :1]).any(axis=1)
    assert is_met.mean() > 0.99 and (first[:, 0] == second[:, 0]).mean() < 0.8
    assert len(set(first[:, 0])) > 1900


def test_a_small_set_is_one_bucket():
    assert layouts.buckets_of(codes(np.random.default_rng(0), 3).round(), 0).tolist() == [[0]] * 3
