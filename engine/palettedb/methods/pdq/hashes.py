"""The PDQ hash of a plane of luminance, and its quality."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.pdq.kernels import FREQUENCIES, GRID, sample_weights, weighted_rows
from palettedb.pictures.picture import Size

HASH_BYTES = FREQUENCIES**2 // 8
GOOD_QUALITY = 50  # Meta advises against matching a hash of less
_LEAST_SIDE = 5
_MOST_IMBALANCE = 40  # five standard deviations of the set bits in a random hash
_SHARPENING = 0.15  # the best for thumbnails, and no worse for larger planes
_DECIMALS = 6  # past these, a coefficient is rounding error, and would differ between processors
_COSINES = np.sqrt(2 / GRID) * np.cos(
    np.pi / GRID * np.outer(np.arange(1, FREQUENCIES + 1), np.arange(GRID) + 0.5)
)


class Hash(NamedTuple):
    bits: Array  # uint8 (HASH_BYTES), in the order of Meta's hex digits
    quality: int  # 0 to 100


def hash_of(plane: Array, size: Size) -> Hash:
    """Of a picture of that width and height, from its luminance at that size or shrunk: (row, column)."""
    if min(size) < _LEAST_SIDE:
        return Hash(np.zeros(HASH_BYTES, np.uint8), 0)
    down, across = _weights(size[1], plane.shape[0]), _weights(size[0], plane.shape[1])
    samples = weighted_rows(across, weighted_rows(down, plane))
    coefficients = np.round(_COSINES @ samples @ _COSINES.T, _DECIMALS).reshape(-1)
    middle = len(coefficients) // 2 - 1
    # Meta prints the highest frequency first.
    bits = np.packbits(coefficients[::-1] > np.partition(coefficients, middle)[middle])
    return Hash(bits, 0 if is_degenerate(bits) else _quality(samples))


def is_degenerate(bits: Array) -> bool:
    """Half of a hash's bits are set, unless many frequencies tie, as in flat colour or plain stripes.

    Unrelated pictures of that kind have the same hash, however strong their edges.
    """
    return abs(int.from_bytes(bits.tobytes()).bit_count() - 4 * HASH_BYTES) > _MOST_IMBALANCE


@lru_cache(16)
def _weights(original: int, kept: int) -> Array:
    return sample_weights(original, kept, _SHARPENING)


def _quality(samples: Array) -> int:
    """From the steps between neighbours, each in whole hundredths of white."""
    steps = np.abs([np.diff(samples), np.diff(samples.T)]) * 100 / 255
    return min(100, int(steps.astype(np.int32).sum()) // 90)
