import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from palettedb.kernels.planes import (
    blur,
    halve,
    luminance,
    mips_of,
    project,
    resample,
    sample,
    sample_mips,
    sample_smoothly,
)
from samples import (
    bilinear,
    block_means,
    centres,
    floats,
    gaussian,
    homography,
    moved,
    noise,
    planes,
    seeds,
    shapes,
)

CLAMPED = 0.6  # shades: a sample stops a thousandth of a pixel short of the last row and column


@given(seeds, shapes())
def test_luminance_is_rec_601(seed, shape):
    pixels = noise(seed, (*shape, 3)).astype(np.uint8)
    assert_allclose(luminance(pixels), pixels @ [0.299, 0.587, 0.114], atol=1e-3)


@given(planes(), st.floats(0.5, 2))
def test_blur_is_a_gaussian_with_the_edges_repeated(plane, sigma):
    assert_allclose(blur(plane, sigma), gaussian(plane, sigma), atol=1e-3)


@given(planes())
def test_each_mip_level_holds_the_block_means_of_the_last(plane):
    assert_allclose(halve(plane), block_means(plane), atol=1e-3)
    for level in mips_of(plane):
        assert_allclose(level, plane, atol=1e-3)
        plane = block_means(plane)


@given(planes(), seeds, st.integers(0, 30), st.sampled_from([1.0, 0.5, 0.125]))
def test_interpolation_is_bilinear_and_clamped(plane, seed, count, zoom):
    xs, ys = noise(seed, (2, count), -5, 45)
    out = sample(plane, zoom, xs, ys, 1, count)[0]
    assert_allclose(out, bilinear(plane, xs * zoom, ys * zoom), atol=CLAMPED)


@given(planes())
def test_points_that_are_not_finite_land_on_a_corner(plane):
    points = floats([np.nan, -np.inf, np.inf, 1e30])
    out = sample(plane, 1.0, points, points, 1, 4)[0]
    assert_allclose(out, plane.ravel()[[0, 0, -1, -1]], atol=CLAMPED)


@given(planes(), seeds, shapes())
def test_a_grid_is_projected_and_resampled_at_its_centres(plane, seed, shape):
    transform = homography(seed)
    xs, ys = moved(transform, *centres(*shape))
    assert_allclose(project(transform, *shape), [xs.ravel(), ys.ravel()], atol=1e-4)
    assert_allclose(resample(plane, transform, *shape), bilinear(plane, xs, ys), atol=CLAMPED)


@pytest.mark.parametrize(("spacing", "level"), [(0.3, 0), (1.4, 0), (2.0, 1), (4.0, 2), (8.0, 3), (99.0, 3)])
def test_samples_come_from_the_level_that_is_as_fine_as_they_are(spacing, level):
    mips, (xs, ys) = mips_of(noise(0, (33, 47))), noise(1, (2, 15), 0, 40)
    expected = bilinear(mips[level], xs / 2**level, ys / 2**level).reshape(3, 5)
    assert_allclose(sample_mips(mips, xs, ys, spacing, 3, 5), expected, atol=CLAMPED)


@pytest.mark.parametrize("spacing", [2.3, 2.9, 3.7, 5.5, 9.0])
def test_smooth_samples_make_no_moire_of_lines_that_are_too_fine_for_them(spacing):
    rows = np.arange(400)[:, None].repeat(24, axis=1) + 0.5
    lines = mips_of(floats(128 + 100 * np.sin(2 * np.pi * rows / (1.1 * spacing))))
    ys = floats(20 + spacing * np.arange(38))
    assert np.ptp(sample_smoothly(lines, floats(np.full(38, 12)), ys, spacing, 38, 1)) < 8


@pytest.mark.parametrize("spacing", [0.3, 1.4, 4.0, 8.0, 99.0])
def test_smooth_samples_leave_a_slope_where_it_is(spacing):
    rows, columns = np.indices((128, 160)) + 0.5
    xs, ys = noise(1, (2, 15), 48, 80)
    found = sample_smoothly(mips_of(floats(rows + 0.5 * columns)), xs, ys, spacing, 3, 5)
    assert_allclose(found.ravel(), ys + 0.5 * xs, atol=0.01)


def test_the_end_of_a_very_long_plane_is_sampled_within_it():
    plane = floats(np.arange(40_000)[:, None].repeat(2, axis=1))
    assert resample(plane, np.diag([1.0, 10**6, 1.0]), 1, 1)[0, 0] == pytest.approx(39_999, abs=0.1)
