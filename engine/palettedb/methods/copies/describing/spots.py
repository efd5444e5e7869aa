"""A plane's keypoints as they are stored, and as a query seeks them."""

import math

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.methods.copies.describing.columns import KEYPOINTS, PLACE_STEPS, SIZE_STEPS

_RANK_COST = 1.2  # of a query's weakest keypoint


@kernel
def stored_spots(spots: Array) -> Array:
    """uint8 (KEYPOINTS, 4). Angles wrap round."""
    stored = np.zeros((KEYPOINTS, 4), np.uint8)
    for n in range(len(spots)):
        stored[n, 0], stored[n, 1] = round(spots[n, 0] * PLACE_STEPS), round(spots[n, 1] * PLACE_STEPS)
        stored[n, 2], stored[n, 3] = (
            round(math.log2(spots[n, 2]) * SIZE_STEPS),
            round(spots[n, 3] * 128 / math.pi),
        )
    return stored


@kernel
def place_spots(spots: Array, plane: Array, working: Array, rim_cost: float) -> Array:
    """Moves them from a plane's coordinates to the working plane's, and gives their priors."""
    (rows, columns), priors = plane.shape, np.empty(len(spots), float32)
    for n in range(len(spots)):
        x, y = spots[n, 0] / columns, spots[n, 1] / rows
        priors[n] = _RANK_COST * n / max(len(spots) - 1, 1) + 4 * rim_cost * ((x - 0.5) ** 2 + (y - 0.5) ** 2)
        spots[n, 0], spots[n, 1] = x * working.shape[1], y * working.shape[0]
        spots[n, 2] *= max(working.shape[0], working.shape[1]) / max(rows, columns)
    return priors
