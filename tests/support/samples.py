"""Inputs for kernels, in the types that the product passes, so that no second signature is compiled."""

import numpy as np
from hypothesis import strategies as st
from scipy import ndimage

seeds = st.integers(0, 2**32 - 1)


def shapes(least=1, most=37):
    return st.tuples(st.integers(least, most), st.integers(least, most))


def floats(values):
    return np.array(values, np.float32, order="C")


def noise(seed, shape, low=0, high=255):
    return floats(np.random.default_rng(seed).uniform(low, high, shape))


def planes(least=1, most=37):
    return st.builds(noise, seeds, shapes(least, most))


def texture(seed, shape=(120, 160), sigma=3):
    """Smooth blotches over the whole range of shades."""
    smooth = ndimage.gaussian_filter(noise(seed, shape), sigma)
    return floats(255 * (smooth - smooth.min()) / np.ptp(smooth))


def homography(seed, strength=1.0):
    reach = strength * np.array([[0.2, 0.2, 10], [0.2, 0.2, 10], [5e-4, 5e-4, 0]])
    return np.eye(3) + reach * np.random.default_rng(seed).uniform(-1, 1, (3, 3))


def moved(transform, xs, ys):
    x, y, w = np.tensordot(transform, np.array([xs, ys, np.ones_like(xs)]), 1)
    return x / w, y / w


def centres(rows, columns):
    ys, xs = np.indices((rows, columns)) + 0.5
    return xs, ys


def bilinear(plane, xs, ys):
    places = [np.clip(ys - 0.5, 0, len(plane) - 1), np.clip(xs - 0.5, 0, plane.shape[1] - 1)]
    return floats(ndimage.map_coordinates(plane, places, order=1, mode="nearest"))


def warped(plane, transform):
    """What the plane looks like once the transform has moved it."""
    return bilinear(plane, *moved(np.linalg.inv(transform), *centres(*plane.shape)))


def gaussian(plane, sigma):
    return ndimage.gaussian_filter(plane.astype(float), sigma, mode="nearest", radius=4)


def block_means(plane):
    even = np.pad(plane, [(0, side % 2) for side in plane.shape], "edge")
    return even.reshape(len(even) // 2, 2, -1, 2).mean(axis=(1, 3))


def gradient(plane):
    """Central differences across and down, 0 on the edge."""
    down, across = (np.pad(each[1:-1, 1:-1], 1) for each in np.gradient(plane.astype(float)))
    return across, down
