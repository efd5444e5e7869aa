"""The `pdq` feature: each row's hash and its quality, and an index of folded hashes."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.base import Feature, Palettes, require
from palettedb.methods.pdq.hashes import GOOD_QUALITY, HASH_BYTES, Hash, hash_of, is_degenerate
from palettedb.methods.pdq.kernels import FOLDS
from palettedb.methods.pdq.luminance import luminance_of, unturned
from palettedb.pictures.picture import Picture


class PdqFeature(Feature):
    name = "pdq"
    made_from = "original"
    thumbnail_will_do = True
    is_viewable = False
    columns: ClassVar = {"pdq.hash": ("u1", (HASH_BYTES,)), "pdq.quality": ("u1", ())}

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        (shown, on_black), size = luminance_of(picture), (picture.width, picture.height)
        # A dark drawing vanishes on black, and then no hash of Meta's is there to agree with.
        if on_black is not None and (hashed := hash_of(on_black, size)).quality >= GOOD_QUALITY:
            return _row(hashed)
        return _row(hash_of(shown, size))

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        require(row["pdq.quality"] <= given(hex_of(row))["pdq.quality"])
        return {}

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        return {"pdq.folds": folded(columns["pdq.hash"])}


PDQ_FEATURE = PdqFeature()


def other_hashes(picture: Picture) -> list[dict[str, Array]]:
    """The columns of each other hash under which a list may know a picture.

    Meta's tools hash a file without turning it upright, and a transparent one may have been laid on white.
    """
    original, size = picture.original, (picture.width, picture.height)
    if original is None or (original.orientation == 1 and original.opacity is None):
        return []
    shown, on_black = luminance_of(picture)
    hashes = [] if on_black is None else [hash_of(shown, size)]
    if original.orientation > 1:
        plane = unturned(shown if on_black is None else on_black, original.orientation)
        hashes.append(hash_of(plane, size[::-1] if original.orientation >= 5 else size))
    return list(map(_row, hashes))


def given(hex: str) -> dict[str, Array]:
    """The columns of a caller's hash of 64 hex digits. It is taken as good, unless it is degenerate."""
    bits = np.frombuffer(bytearray.fromhex(hex), np.uint8)
    return _row(Hash(bits, 0 if is_degenerate(bits) else 100))


def hex_of(row: Mapping[str, Array]) -> str:
    """A row's hash, as Meta's tools print it."""
    return row["pdq.hash"].tobytes().hex()


def folded(hashes: Array) -> Array:
    """uint32 (FOLDS, row) of uint8 (row, HASH_BYTES): each hash's words, XORed together into fewer.

    Folding never adds to a distance, and leaves unrelated hashes about 48 bits apart. So a search rules out
    nearly every row on three eighths of the bytes.
    """
    words = np.ascontiguousarray(hashes).view("<u4").T
    return np.array([np.bitwise_xor.reduce(words[first::FOLDS]) for first in range(FOLDS)])


def _row(hashed: Hash) -> dict[str, Array]:
    return {"pdq.hash": hashed.bits, "pdq.quality": np.array(hashed.quality, np.uint8)}
