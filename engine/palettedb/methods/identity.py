"""The digest and size of each original, to recognise an identical file and to choose among copies."""

from typing import ClassVar

import numpy as np

from palettedb.compiled import Array
from palettedb.methods.base import Feature, Palettes
from palettedb.picture import Picture


class IdentityFeature(Feature):
    name = "identity"
    columns: ClassVar = {"identity.digest": ("<u8", (2,)), "identity.size": ("<u4", (2,))}

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {
            "identity.digest": np.frombuffer(picture.digest[:16], "<u8").copy(),
            "identity.size": np.array([picture.width, picture.height], "<u4"),
        }


IDENTITY = IdentityFeature()
