"""What the index scan looks for.

A probe estimates one share, of one shade at some blend of the radii, as a weighted sum of the index
columns of the nearest anchors.
"""

from functools import cache

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.colors import index
from palettedb.methods.colors.kernels.index import add_pull
from palettedb.methods.colors.kernels.misses import RADIUS_WEIGHTS
from palettedb.methods.colors.kernels.probes import WEIGHT_UNIT, in_integers, regression
from palettedb.methods.colors.wanted import Wanted
from palettedb.methods.palette import lab_of

_DAMPING = 0.3  # keeps the weights small, since the columns are coarsely rounded
_INNER_AND_OUTER = np.array([[0.7, 0.3, 0], [0, 0.6, 0.4]], np.float32)


def probes(wanted: Wanted, terms: Array, ignore_background: bool) -> tuple[Array, Array, Array, Array]:
    """int16 by probe: its anchors, their weights, how the background counts, and the terms of its miss."""
    # One share alone would leave too many rows level, so a single colour is probed at two radii.
    blends = _INNER_AND_OUTER if len(wanted.lab) == 1 else RADIUS_WEIGHTS[None]
    shades = slice(len(wanted.words), None)
    anchors, products, targets = regression(wanted.lab[shades], blends, *_gamut())
    weights = np.rint(np.linalg.solve(products, targets)[..., 0] * WEIGHT_UNIT).astype(np.int16)
    return anchors, weights, *in_integers(wanted.lab[shades], blends, terms[shades], ignore_background)


@cache
def _gamut() -> tuple[Array, Array, Array, Array]:
    """The anchors, (Lab, n) samples of all colours, their pull on each anchor, and the pulls' products."""
    cube = np.indices((12, 12, 12)).reshape(3, -1).T * (255 / 11)
    muted = 0.3 * cube + 0.7 * cube.mean(axis=1, keepdims=True)
    anchors, samples = lab_of(index.ANCHORS), lab_of(np.rint(np.vstack([cube, muted]))).T.copy()
    pulls = np.zeros((len(anchors), samples.shape[1]), np.float32)
    for row, (x, y, z) in zip(pulls, anchors, strict=True):
        add_pull(row, samples, x, y, z, 1.0)
    return anchors, samples, pulls, pulls @ pulls.T + _DAMPING * np.eye(len(anchors), dtype=np.float32)
