"""The measures of how exactly two planes agree, against plain references and planted changes."""

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy import ndimage

from palettedb.methods.copies.verification.agreement import agreement
from palettedb.methods.copies.verification.boxes import boxes_around
from palettedb.methods.copies.verification.residuals import residual
from palettedb.methods.copies.verification.ycbcr import ycbcr
from samples import floats, gaussian, noise, planes, seeds, shapes, texture

WHOLE = np.ones((120, 160), np.float32)


@given(seeds, shapes())
def test_colour_planes_are_rec_601(seed, shape):
    pixels = noise(seed, (*shape, 3)).astype(np.uint8)
    matrix = [[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]]
    assert_allclose(ycbcr(pixels), np.moveaxis(pixels @ np.transpose(matrix), 2, 0), atol=0.2)


@settings(max_examples=15)
@given(seeds)
def test_the_usual_gap_is_the_median_of_the_local_correlation(seed):
    first = texture(seed, sigma=1)
    second = first + noise(seed + 1, first.shape, -20, 20)
    a, b = (gaussian(plane, 0.7) - gaussian(plane, 2) for plane in (first, second))
    local = gaussian(a * b, 2) / np.sqrt(gaussian(a * a, 2) * gaussian(b * b, 2))
    worst, poor, usual = 1 - np.log(1 - np.percentile(local, [2, 10, 50])) / np.log(0.002)
    assert agreement(first, second, WHOLE)[:3] == pytest.approx((worst, poor, usual), abs=0.03)


def test_an_overlay_is_set_aside_and_a_swap_is_not():
    first = texture(0, sigma=1) / 4 + 90
    overlaid, swapped = first * 1.2 - 10, first.copy()
    overlaid[40:60, 30:90] = 255 * (noise(1, (20, 60)) > 128)
    swapped[40:60, 30:90] = first[80:100, 60:120]
    over, swap = agreement(first, overlaid, WHOLE), agreement(first, swapped, WHOLE)
    assert (over.worst_gap, over.clashing) == (0, 0) and 0.06 < over.overlaid < 0.15
    assert swap.worst_gap > 0.85 and swap.clashing > 400 and swap.overlaid < 0.02
    for found in (over, swap):
        assert found.changed[42:58, 32:88].mean() > 0.7 and not found.changed[70:].any()


def test_a_caption_is_one_sided_and_two_captions_are_not():
    template = texture(0, sigma=1) / 2 + 60
    first, second = template.copy(), template.copy()
    for seed, plane in enumerate((first, second)):
        plane[40:60, 30:130] = 255 * (noise(seed, (20, 100)) > 128)
    one, two = agreement(template, first, WHOLE), agreement(first, second, WHOLE)
    assert one.one_sided > 2 and one.both_busy < 0.3
    assert two.one_sided < 0.3 and two.both_busy > 1.5 and two.both_bold > 4 * one.both_bold


@given(planes(), seeds)
def test_any_planes_give_finite_measures(first, seed):
    second, mask = noise(seed, first.shape), floats(noise(seed + 1, first.shape) > 20)
    assert np.isfinite(agreement(first, second, mask)[:-1]).all()
    assert np.isfinite(residual(first, second, mask, 0.6, 20.0, first.size)[1:]).all()


def test_a_residual_explains_a_shift_and_a_blur_but_not_a_mark():
    first = texture(0, sigma=2)
    shifted = residual(
        first, floats(ndimage.shift(first, (0, 0.2), mode="nearest")), WHOLE, 0.6, 20.0, first.size
    )
    softened = residual(first, floats(gaussian(first, 0.7)), WHOLE, 0.6, 20.0, first.size)
    assert (shifted.shift, softened.softening) == pytest.approx((0.2, 0.7**2 / 2), abs=0.02)
    assert max(shifted.peak, softened.peak) < 0.04
    marked = first + 2
    marked[50:53, 70:73] += 60
    found = residual(first, marked, WHOLE, 0.6, 20.0, first.size)
    assert np.unravel_index(found.strength.argmax(), first.shape) == (51, 71)
    assert found.peak > 0.2 and found.peak > 30 * found.usual and found.bias == pytest.approx(-2, abs=0.05)


@given(seeds, shapes(1, 60))
def test_boxes_bound_the_marks_of_touching_blocks(seed, shape):
    marks = noise(seed, shape) > 252
    ys, xs = np.nonzero(marks)
    blocks = np.zeros([-(-side // 4) for side in shape], bool)
    blocks[ys // 4, xs // 4] = True
    labels, count = ndimage.label(blocks, np.ones((3, 3)))
    parts = (labels[ys // 4, xs // 4] == label for label in range(1, count + 1))
    expected = [[xs[at].min(), ys[at].min(), xs[at].max() + 1, ys[at].max() + 1, at.sum()] for at in parts]
    assert boxes_around(floats(marks)).tolist() == expected
