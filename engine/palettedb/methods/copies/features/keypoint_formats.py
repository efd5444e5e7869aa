"""A plane's keypoints as they are stored, and as a query seeks them."""

import math

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.methods.copies.features.columns import (
    KEYPOINTS,
    PLACE_STEPS,
    SIZE_STEPS,
    TAG_PLACE,
    TAG_SIZE,
    TAG_SMALLEST,
    TAG_TURN,
)

_RANK_COST = 1.2  # of a query's weakest keypoint


@kernel
def quantized_keypoints(keypoints: Array) -> Array:
    """uint8 (KEYPOINTS, 4) to store, from float32 rows of (x, y, sigma, angle). Angles wrap round."""
    stored = np.zeros((KEYPOINTS, 4), np.uint8)
    for n in range(len(keypoints)):
        stored[n, 0], stored[n, 1] = (
            round(keypoints[n, 0] * PLACE_STEPS),
            round(keypoints[n, 1] * PLACE_STEPS),
        )
        stored[n, 2], stored[n, 3] = (
            round(math.log2(keypoints[n, 2]) * SIZE_STEPS),
            round(keypoints[n, 3] * 128 / math.pi),
        )
    return stored


@kernel
def place_keypoints(keypoints: Array, plane: Array, working: Array, rim_cost: float) -> Array:
    """Move rows of (x, y, sigma, angle) from `plane` to the `working` plane, and give their priors."""
    (rows, columns), priors = plane.shape, np.empty(len(keypoints), float32)
    for n in range(len(keypoints)):
        x, y = keypoints[n, 0] / columns, keypoints[n, 1] / rows
        priors[n] = _RANK_COST * n / max(len(keypoints) - 1, 1) + 4 * rim_cost * (
            (x - 0.5) ** 2 + (y - 0.5) ** 2
        )
        keypoints[n, 0], keypoints[n, 1] = x * working.shape[1], y * working.shape[0]
        keypoints[n, 2] *= max(working.shape[0], working.shape[1]) / max(rows, columns)
    return priors


@kernel
def posting_tags(keypoints: Array) -> Array:
    """The uint16 tag (row, keypoint) of each posting, from uint8 (row, keypoint, 4) quantized keypoints."""
    tags = np.empty(keypoints.shape[:2], np.uint16)
    for row in range(len(keypoints)):
        for i in range(keypoints.shape[1]):
            turn = (keypoints[row, i, 3] + TAG_TURN // 2) // TAG_TURN % 32
            size = min(max(keypoints[row, i, 2] - TAG_SMALLEST, 0) // TAG_SIZE, 7)
            x, y = keypoints[row, i, 0] // TAG_PLACE, keypoints[row, i, 1] // TAG_PLACE
            tags[row, i] = turn | size << 5 | x << 8 | y << 12
    return tags
