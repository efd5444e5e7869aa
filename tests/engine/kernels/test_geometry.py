import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from palettedb.kernels.geometry import (
    box_transform,
    compose,
    invert,
    local_shape,
    move,
    overwrite,
    shared_box,
    solve,
)
from palettedb.kernels.heaps import smallest
from palettedb.kernels.sort import descending
from samples import homography, moved, noise, seeds

transforms, places = st.builds(homography, seeds), st.floats(0, 160)


@given(transforms, transforms, places, places)
def test_transforms_behave_as_matrices(outer, inner, x, y):
    assert_allclose(compose(outer, inner), outer @ inner, atol=1e-9)
    assert_allclose(invert(outer), np.linalg.inv(outer), atol=1e-9)
    assert_allclose(move(outer, x, y), moved(outer, x, y), atol=1e-9)
    overwrite(outer, inner)
    assert_array_equal(outer, inner)


def test_a_singular_transform_has_no_finite_inverse_and_raises_nothing():
    assert not np.isfinite(invert(np.ones((3, 3)))).any()


@given(st.floats(0.2, 5), st.floats(1, 3), st.floats(-3, 3), st.booleans(), places)
def test_the_local_shape_is_what_the_transform_was_made_of(zoom, squash, turn, mirrored, place):
    transform, cos, sin = np.eye(3), np.cos(turn), np.sin(turn)
    stretch = np.diag([(-1 if mirrored else 1) * squash**0.5, squash**-0.5])
    transform[:2, :2] = zoom * np.array([[cos, -sin], [sin, cos]]) @ stretch
    assert_allclose(local_shape(transform, place, place), (zoom, squash, turn, mirrored), atol=1e-6)


@given(transforms)
def test_the_shared_box_is_the_moved_corners_bounds_cut_to_the_target(transform):
    corners = np.array(moved(transform, [5, 90, 5, 90], [8, 8, 70, 70]))
    source, target = np.array([5.0, 8, 90, 70]), np.array([10.0, 0, 85, 75])
    expected = [*np.maximum(corners.min(axis=1), target[:2]), *np.minimum(corners.max(axis=1), target[2:])]
    assert_allclose(shared_box(transform, source, target), expected)


@given(seeds, st.integers(1, 9), st.integers(1, 3))
def test_solve_agrees_with_lapack(seed, size, sides):
    root, right = np.hsplit(noise(seed, (size, size + sides), -1, 1).astype(float), [size])
    definite = root @ root.T + 0.1 * np.eye(size)
    system = np.hstack([definite, right])
    solve(system)
    assert_allclose(system, np.hstack([np.eye(size), np.linalg.solve(definite, right)]), atol=1e-9)


def test_a_frame_takes_the_unit_square_to_its_box():
    assert_allclose(moved(box_transform(3.0, 5.0, 40.0, 20.0), [0, 1], [0, 1]), [[3, 40], [5, 20]])


@given(seeds, st.integers(0, 400), st.sampled_from([2, 20, 10**6]))
def test_descending_is_a_stable_sort(seed, count, distinct):
    values = noise(seed, count, -distinct, distinct).round()
    assert_array_equal(descending(values), np.argsort(-values, kind="stable"))


@given(st.lists(st.integers(0, 2**62), max_size=60), st.integers(0, 70))
def test_the_smallest_keys_come_in_order(keys, count):
    assert smallest(np.array(keys, np.int64), count).tolist() == sorted(keys)[:count]
