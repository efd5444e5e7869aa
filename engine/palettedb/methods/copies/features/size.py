"""`size`: the original's width and height, since pictures of other proportions cannot be the same."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.base import Feature, Palettes
from palettedb.pictures.picture import Picture


class SizeFeature(Feature):
    name = "size"
    part_of = "copies"
    made_from = "original"
    columns: ClassVar = {"size.pixels": ("<u4", (2,))}

    def can_describe(self, picture: Picture) -> bool:
        return bool(picture.source)

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {"size.pixels": np.array([picture.width, picture.height], "<u4")}

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        return self.describe(picture, {})


SIZE = SizeFeature()
