"""What `gmrf` and the `csd` methods share: the 16-colour RGB palette and a square raster."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from palettedb.kernels.cielab import to_lab
from palettedb.kernels.compiling import Array
from palettedb.kernels.raster import COLORS
from palettedb.kmeans import cluster_centres
from palettedb.pictures.picture import Picture

PALETTE = "rgb.palette"
_SAMPLED_PIXELS = 60_000


def fit_palette(pictures: Sequence[Picture], seed: int) -> Array:
    """float32 (16, RGB): the k-means centres of pixels drawn equally from each picture, darkest first."""
    generator = np.random.default_rng(seed)
    each = -(-_SAMPLED_PIXELS // len(pictures))
    pixels = np.concatenate([generator.choice(p.pixels.reshape(-1, 3), each) for p in pictures])
    centres, counts = np.unique(pixels.astype(np.float64), axis=0, return_counts=True)
    if len(centres) > COLORS:
        state = int(generator.integers(2**31))
        centres = cluster_centres(centres, COLORS, counts, n_init=3, random_state=state)
    # Spare places go to the colours farthest from those present, for pictures that are added later.
    lattice = np.array(list(product((0.0, 128.0, 255.0), repeat=3)))
    while len(centres) < COLORS:
        gaps = np.linalg.norm(lattice[:, None] - centres, axis=2).min(axis=1)
        centres = np.vstack([centres, lattice[gaps.argmax()]])
    return np.ascontiguousarray(centres[np.argsort(centres.sum(axis=1), kind="stable")], np.float32)


def lab_of(colors: Array) -> Array:
    """(n, RGB) levels to float32 (n, Lab)."""
    return np.ascontiguousarray(to_lab(np.array(colors.T, np.uint8, order="C")).T)
