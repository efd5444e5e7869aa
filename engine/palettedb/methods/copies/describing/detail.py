"""`detail`: what a thumbnail cannot show and `same` needs. It is made from the original.

Every picture gets a header. Fine print adds tiles at up to LARGE_PIXELS, and transparency its opacity.
"""

import struct
import zlib
from typing import ClassVar, NamedTuple

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.methods.base import Feature, Palettes
from palettedb.methods.copies.describing.tiles import TILE, code_tiles
from palettedb.pictures.picture import THUMBNAIL_SIDE, Picture

# Rows and columns of the large plane and of the opacity, and whether more frames follow.
_HEADER = struct.Struct("<IIBB?")
_LEAST_ZOOM = 1.2  # up to this many pixels to one of the thumbnail's, that shows all there is
_MOST_BYTES = 26_000
_SHRINKING = 0.85  # of each side, until the tiles fit
_OPACITY_STEP = 17  # sixteen levels compress far better than 256
_EFFORT = 4


class Detail(NamedTuple):
    """`kept`, `ends` and `levels` are the coded tiles of a plane of `shape`."""

    shape: tuple[int, int]
    kept: Array
    ends: Array
    levels: Array
    opacity: Array | None
    has_more_frames: bool


class DetailFeature(Feature):
    name = "detail"
    made_from = "original"
    columns: ClassVar = {}

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {}

    def extra(self, picture: Picture) -> bytes | None:
        if (original := picture.original) is None:
            return picture.extras.get(self.name)
        large = original.large if max(original.large.shape) > _LEAST_ZOOM * THUMBNAIL_SIDE else None
        opacity = np.zeros((0, 0), np.uint8) if original.opacity is None else coarse_opacity(original.opacity)
        while len(body := zlib.compress(opacity.tobytes() + _tile_bytes(large), _EFFORT)) > _MOST_BYTES:
            assert large is not None  # the opacity alone is far smaller
            size = [max(1, round(side * _SHRINKING)) for side in large.shape[::-1]]
            large = np.array(Image.fromarray(large).resize((size[0], size[1]), Image.Resampling.BILINEAR))
        shape = (0, 0) if large is None else large.shape
        return _HEADER.pack(*shape, *opacity.shape, original.has_more_frames) + body


DETAIL = DetailFeature()


def _tile_bytes(large: Array | None) -> bytes:
    if large is None:
        return b""
    kept, ends, levels = code_tiles(large)
    return np.packbits(kept).tobytes() + ends.T.tobytes() + levels.tobytes()


def coarse_opacity(opacity: Array) -> Array:
    coarse: Array = (np.rint(opacity / _OPACITY_STEP) * _OPACITY_STEP).astype(np.uint8)
    return coarse


def has_opacity(extra: bytes) -> bool:
    return bool(_HEADER.unpack_from(extra)[2])


def unpack(extra: bytes) -> Detail:
    height, width, *opacity_shape, has_more_frames = _HEADER.unpack_from(extra)
    body = np.frombuffer(bytearray(zlib.decompress(extra[_HEADER.size :])), np.uint8)
    rows, columns = -(-height // TILE), -(-width // TILE)
    opacity, body = np.split(body, [opacity_shape[0] * opacity_shape[1]])
    bits, body = np.split(body, [-(-rows * columns // 8)])
    kept = np.unpackbits(bits, count=rows * columns).view(bool).reshape(rows, columns)
    count = int(np.count_nonzero(kept))
    return Detail(
        (height, width),
        kept,
        body[: 2 * count].reshape(2, count).T.copy(),
        body[2 * count :].reshape(count, TILE * TILE // 2),
        opacity.reshape(opacity_shape) if opacity.size else None,
        has_more_frames,
    )
