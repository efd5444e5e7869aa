"""For each palette colour: its share of the pixels, and three measures of where they lie."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.raster import COLORS, nearest, raster
from palettedb.methods.base import Feature, Palettes, require
from palettedb.methods.csd.kernels import PIXELS, RINGS, SIDE, distributions
from palettedb.methods.palette import PALETTE
from palettedb.pictures.picture import Picture


class CsdFeature(Feature):
    """By colour, with the picture scaled to the unit square. A measure with nothing to average is 0.

    - `count`: its pixels, of PIXELS.
    - `spread`: their mean distance from their centroid.
    - `scatter`: the mean distance from one of them to the next, along rows and along columns.
    - `profile`: the 255ths of them in each ring around the centroid. The last ring has no outer edge.
    """

    name = "csd"
    version = 2
    columns: ClassVar = {
        "csd.count": ("<u2", (COLORS,)),
        "csd.spread": ("<u2", (COLORS, 1)),
        "csd.scatter": ("<u2", (COLORS, 2)),
        "csd.profile": ("u1", (COLORS, RINGS)),
    }
    uses_palettes = True

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        colors = raster(picture.pixels, SIDE).reshape(3, -1).astype(np.float32)
        labels = nearest(colors, np.array(palettes[PALETTE], np.float32)).reshape(SIDE, SIDE)
        return dict(zip(self.columns, distributions(labels), strict=True))

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        require(row["csd.count"].sum() == PIXELS)  # differences of counts index a table
        return {}


CSD = CsdFeature()
