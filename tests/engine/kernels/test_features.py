import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import fft, ndimage

from palettedb.kernels.geometry import box_transform
from palettedb.kernels.planes import mips_of
from palettedb.methods.copies.features import hamming
from palettedb.methods.copies.features.crops import likely_crops, oriented
from palettedb.methods.copies.features.descriptors import embed, gradient_histograms
from palettedb.methods.copies.features.keypoints import PATCH, _hessian, _vertex, find_keypoints
from palettedb.methods.copies.features.layout import LENGTH, layout_code, shrunk
from palettedb.methods.copies.features.margins import canvas_outline, smallest_rectangle, trimmed_boxes
from samples import bilinear, centres, floats, gradient, moved, noise, planes, seeds, shapes, texture


@given(planes(2))
def test_the_hessian_is_the_scaled_determinant_of_second_differences(plane):
    xx, yy = (ndimage.correlate1d(plane.astype(float), [1, -2, 1], axis) for axis in (1, 0))
    xy = ndimage.correlate(plane.astype(float), np.outer([-1, 0, 1], [-1, 0, 1]) / 4)
    expected = 1.5**4 * np.abs(xx * yy - xy**2)[1:-1, 1:-1]
    assert_allclose(_hessian(plane, 1.5)[1:-1, 1:-1], expected, atol=1)


@given(st.floats(-0.5, 0.5))
def test_the_vertex_of_a_parabola_is_found(top):
    assert _vertex(*floats(5 - (np.arange(-1, 2) - top) ** 2)) == pytest.approx(top, abs=1e-4)


@given(st.floats(50, 110), st.floats(45, 75), st.floats(2, 7), st.sampled_from([-100, 100]))
def test_a_blob_is_found_at_its_place_and_size(x, y, sigma, height):
    xs, ys = centres(120, 160)
    plane = floats(128 + height * np.exp(-((xs - x) ** 2 + (ys - y) ** 2) / (2 * sigma**2)))
    keypoint = find_keypoints(plane, 80, 0.5, False)[0][0]
    assert_allclose(keypoint[:2], (x, y), atol=0.1 * sigma)
    assert keypoint[2] == pytest.approx(sigma, rel=0.15)


def test_keypoints_turn_with_the_picture_and_their_patches_stay():
    plane = texture(0)
    keypoints, patches = find_keypoints(plane, 80, 0.5, False)
    turned, turned_patches = find_keypoints(floats(np.rot90(plane)), 80, 0.5, False)
    gaps = np.hypot(keypoints[:, 1:2] - turned[:, 0], 160 - keypoints[:, :1] - turned[:, 1])
    gaps += np.abs(keypoints[:, 2:3] - turned[:, 2])
    first, second = np.nonzero(gaps < 0.01)
    assert len(first) > 75
    assert np.median(np.cos(keypoints[first, 3] - turned[second, 3] - np.pi / 2)) > 0.999
    assert np.median(np.abs(patches[first] - turned_patches[second])) < 0.5


def test_a_patch_is_the_plane_around_its_spot_with_its_main_gradient_along_x():
    plane, (xs, ys) = texture(1, sigma=5), np.array(centres(PATCH, PATCH)) - PATCH / 2
    along = []
    for (x, y, sigma, angle), patch in zip(*find_keypoints(plane, 40, 0.5, False), strict=True):
        points = x + 1j * y + (xs + 1j * ys) * (8 * sigma / PATCH) * np.exp(1j * angle)
        expected = bilinear(
            ndimage.gaussian_filter(plane, 0.8 * sigma, mode="nearest"), points.real, points.imag
        )
        assert np.corrcoef(patch, expected.ravel())[0, 1] > 0.98
        dx, dy = gradient(patch.reshape(PATCH, PATCH))
        weights = np.hypot(dx, dy) * np.maximum(0, 5.5**2 - xs**2 - ys**2)
        along.append(np.average(np.abs(np.arctan2(dy, dx)) < np.pi / 8, weights=weights))
    assert np.mean(along) > 1.5 / 8  # any other eighth of the circle holds about 1 / 8


@given(planes(2, 70), st.integers(1, 30), st.booleans())
def test_keypoints_lie_within_any_plane(plane, most, rivals):
    keypoints, patches = find_keypoints(plane, most, 1.0, rivals)
    assert len(keypoints) == len(patches) <= most
    assert ((keypoints[:, :2] > 0) & (keypoints[:, :2] < plane.shape[::-1])).all()
    assert np.isfinite(keypoints).all() and np.isfinite(patches).all()


def test_a_flat_plane_has_no_keypoints():
    assert len(find_keypoints(floats(np.full((40, 50), 77)), 80, 0.5, False)[0]) == 0


@given(seeds, st.integers(0, 9))
def test_a_descriptor_is_the_root_of_gradient_shares_by_cell_and_direction(seed, count):
    patches = noise(seed, (count, PATCH, PATCH))
    across, down = np.diff(patches.astype(float), axis=2), np.diff(patches.astype(float), axis=1)
    slopes = across[:, 1:] + across[:, :-1] + 1j * (down[:, :, 1:] + down[:, :, :-1])
    cosines = np.cos(np.angle(slopes)[..., None] - np.arange(8) * np.pi / 4)
    strengths = np.abs(slopes)[..., None] * np.maximum(cosines, 0) ** 3
    shares = np.maximum(0, 1 - np.abs(np.arange(-5, 6) * 4 / 11 - 0.9 * (np.arange(4)[:, None] - 1.5)))
    sums = np.einsum("ry,cx,nyxd->rcdn", shares, shares, strengths, optimize=True).reshape(128, count)
    found = gradient_histograms(patches.reshape(count, PATCH**2))
    assert_allclose(found, np.sqrt(sums / sums.sum(axis=0)), atol=1e-5)


