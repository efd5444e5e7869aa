import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from palettedb.kernels.geometry import box_transform
from palettedb.kernels.planes import mips_of
from palettedb.methods.copies.alignment.flow import bend, bent_points
from palettedb.methods.copies.alignment.refinement import (
    LEAST_FIT,
    PlacedMips,
    best_fit,
    contrast,
    correlation,
    grid_points,
    mapped_side,
    refine,
    seen,
    shared_grid,
    slopes,
)
from palettedb.methods.copies.features.feature import COPY_FEATURE
from palettedb.pictures.decoding import decode
from samples import (
    bilinear,
    centres,
    floats,
    gaussian,
    gradient,
    homography,
    moved,
    noise,
    planes,
    seeds,
    shapes,
    texture,
    warped,
)


def side(plane):
    return PlacedMips(mips_of(plane), np.eye(3), np.array([0.0, 0.0, *plane.shape[::-1]]))


def worst_gap(first, second):
    """In pixels, over the middle of a picture."""
    corners = [30, 130, 30, 130], [25, 25, 95, 95]
    return np.abs(np.subtract(moved(first, *corners), moved(second, *corners))).max()


@given(planes(2), seeds)
def test_slopes_are_the_mean_of_two_gradients(plane, seed):
    other = noise(seed, plane.shape)
    assert_allclose(slopes(plane, other), gradient((plane + other) / 2), atol=1e-3)


@given(planes(), seeds)
def test_contrast_is_a_difference_of_gaussians_over_its_local_power(plane, seed):
    mask = floats(noise(seed, plane.shape) > 50)
    detail = (gaussian(plane, 0.7) - gaussian(plane, 2)) * mask
    floor = 0.1 * (detail**2).sum() / (mask.sum() + 1e-3) + 0.1
    assert_allclose(contrast(plane, mask), detail / np.sqrt(gaussian(detail**2, 2) + floor), atol=1e-3)


@given(planes(2), seeds)
def test_correlation_is_a_cosine(plane, seed):
    other = noise(seed, plane.shape, -100, 100)
    cosine = np.vdot(plane, other) / np.linalg.norm(plane) / np.linalg.norm(other)
    assert correlation(plane, other) == pytest.approx(cosine, abs=1e-4)
    assert correlation(plane, 0 * other) == 0


@given(seeds)
def test_a_grid_has_square_cells_masked_where_the_query_ends(seed):
    both, transform = side(texture(0)), homography(seed)
    grid = shared_grid(both, both, transform, 900.0, 1.0)
    assert 700 < grid.rows * grid.columns <= 900
    assert grid.cells[0, 0] == pytest.approx(grid.cells[1, 1], rel=0.05)
    xs, ys = moved(transform @ grid.cells, *centres(grid.rows, grid.columns))
    inside = np.min([xs, ys, 160 - xs, 120 - ys], axis=0)
    assert (grid.mask == (inside > 0))[np.abs(inside) > 1e-3].all()
    assert_allclose(grid_points(both, transform @ grid.cells, grid)[:2], [xs.ravel(), ys.ravel()], atol=1e-3)


def test_a_side_is_seen_at_the_centres_of_the_cells():
    both = side(plane := texture(0, (30, 41)))
    grid = shared_grid(both, both, np.eye(3), 4000.0, 1.0)
    expected = bilinear(plane, *moved(grid.cells, *centres(grid.rows, grid.columns)))
    assert_allclose(seen(both, grid.cells, grid), expected, atol=0.1)


@pytest.mark.parametrize(
    "transform",
    [
        [[1, 0, 500], [0, 1, 0], [0, 0, 1]],
        np.diag([11, 11, 1]),
        np.diag([4, 1, 1]),
        np.zeros((3, 3)),
        np.full((3, 3), np.nan),
    ],
    ids=["apart", "zoomed", "squashed", "singular", "nan"],
)
def test_an_absurd_transform_shares_nothing(transform):
    both = side(texture(0))
    assert refine(both, both, np.array(transform, float), 1024.0, 1.0, 3, 8)[1] == 0


@pytest.mark.parametrize("seed", range(10))
def test_refinement_recovers_a_homography_under_another_tone(seed):
    plane, truth = texture(seed), homography(seed, 0.5)
    query, start = side(0.6 * warped(plane, truth) + 30), truth @ box_transform(1.5, -1.0, 2.5, 0.0)
    found, score = refine(side(plane), query, start, 4096.0, 1.0, 6, 8)
    assert worst_gap(found, truth) < 0.4 and score > 0.9


@given(planes(2), planes(2), seeds)
def test_refinement_of_any_planes_gives_a_correlation(stored, query, seed):
    found, score = refine(side(stored), side(query), homography(seed, 0.3), 1024.0, 1.0, 3, 8)
    assert np.isfinite(found).all() and -1 <= score <= 1


def test_the_right_hypothesis_is_refined_against_a_map_and_a_stranger_does_not_fit():
    plane, truth = texture(0, sigma=5), homography(0, 0.4)
    row = COPY_FEATURE.describe(decode(plane.astype(np.uint8)), {})
    hypotheses = np.array([box_transform(40.0, 25.0, 41.0, 26.0), truth @ box_transform(2.0, 2.0, 3.0, 3.0)])

    def aligned(query):
        stored = mapped_side(row["copies.outline"], row["copies.map"])
        return best_fit(stored, side(query), hypotheses, floats([2, 1.5]))

    found, fit = aligned(warped(plane, truth))
    assert worst_gap(found, truth) < 1 and fit > 0.8
    assert aligned(texture(1, sigma=5))[1] < LEAST_FIT


@given(seeds)
def test_bent_points_are_cells_moved_before_an_affine_transform(seed):
    both, transform = side(texture(0)), homography(seed)
    transform[2, :2] = 0
    grid = shared_grid(both, both, np.eye(3), 100.0, 1.0)
    shifts = noise(seed, (2, grid.rows, grid.columns), -2, 2)
    expected = np.reshape(moved(transform, *(shifts + centres(grid.rows, grid.columns))), (2, -1))
    assert_allclose(bent_points(both, transform, grid, *shifts)[:2], expected, atol=1e-3)


def test_the_flow_follows_a_wave():
    def wave(xs, ys):
        return 1.5 * np.sin(ys / 15), 1.5 * np.cos(xs / 20)

    query, points = texture(0), np.array(centres(120, 160))
    stored = side(bilinear(query, *(points + wave(*points))))
    grid = shared_grid(stored, side(query), np.eye(3), 4096.0, 1.0)
    found = np.array(bend(stored, side(query), np.eye(3), grid)) * grid.cells[0, 0]
    truth = wave(*moved(grid.cells, *centres(grid.rows, grid.columns)))
    assert np.abs(found - truth).mean() < 0.25 * np.abs(truth).mean()


@given(seeds, shapes(2))
def test_a_picture_needs_no_bending_onto_itself(seed, shape):
    both = side(noise(seed, shape))
    grid = shared_grid(both, both, np.eye(3), 1024.0, 1.0)
    assert_allclose(bend(both, both, np.eye(3), grid), np.zeros((2, grid.rows, grid.columns)), atol=1e-3)
