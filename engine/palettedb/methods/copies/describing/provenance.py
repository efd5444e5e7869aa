"""`provenance`: how a file was made, which is all that may explain why two that are `same` differ.

With it goes what shows a difference that a thumbnail's own coding would hide: a sketch of the large plane,
or a tiny picture's very pixels.
"""

import struct
import zlib
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.base import ExtraFeature
from palettedb.methods.copies.describing.sketch import sketch_of
from palettedb.pictures.digests import DIGEST_BYTES
from palettedb.pictures.picture import Coding, Original, Picture, Size

TINY_SIDE = 96
_HEADER = struct.Struct(f"<{DIGEST_BYTES}sBIB???ddQHII")  # a Coding's fields, then the width and the height
_EFFORT = 4


class Provenance(NamedTuple):
    """`samples` is the RGB of a picture of at most TINY_SIDE, and the sketch of any other."""

    coding: Coding
    size: tuple[int, int]
    samples: Array

    @property
    def is_tiny(self) -> bool:
        return max(self.size) <= TINY_SIDE


class ProvenanceFeature(ExtraFeature):
    name = "provenance"

    def packed(self, original: Original, size: Size) -> bytes:
        made = _of_original(original, size)
        header = _HEADER.pack(*made.coding[:-2], *made.coding.stretched_to, *made.coding.taken, *made.size)
        return header + (
            zlib.compress(made.samples.data, _EFFORT) if made.is_tiny else made.samples.tobytes()
        )


PROVENANCE = ProvenanceFeature()


def provenance_of(picture: Picture) -> Provenance | None:
    """A file gives what its record would. None for a record that was stored without it."""
    if picture.original:
        return _of_original(picture.original, (picture.width, picture.height))
    extra = picture.extras.get(PROVENANCE.name)
    return None if extra is None else unpack(extra)


def _of_original(original: Original, size: tuple[int, int]) -> Provenance:
    samples = original.shrunk if max(size) <= TINY_SIDE else sketch_of(original.large).reshape(-1)
    return Provenance(original.coding, size, samples)


def unpack(extra: bytes) -> Provenance:
    digest, *fields, black, white, second, millisecond, width, height = _HEADER.unpack_from(extra)
    coding = Coding._make([digest if any(digest) else b"", *fields, (black, white), (second, millisecond)])
    if max(width, height) > TINY_SIDE:
        return Provenance(coding, (width, height), np.frombuffer(extra, np.uint8, offset=_HEADER.size).copy())
    pixels = np.frombuffer(bytearray(zlib.decompress(extra[_HEADER.size :])), np.uint8)
    return Provenance(coding, (width, height), pixels.reshape(height, width, 3))
