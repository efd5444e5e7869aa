"""The Hamming embedding: 64 bits for a keypoint's patch, which a change of tone or some noise mostly keeps.

A patch is summed up as gradient strength in 8 directions over 4 x 4 cells. A fixed linear projection
(see `scripts/fit_patch_basis.py`) turns that into 64 coefficients, steadiest first and in units of their
noise, and the code holds their signs from the top bit down. Mirroring a patch negates some coefficients,
the first among them, and leaves the rest, so the mirrored code costs one XOR.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import uint64

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.features.descriptors import embed, gradient_histograms

BASIS_FILE = Path(__file__).with_name("patch_basis.npz")


class Basis(NamedTuple):
    mean: Array
    projection: Array
    mirror_bits: np.uint64


@cache
def basis() -> Basis:
    with np.load(BASIS_FILE) as stored:
        return Basis(
            stored["mean"], np.ascontiguousarray(stored["projection"]), uint64(stored["mirror_bits"])
        )


def encode(patches: Array) -> tuple[Array, Array, Array]:
    """Each patch's coefficients, its code, and a mask of the bits that are unlikely to flip."""
    return embed(gradient_histograms(patches), basis().mean, basis().projection)
