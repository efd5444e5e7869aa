"""From histograms to the stored vector, and from that to the short code that the cell index holds."""

from functools import lru_cache

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.base import Palettes
from palettedb.methods.similar.kernels.projection import DIMS, PART_DIMS, project

PALETTE = "similar.palette"
CODE_AXES = "similar.code_axes"
PARTS = ("color", "texture", "layout")
PART_WEIGHTS = (1.0, 0.35, 0.1)
CODE_DIMS = 64


def axes_name(part: str) -> str:
    """Names float32 (bin + 1, dims): a projection, with the offset that centres it as its last row."""
    return f"similar.{part}_axes"


def vector_of(histograms: tuple[Array, ...], palettes: Palettes) -> Array:
    """int8 (DIMS): each histogram projected and scaled to one length, so that only its direction counts."""
    vector, start = np.empty(DIMS, np.int8), 0
    for part, dims, histogram in zip(PARTS, PART_DIMS, histograms, strict=True):
        project(histogram, palettes[axes_name(part)], vector[start : start + dims])
        start += dims
    return vector


@lru_cache(maxsize=8)
def stretch(*weights: float) -> Array:
    """float32 (DIMS): factors under which the plain distance to a code ranks as these part weights do.

    Stored codes use PART_WEIGHTS. All vectors are equally long, so other weights need only turn the query.
    """
    factors = np.array(weights) / np.sqrt(PART_WEIGHTS)
    return np.repeat((factors / np.sqrt(factors @ factors)).astype(np.float32), PART_DIMS)


STORED_STRETCH = stretch(*PART_WEIGHTS)
