"""`provenance`: how a file was made, which is all that may explain why two that are `same` differ.

With it goes what shows a difference that a thumbnail's own coding would hide: a sketch of the large plane,
or a tiny picture's very pixels.
"""

import struct
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.base import ExtraFeature, require
from palettedb.methods.copies.features.sketch import sketch_bytes, sketch_of
from palettedb.pictures.digests import DIGEST_BYTES
from palettedb.pictures.picture import Coding, Original, Picture, Size
from palettedb.pictures.planes import large_size
from palettedb_core.lazy import lazy

TINY_SIDE = 96
_HEADER = struct.Struct(f"<{DIGEST_BYTES}sBIB???ddQHII")  # a Coding's fields, then the width and the height
_EFFORT = 4
_MOST_BYTES = 4 * TINY_SIDE**2  # which also bounds what they inflate to


@dataclass(frozen=True, eq=False)
class Provenance:
    """How a file holds its picture, that picture's width and height, and a way to get its samples."""

    coding: Coding
    size: tuple[int, int]
    get_samples: Callable[[], Array]

    @lazy
    def samples(self) -> Array:
        """uint8: the RGB of a picture of at most TINY_SIDE, or else its sketch, flat. Few pairs need it."""
        return self.get_samples()

    @property
    def is_tiny(self) -> bool:
        return max(self.size) <= TINY_SIDE


class ProvenanceFeature(ExtraFeature):
    name = "provenance"
    part_of = "copies"

    def packed(self, original: Original, size: Size) -> bytes:
        made = _of_original(original, size)
        header = _HEADER.pack(*made.coding[:-2], *made.coding.stretched_to, *made.coding.taken, *made.size)
        return header + (
            zlib.compress(made.samples.data, _EFFORT) if made.is_tiny else made.samples.tobytes()
        )

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        require(len(extra := picture.extras[self.name]) <= _MOST_BYTES)
        made, size = unpack(extra), (picture.width, picture.height)
        require(made.size == size, made.coding.jpeg_quality <= 100)
        require(
            made.samples.size == (3 * size[0] * size[1] if made.is_tiny else sketch_bytes(*large_size(size)))
        )
        return {}


PROVENANCE = ProvenanceFeature()


def provenance_of(picture: Picture) -> Provenance | None:
    """A picture's provenance, the same from a file as from its record. None for a record that has none."""
    if picture.original:
        return _of_original(picture.original, (picture.width, picture.height))
    extra = picture.extras.get(PROVENANCE.name)
    return None if extra is None else unpack(extra)


def _of_original(original: Original, size: tuple[int, int]) -> Provenance:
    if max(size) <= TINY_SIDE:
        return Provenance(original.coding, size, lambda: original.shrunk)
    return Provenance(original.coding, size, lambda: sketch_of(original.large).reshape(-1))


def unpack(extra: bytes) -> Provenance:
    digest, *fields, black, white, second, millisecond, width, height = _HEADER.unpack_from(extra)
    coding = Coding._make([digest if any(digest) else b"", *fields, (black, white), (second, millisecond)])
    if max(width, height) > TINY_SIDE:
        return Provenance(coding, (width, height), np.frombuffer(extra, np.uint8, offset=_HEADER.size).copy)
    pixels = np.frombuffer(bytearray(zlib.decompress(extra[_HEADER.size :])), np.uint8)
    return Provenance(coding, (width, height), lambda: pixels.reshape(height, width, 3))
