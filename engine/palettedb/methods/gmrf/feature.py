"""For each palette colour: how many 4 x 4 blocks have it, and the sum of their texture estimates."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.raster import COLORS, nearest, raster
from palettedb.methods.base import Feature, Palettes, require
from palettedb.methods.gmrf.kernels import BLOCKS, SIDE, block_means, outline, sum_by_color
from palettedb.methods.palette import PALETTE, fit_palette
from palettedb.pictures.picture import Picture

_MOST_THETA = 128  # of one block: a white pixel with one nearly black neighbour


class GmrfFeature(Feature):
    """`theta` is (colour, RGB, direction); the directions are across, down, rising and falling.

    `outline` is all that the lower bound reads. Its rows are the block counts A, and then the least and
    the greatest theta of each channel, summed over the channels and rounded outwards.
    """

    name = "gmrf"
    version = 2
    columns: ClassVar = {"gmrf.outline": ("<u2", (3, COLORS)), "gmrf.theta": ("<f4", (COLORS, 3, 4))}
    unverified = ("gmrf.theta",)
    uses_palettes = True

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        counts, theta = texture(raster(picture.pixels, SIDE), palettes[PALETTE])
        return {"gmrf.outline": outline(counts, theta), "gmrf.theta": theta}

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        counts, theta = row["gmrf.outline"][0].astype(np.int64), row["gmrf.theta"]
        require(counts.sum() == BLOCKS, theta.min() >= 0)  # which NaN is not
        require((theta.max(axis=(1, 2)) <= _MOST_THETA * counts).all())
        return {"gmrf.outline": outline(counts, theta)}

    def fit(self, pictures: Sequence[Picture], seed: int) -> dict[str, Array]:
        return {PALETTE: fit_palette(pictures, seed)}


GMRF = GmrfFeature()


def texture(planes: Array, palette: Array) -> tuple[Array, Array]:
    """The counts A and the sums of theta, from uint8 (RGB, side, side)."""
    labels = nearest(block_means(planes), np.array(palette, np.float32))
    return sum_by_color(planes, labels.reshape(planes.shape[1] - 3, -1))
