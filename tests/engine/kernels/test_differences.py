import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy

from palettedb.methods.copies.verification.differences import (
    BINS,
    color_bins,
    mismatch,
    plainness_and_misfit,
    raw_change,
    recoloring,
    richness,
    shading,
)
from palettedb.methods.copies.verification.symbols import find_spot
from samples import centres, floats, gaussian, gradient, noise, seeds, shapes, texture

SHAPE = 48, 64
EVERYWHERE = np.ones(SHAPE, np.float32)


def colors(seed, shape):
    return noise(seed, shape), *noise(seed + 1, (2, *shape), -100, 100)


@st.composite
def pairs(draw):
    """Two pictures' colours, and a mask."""
    shape = draw(shapes(5, 23))
    return colors(draw(seeds), shape), colors(draw(seeds), shape), floats(noise(draw(seeds), shape) > 50)


def grey(plane):
    return floats(plane), 0 * EVERYWHERE, 0 * EVERYWHERE


def sign(*bars):
    """Dark bars of (left, top, right, bottom) and a dark border, on a light ground."""
    plane = np.pad(np.full((40, 56), 230), 4, constant_values=20)
    for left, top, right, bottom in bars:
        plane[top:bottom, left:right] = 20
    return grey(plane)


def compared(stored, query):
    """The shading as fitted where the two agree."""
    return shading(stored, query, floats(stored[0] == query[0]).ravel())


@given(pairs())
def test_shading_is_a_ridge_regression_of_one_luminance_on_the_other_picture(pair):
    stored, query, mask = pair
    (shade, blue, red), weights = np.reshape(stored, (3, -1)).astype(float) / 128, mask.ravel()
    x, y = 2 * np.reshape(centres(*mask.shape), (2, -1)) / np.c_[mask.shape[::-1],] - 1
    terms = np.array([*((shade - 1) ** n for n in range(4)), blue, red, *(shade * [x, y, x * x + y * y])])
    ridge = np.diag([1e-4] * 6 + [5e-3] * 3) * weights.sum()
    factors = np.linalg.solve(terms * weights @ terms.T + ridge, terms * weights @ query[0].ravel())
    toned, actual = gaussian((factors @ terms).reshape(mask.shape), 0.6), gaussian(query[0], 0.6)

    found = shading(stored, query, weights)
    steepness = [gaussian(np.abs(gradient(plane)).sum(axis=0), 0.8) for plane in (toned, actual)]
    assert_allclose(found[:4], np.reshape([toned, actual, *steepness], (4, -1)), atol=0.1)
    assert found.spread == pytest.approx(actual[mask > 0].std(), rel=0.01)
    assert found.unexplained == pytest.approx(
        np.abs(toned - actual)[mask > 0].mean() / found.spread, abs=0.01
    )


@given(pairs())
def test_misfit_is_the_capped_local_error_over_the_local_edges(pair):
    stored, query, mask = pair
    shades = shading(stored, query, mask.ravel())
    toned, actual, *slopes = np.reshape(shades[:4], (4, *mask.shape))
    edges = gaussian(np.square(slopes).sum(axis=0), 2) + 0.05 * shades.spread**2 + 30
    ratios = np.minimum(gaussian(mask * (toned - actual) ** 2, 2) / edges, 0.3)
    assert plainness_and_misfit(shades, mask)[1] == pytest.approx(ratios.sum() / mask.sum(), abs=1e-3)


def test_plainness_is_the_share_of_flat_ground():
    half = grey(np.hstack([np.full((48, 32), 128), noise(0, (48, 32))]))
    assert plainness_and_misfit(compared(half, half), EVERYWHERE) == pytest.approx((0.47, 0), abs=0.03)


