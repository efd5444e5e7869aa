"""The three histograms behind `similar`."""

import numpy as np

from palettedb.kernels.cielab import to_lab
from palettedb.kernels.compiling import Array
from palettedb.kernels.raster import raster
from palettedb.methods.similar.kernels.histograms import (
    BANDS,
    HALF,
    ROUGHNESS_LEVELS,
    SIDE,
    count_by_color,
    edge_histogram,
    edges,
    halved,
    patterns,
    perceived,
    pixel_weights,
    shares,
    split,
    structure,
)


def _centre_weights(side: int) -> Array:
    bell = np.exp(-0.5 * (((np.arange(side) + 0.5) / side - 0.5) / 0.35) ** 2)
    return np.outer(bell, bell).astype(np.float32).ravel()


_FINE_WEIGHTS, _WEIGHTS = _centre_weights(SIDE), _centre_weights(HALF)
_HEIGHTS = np.repeat((np.arange(HALF) + 0.5) / HALF * BANDS - 0.5, HALF).clip(0, BANDS - 1)
_BAND_WEIGHTS = np.maximum(1 - abs(_HEIGHTS - np.arange(BANDS)[:, None]), 0).astype(np.float32)


def histograms(pixels: Array, palette: Array) -> tuple[Array, Array, Array]:
    """The float32 cube roots of the color, texture and layout shares, so that small shares count."""
    luma, rgb = split(raster(pixels, SIDE))
    tensor = structure(luma)
    # log2(1 + gradient / 3) spreads photographs evenly over the levels.
    roughness, strength, coherence = edges(tensor)
    roughness, strength = np.log2(roughness), np.log2(strength)
    by_color = count_by_color(
        perceived(to_lab(rgb)), palette, pixel_weights(roughness, _WEIGHTS, _BAND_WEIGHTS)
    )
    texture = (
        patterns(luma, _FINE_WEIGHTS, 4.0),
        patterns(halved(luma), _WEIGHTS, 7.0),
        edge_histogram(strength, coherence, _WEIGHTS),
    )
    color, layout = by_color[:ROUGHNESS_LEVELS].ravel(), by_color[ROUGHNESS_LEVELS:].ravel()
    return np.cbrt(shares(color)), np.cbrt(np.concatenate(texture)), np.cbrt(shares(layout))


def colors_of(pixels: Array) -> Array:
    """float32 (n, 3): a picture's colours in the palette's space."""
    return perceived(to_lab(split(raster(pixels, SIDE))[1])).T