def bits(codes):
    return np.unpackbits(codes.astype(">u8").view(np.uint8)).reshape(-1, 64)


@given(seeds, st.integers(0, 9))
def test_a_code_holds_the_signs_of_a_projection(seed, count):
    histograms, (mean, projection, _) = noise(seed, (128, count), 0, 0.2), hamming.basis()
    coefficients, codes, sure = embed(histograms, mean, projection)
    assert_allclose(coefficients, (histograms.T - mean) @ projection, atol=1e-3)
    assert_array_equal(bits(codes), coefficients > 0)
    assert_array_equal(bits(sure), np.abs(coefficients) > 1)


def test_mirroring_a_patch_flips_the_mirror_bits_of_its_code():
    patches = find_keypoints(texture(2), 80, 0.5, False)[1]
    _, codes, sure = hamming.encode(patches)
    mirrored = floats(patches.reshape(-1, PATCH, PATCH)[:, ::-1]).reshape(patches.shape)
    assert_array_equal((codes ^ hamming.encode(mirrored)[1]) & sure, hamming.basis().mirror_bits & sure)


@given(seeds, shapes(1, 9))
def test_a_shrunk_frame_holds_its_block_means(seed, shape):
    rows, columns = shape
    plane = noise(seed, (4 * rows + 8, 4 * columns + 8))
    expected = plane[4:-4, 4:-4].reshape(rows, 4, columns, 4).mean(axis=(1, 3))
    frame = box_transform(4.0, 4.0, 4.0 * columns + 4, 4.0 * rows + 4)
    assert_allclose(shrunk(mips_of(plane), frame, rows, columns), expected, atol=1e-2)


@given(seeds)
def test_the_layout_code_is_an_evened_out_dct(seed):
    mips, frame = mips_of(texture(seed, (45, 61))), box_transform(0.0, 0.0, 61.0, 45.0)
    down, across = np.indices((8, 8))
    spectrum = fft.dctn(shrunk(mips, frame, 16, 16))[:8, :8] * np.hypot(down, across) ** 0.5
    spectrum = np.sign(spectrum) * np.abs(spectrum * np.where(down * across, 1, 0.7)) ** 0.7
    expected = (LENGTH * spectrum / np.linalg.norm(spectrum)).clip(-127, 127)
    assert_allclose(layout_code(mips, frame), expected.ravel(), atol=0.51)


@given(shapes(2))
def test_a_flat_picture_has_a_layout_code_of_zeros(shape):
    frame = box_transform(0.0, 0.0, float(shape[1]), float(shape[0]))
    assert not layout_code(mips_of(floats(np.full(shape, 200))), frame).any()


def test_each_orientation_has_the_code_of_its_own_frame():
    mips = mips_of(texture(3))
    frames, codes = oriented(mips, box_transform(10.0, 20.0, 150.0, 100.0)[None])
    assert len(np.unique(codes, axis=0)) == 8
    assert_allclose(codes, [layout_code(mips, frame) for frame in frames], atol=1)


@given(seeds, shapes(14, 60), shapes(1, 15), shapes(1, 15))
def test_margins_are_trimmed_to_the_picture(seed, shape, above_below, beside):
    plane = np.pad(noise(seed, shape, 0, 150), (above_below, beside), constant_values=250)
    whole, inner, _ = trimmed_boxes(plane)
    assert whole.tolist() == [0, 0, *plane.shape[::-1]]
    assert inner.tolist() == [beside[0], above_below[0], beside[0] + shape[1], above_below[0] + shape[0]]


@given(planes(2), st.sampled_from([0, 250, 300]))
def test_boxes_nest_and_are_never_empty(plane, threshold):
    boxes = trimmed_boxes(floats(255 * (plane > threshold)))
    assert (boxes[:, 2:] > boxes[:, :2]).all()
    assert (np.diff(boxes, axis=0) * [1, 1, -1, -1] >= 0).all()


def test_the_outline_holds_each_rows_ends_if_there_is_a_canvas():
    plane = np.pad(noise(0, (3, 9), 0, 100), ((2, 4), (5, 6)), constant_values=255)
    assert canvas_outline(plane).tolist() == [[5.5, 13.5] * 3, [2.5, 2.5, 3.5, 3.5, 4.5, 4.5]]
    plane[-1, -1] = 0
    assert canvas_outline(plane).shape == (2, 0)


@given(st.integers(0, 89), st.floats(20, 100), st.floats(20, 100))
def test_the_smallest_rectangle_around_a_turned_one_is_itself(degrees, width, height):
    corners = 80 + 60j + np.array([0, width, 1j * height, width + 1j * height]) * 1j ** (degrees / 90)
    frame, shrinkage = smallest_rectangle(floats([corners.real, corners.imag]))
    assert_allclose(moved(frame, [0, 1, 0, 1], [0, 0, 1, 1]), [corners.real, corners.imag], atol=0.05)
    upright = (np.ptp(corners.real) + 1) * (np.ptp(corners.imag) + 1)
    assert shrinkage == pytest.approx((width + 1) * (height + 1) / upright, rel=0.01)


def test_a_picture_turned_on_a_canvas_is_among_the_likely_frames():
    picture = Image.fromarray(noise(0, (70, 100), 0, 150).astype(np.uint8))
    plane = floats(picture.rotate(-20, expand=True, fillcolor=255))
    frame = likely_crops(plane, trimmed_boxes(plane))[-2]
    assert_allclose(np.hypot(frame[0, :2], frame[1, :2]), (100, 70), atol=2)
    assert np.degrees(np.arctan2(frame[1, 0], frame[0, 0])) == pytest.approx(20, abs=1)
