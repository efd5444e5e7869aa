"""The digest and size of each original, to recognise an identical file and to choose among copies."""

from typing import ClassVar

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Feature, Palettes
from palettedb.pictures.picture import Picture


class IdentityFeature(Feature):
    name = "identity"
    made_from = "original"
    columns: ClassVar = {"identity.digest": ("<u8", (2,)), "identity.size": ("<u4", (2,))}

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {
            "identity.digest": np.frombuffer(picture.digest[:16], "<u8").copy(),
            "identity.size": np.array([picture.width, picture.height], "<u4"),
        }


IDENTITY = IdentityFeature()
FEATURES = (IDENTITY,)


def same_file(view: View, positions: Array, digest: bytes) -> Array:
    """Whether each row came from the file with this digest."""
    same: Array = view.segments.gather("identity.digest", positions) == np.frombuffer(digest[:16], "<u8")
    return same[:, 0] & same[:, 1]


def by_file(view: View, positions: Array, digest: bytes) -> tuple[list[int], dict[int, list[int]]]:
    """The rows of the file with this digest, and those of each other file under the first of them."""
    files: dict[bytes, list[int]] = {}
    digests = view.segments.gather("identity.digest", positions).view("V16").ravel()
    for position, stored in zip(positions.tolist(), digests.tolist(), strict=True):
        files.setdefault(stored, []).append(position)
    identical = files.pop(digest[:16], [])
    return identical, {rows[0]: rows for rows in files.values()}