@given(seeds, shapes(12))
def test_richness_is_the_entropy_of_the_shades_that_agree_off_the_edges(seed, shape):
    stored = texture(seed, shape), *noise(seed, (2, *shape), -9, 9)
    query = floats(stored[0] + noise(seed + 1, shape, -30, 30)), *stored[1:]
    weights = noise(seed + 2, shape, 0, 1).ravel()
    shades = shading(stored, query, weights)
    step = shades.spread / 5
    counted = (
        weights
        * (np.abs(shades.query - shades.stored) < 2 * step)
        / (1 + (shades.stored_slope / step) ** 2 / 4)
    )
    counts = np.bincount((shades.stored.clip(0) // step).astype(int) % 32, counted)
    assert richness(shades, weights) == pytest.approx(entropy(counts), abs=0.01)


@given(seeds, shapes())
def test_colours_fall_in_bins_32_wide(seed, shape):
    planes = colors(seed, shape)
    places = ((np.reshape(planes, (3, -1)) + floats([[0], [144], [144]])) // 32).astype(int)
    assert_array_equal(color_bins(planes), np.ravel_multi_index(places, (9, 9, 9)))


def test_the_most_extreme_colours_have_bins():
    assert color_bins((floats([[0, 255]]), floats([[-128, 128]]), floats([[-128, 128]]))).max() < BINS


def test_a_red_line_is_a_long_foreign_addition():
    stored, query = sign(), sign()
    query[0][20:26, 8:56], query[2][20:26, 8:56] = 80, 120
    found = mismatch(stored, query, compared(stored, query), EVERYWHERE)
    assert (found.area, found.added) == pytest.approx((6 * 48 / EVERYWHERE.size,) * 2, rel=0.1)
    deviations = np.array([48, 6]) / np.sqrt(12 * EVERYWHERE.size)  # of a uniform distribution
    assert_allclose((found.length, found.thickness), deviations, rtol=0.05)
    assert found.foreign > 0.95 and found.both_ways == 0 and found.balance < 0.1


def test_another_symbol_differs_both_ways_in_the_same_ink():
    stored, query = sign((24, 18, 30, 30)), sign((34, 18, 40, 30))
    shades = compared(stored, query)
    found = mismatch(stored, query, shades, EVERYWHERE)
    for area in found.area / 2, found.both_ways, found.exchanged:
        assert 6 * 12 <= area * EVERYWHERE.size <= 8 * 14  # a bar, and at most the cells that blur into it
    assert found.foreign == 0 and found.balance > 0.95
    spot = find_spot(stored, query, shades, EVERYWHERE)
    assert spot.strength > 1 and spot.share > 0.85 and spot.off_centre < 0.25 and spot.foreign < 0.5


def test_a_change_of_tone_or_a_masked_change_is_no_mismatch():
    plane = texture(0, SHAPE)
    stored, query, mask = grey(plane), grey(255 * (plane / 255) ** 1.6), EVERYWHERE.copy()
    query[0][:10], mask[:14] = 255, 0
    shades = shading(stored, query, mask.ravel())
    assert mismatch(stored, query, shades, mask).area == find_spot(stored, query, shades, mask).strength == 0


@given(pairs(), st.booleans())
def test_every_measure_of_any_pair_is_finite_even_with_nothing_shared(pair, shared):
    stored, query, mask = *pair[:2], pair[2] * np.float32(shared)
    shades = shading(stored, query, mask.ravel())
    measures = *mismatch(stored, query, shades, mask), *find_spot(stored, query, shades, mask)
    assert np.isfinite(
        [*measures, richness(shades, mask.ravel()), *recoloring(stored, query, mask.ravel())]
    ).all()


@given(pairs())
def test_raw_change_is_the_mean_distance(pair):
    stored, query, mask = pair
    shade, blue, red = np.subtract(stored, query)[:, mask > 0]
    assert_allclose(raw_change(stored, query, mask), (np.abs(shade).mean(), np.hypot(blue, red).mean()), 1e-3)


@given(seeds, st.floats(-np.pi, np.pi))
def test_one_turn_of_hue_is_measured_and_explained(seed, turn):
    shade, blue, red = stored = colors(seed, SHAPE)
    turned = (blue + 1j * red) * np.exp(1j * turn)
    found = recoloring(stored, (shade, floats(turned.real), floats(turned.imag)), EVERYWHERE.ravel())
    assert found == pytest.approx((1 - np.cos(turn), 0), abs=1e-3)


def test_unrelated_hues_are_unexplained_and_grey_has_none():
    stored, weights = colors(0, SHAPE), EVERYWHERE.ravel()
    assert recoloring(stored, colors(5, SHAPE), weights) == pytest.approx((1, 1), abs=0.05)
    assert recoloring(stored, grey(stored[0]), weights) == (0, 0)
