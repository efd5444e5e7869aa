"""The digest of each original, to recognise an identical file."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import EVERY_COLLECTION, Feature, Palettes, require
from palettedb.methods.identity.kernels import ROW_BITS, rows_with_digest
from palettedb.pictures.picture import Picture


class IdentityFeature(Feature):
    name = "identity"
    part_of = EVERY_COLLECTION
    version = 2
    made_from = "original"
    is_viewable = False
    columns: ClassVar = {"identity.digest": ("<u8", (2,))}

    def can_describe(self, picture: Picture) -> bool:
        return bool(picture.digest)

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {"identity.digest": np.frombuffer(picture.digest[:16], "<u8").copy()}

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        require(row["identity.digest"].tobytes() == picture.digest[:16])
        return {}

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        words = columns["identity.digest"][:, 0] >> ROW_BITS << ROW_BITS
        return {"identity.keys": np.sort(words | np.arange(len(words), dtype=np.uint64))}


IDENTITY = IdentityFeature()


def same_file(view: View, positions: Array, digest: bytes) -> Array:
    """Whether each row came from the file with this digest."""
    same: Array = view.segments.gather("identity.digest", positions) == np.frombuffer(digest[:16], "<u8")
    return same[:, 0] & same[:, 1]


def rows_of_file(view: View, digest: bytes) -> list[int]:
    """Every allowed row that came from the file with this digest, in order."""
    tables = view.segments.table("identity.keys"), view.segments.table("identity.digest")
    words = np.frombuffer(digest, "<u8", 2)
    rows: list[int] = rows_with_digest(
        *tables, view.segments.starts, view.allowed, words[0], words[1]
    ).tolist()
    return rows


def rows_sharing_file(view: View, position: int, digest: bytes) -> list[int]:
    """A row, and every allowed one that came from its file."""
    return sorted({position, *rows_of_file(view, digest)})


def distinct_files(view: View, positions: Array) -> dict[int, bytes]:
    """The first of these rows from each file, with the first 16 bytes of its digest."""
    if not len(positions):
        return {}
    digests = view.segments.gather("identity.digest", positions).tobytes()
    firsts: dict[bytes, int] = {}
    for at, position in zip(range(0, len(digests), 16), positions.tolist(), strict=True):
        firsts.setdefault(digests[at : at + 16], position)
    return {position: digest for digest, position in firsts.items()}
