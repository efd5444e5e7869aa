import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from palettedb.methods.motion.kernels import best_line, looks, motions, products, softened, warped
from palettedb.methods.motion.overlay import Overlay
from palettedb.methods.motion.placement import MIRRORED, WHOLE, corners_of, gap, placement_of
from palettedb.methods.motion.registration import refined
from palettedb.pictures.video.strip import SIDE
from samples import seeds

EVERYWHERE = np.ones(SIDE * SIDE, np.float32)


def planes(seed, count=3, side=2 * SIDE):
    return np.random.default_rng(seed).integers(0, 256, (count, side, side), np.uint8)


def shades(seed, count=3):
    return planes(seed, count, SIDE).reshape(count, -1).astype(np.float32)


@given(seeds, st.integers(0, 9), st.integers(0, 5))
def test_products_are_those_of_each_pair_of_rows(seed, count, others):
    rows, other = shades(seed, 9)[:count], shades(seed + 1, 5)[:others]
    assert_allclose(products(rows, other), rows @ other.T, rtol=1e-4)


@given(seeds, st.booleans())
def test_a_whole_frame_is_averaged_into_the_cells(seed, is_mirrored):
    fine = planes(seed)
    means = fine.reshape(3, SIDE, 2, SIDE, 2).mean(axis=(2, 4))[..., :: -1 if is_mirrored else 1]
    assert_allclose(warped(fine, MIRRORED if is_mirrored else WHOLE, 2), means.reshape(3, -1), atol=0.3)


@given(
    seeds, st.lists(st.floats(), min_size=9, max_size=9), st.integers(1, 4), st.sampled_from([SIDE, 2 * SIDE])
)
def test_no_placement_reads_outside_the_planes(seed, numbers, samples, side):
    seen = warped(planes(seed, 2, side), np.reshape(numbers, (3, 3)), samples)
    assert seen.min() >= 0 and seen.max() <= 255.01


@given(seeds)
def test_softening_takes_nothing_from_outside(seed):
    within = (np.random.default_rng(seed).random(SIDE * SIDE) < 0.6).astype(np.float32)
    assert_allclose(softened(np.where(within, 7, shades(seed)), within, 1.0), [7 * within] * 3, atol=1e-3)


@given(seeds)
def test_the_product_of_two_looks_is_their_correlation(seed):
    within = (np.arange(SIDE * SIDE) % 3 > 0).astype(np.float32)
    seen = looks(rows := shades(seed), within, 0.0)
    assert_allclose(seen @ seen.T, np.corrcoef(rows[:, within > 0]), atol=1e-4)


def test_a_fade_or_a_flicker_is_no_motion_and_a_shift_is():
    row = shades(1)[0]
    for rows, moves in (([0.2 * row, row], False), ([row, row + 30], False), ([row, np.roll(row, 1)], True)):
        rows = np.array(rows)
        directions, powers = motions(rows, looks(rows, EVERYWHERE, 1.5), EVERYWHERE, 1, 2.0)
        assert (powers > 1).tolist() == [moves] * 2
        assert np.linalg.norm(directions[0]) == pytest.approx(float(moves), abs=1e-3)


@given(seeds, st.integers(0, 2), st.integers(0, 59))
def test_a_planted_line_is_the_best_even_where_it_leaves_the_grid(seed, speed, offset):
    scores = np.random.default_rng(seed).normal(-0.3, 0.1, (30, 70)).astype(np.float32)
    times, speeds, offsets = np.arange(30.0), np.array([1, 0.5, 2]), np.arange(60.0)
    places = (offset + speeds[speed] * times + 0.5).astype(int)
    scores[np.flatnonzero(places < 70), places[places < 70]] = 1
    assert best_line(scores, times, speeds, offsets, np.zeros(3)) == ((places < 70).sum(), speed, offset)


@given(seeds)
def test_a_placement_is_told_by_its_corners(seed):
    placement = WHOLE + np.random.default_rng(seed).uniform(-0.15, 0.15, (3, 3))
    assert gap(placement_of(corners_of(placement).tolist()), placement) < 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_refining_finds_a_placement_in_another_tone(seed):
    random = np.random.default_rng(seed)
    ys, xs = np.indices((2 * SIDE, 2 * SIDE)) / SIDE
    waves = [sum(np.sin(a * xs + b * ys + c) for a, b, c in random.uniform(-9, 9, (6, 3))) for _ in range(2)]
    fine, true = (
        (128 + 20 * np.array(waves)).astype(np.uint8),
        np.array([[0.6, 0, 0.2], [0, 0.7, 0.1], [0, 0, 1]]),
    )
    rough = true + np.vstack([random.uniform(-0.015, 0.015, (2, 3)), np.zeros(3)])
    overlay = refined(Overlay.of(rough, 2 * SIDE), 0.7 * warped(fine, true, 2) + 20, fine)
    assert gap(overlay.placement, true) < 0.005 < gap(rough, true)
