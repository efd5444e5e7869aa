"""What is stored of a vector: its direction in 16 bits a number, and an IVF of codes of 8."""

from collections.abc import Iterator, Mapping

import numpy as np

from palettedb.indexes import adaptive_ivf
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Feature, Palettes
from palettedb.methods.vectors.kernels import codes_of, scaled
from palettedb.pictures.picture import Picture
from palettedb_core.records import Vector
from palettedb_storage import Members

MODEL = "model"
"""The feature of a collection's model."""
NAMED = "vector:"
"""How the feature of each of a caller's vectors begins."""


def column_of(feature: str) -> str:
    return f"{feature}.unit"


def cells_of(feature: str) -> str:
    return f"{feature}.cells"


def is_vector(feature: str) -> bool:
    return feature == MODEL or feature.startswith(NAMED)


def unit_of(vector: Vector) -> Array:
    """As a row holds it. The vector must be finite, and not all zeros."""
    return scaled(np.array(vector, np.float64))


class VectorFeature(Feature):
    """No picture gives it: `collection/vectors.py` and `collection/embedding.py` put it in the rows."""

    made_from = "elsewhere"
    is_joined = True
    is_viewable = False

    def __init__(self, name: str, length: int = 1) -> None:
        self.name, self.column = name, column_of(name)
        self.columns = {self.column: ("<i2", (length,))}  # type: ignore[misc]
        self.unverified = (self.column, *(f"{cells_of(name)}.{it}" for it in adaptive_ivf.UNVERIFIED))

    def can_describe(self, picture: Picture) -> bool:
        return False

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        raise NotImplementedError

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        units = columns[self.column]
        rows = np.flatnonzero(units.any(axis=1))  # the others lack it, and would all crowd into one cell
        return adaptive_ivf.build(cells_of(self.name), codes_of(units[rows]), rows)

    def join(self, members: Members) -> Iterator[tuple[str, Array]]:
        return adaptive_ivf.join(cells_of(self.name), members)
