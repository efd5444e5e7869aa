"""`detail`: what a thumbnail cannot show and `same` needs. It is made from the original.

Every picture gets a header. Fine print adds tiles at up to LARGE_PIXELS, and transparency its opacity.
"""

import struct
import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.methods.base import ExtraFeature, require
from palettedb.methods.copies.features.tiles import TILE, code_tiles, paint_tiles
from palettedb.pictures.decoding import large_size
from palettedb.pictures.picture import THUMBNAIL_SIDE, Original, Picture, Size

# Rows and columns of the large plane and of the opacity, and whether more frames follow.
_HEADER = struct.Struct("<IIBB?")
_LEAST_ZOOM = 1.2  # up to this many pixels to one of the thumbnail's, that shows all there is
_MOST_BYTES, _SURELY_FITTING = 26_000, 25_900  # compressed, and before that
_NOTHING = np.zeros((0, 0), np.uint8)
_SHRINKING = 0.85  # of each side, until the tiles fit
_OPACITY_STEP = 17  # sixteen levels compress far better than 256
_EFFORT = 4


class Detail(NamedTuple):
    """Fine print and opacity. `kept`, `ends` and `levels` are the coded tiles of a plane of `shape`."""

    shape: tuple[int, int]
    kept: Array
    ends: Array
    levels: Array
    opacity: Array | None
    has_more_frames: bool


class DetailFeature(ExtraFeature):
    name = "detail"
    part_of = "copies"

    def packed(self, original: Original, size: Size) -> bytes:
        detail, body = _fitted(original)
        opacity_shape = (0, 0) if detail.opacity is None else detail.opacity.shape
        header = _HEADER.pack(*detail.shape, *opacity_shape, detail.has_more_frames)
        return header + (body or zlib.compress(_body(detail), _EFFORT))

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        extra = picture.extras[self.name]
        require(len(extra) <= _HEADER.size + _MOST_BYTES)  # which also bounds what it inflates to
        height, width, rows, columns, has_more = _HEADER.unpack_from(extra)
        require((width, height) in _sizes(large_size((picture.width, picture.height))))
        require((rows, columns) in ((0, 0), picture.pixels.shape[:2]), not has_more)
        _, _, ends, levels, _, _ = unpack(extra)
        if len(ends):
            require((ends[:, 0] <= ends[:, 1]).all())
            shades = np.empty((len(ends) * TILE, TILE), np.float32)
            paint_tiles(shades, np.ones((len(ends), 1), bool), ends, levels)
            require(shades.min() > -1)
        return {}


DETAIL = DetailFeature()


def detail_of(picture: Picture) -> Detail | None:
    """A picture's detail, the same from a file as from its record. None for a record that has none."""
    if picture.original:
        return _fitted(picture.original)[0]
    extra = picture.extras.get(DETAIL.name)
    return None if extra is None else unpack(extra)


def _fitted(original: Original) -> tuple[Detail, bytes | None]:
    """A detail that fits _MOST_BYTES, and its compressed body if it took that to see that it fits."""
    large = original.large if max(original.large.shape) > _LEAST_ZOOM * THUMBNAIL_SIDE else _NOTHING
    opacity = None if original.opacity is None else coarse_opacity(original.opacity)
    while True:
        detail = Detail(large.shape, *code_tiles(large), opacity, original.has_more_frames)
        if len(body := _body(detail)) < _SURELY_FITTING:
            return detail, None
        if len(body := zlib.compress(body, _EFFORT)) <= _MOST_BYTES:
            return detail, body
        assert large.size  # the opacity alone is far smaller
        size = _smaller((large.shape[1], large.shape[0]))
        large = np.array(Image.fromarray(large).resize(size, Image.Resampling.BILINEAR))


def _smaller(size: Size) -> Size:
    return max(1, round(size[0] * _SHRINKING)), max(1, round(size[1] * _SHRINKING))


def _sizes(large: Size) -> list[Size]:
    """Those that `_fitted` may give a large plane."""
    if max(large) <= _LEAST_ZOOM * THUMBNAIL_SIDE:
        return [(0, 0)]
    sizes = [large]
    while max(sizes[-1]) > THUMBNAIL_SIDE:  # by then, even noise fits
        sizes.append(_smaller(sizes[-1]))
    return sizes


def _body(detail: Detail) -> bytes:
    opacity = b"" if detail.opacity is None else detail.opacity.tobytes()
    return opacity + np.packbits(detail.kept).tobytes() + detail.ends.T.tobytes() + detail.levels.tobytes()


def coarse_opacity(opacity: Array) -> Array:
    coarse: Array = (np.rint(opacity / _OPACITY_STEP) * _OPACITY_STEP).astype(np.uint8)
    return coarse


def has_more_frames(extra: bytes) -> bool:
    return bool(_HEADER.unpack_from(extra)[-1])


def has_opacity(extra: bytes) -> bool:
    return bool(_HEADER.unpack_from(extra)[2])


def unpack(extra: bytes) -> Detail:
    height, width, *opacity_shape, has_more = _HEADER.unpack_from(extra)
    body = np.frombuffer(bytearray(zlib.decompress(extra[_HEADER.size :])), np.uint8)
    rows, columns = -(-height // TILE), -(-width // TILE)
    first = opacity_shape[0] * opacity_shape[1]
    last = first + (rows * columns + 7) // 8
    opacity, bits, body = body[:first], body[first:last], body[last:]
    kept = np.unpackbits(bits, count=rows * columns).view(bool).reshape(rows, columns)
    count = int(np.count_nonzero(kept))
    return Detail(
        (height, width),
        kept,
        body[: 2 * count].reshape(2, count).T.copy(),
        body[2 * count :].reshape(count, TILE * TILE // 2),
        opacity.reshape(opacity_shape) if opacity.size else None,
        has_more,
    )
