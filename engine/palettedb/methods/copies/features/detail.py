"""`detail`: what a thumbnail cannot show and `same` needs. It is made from the original.

Every picture gets a header. Fine print adds tiles at up to LARGE_PIXELS, and transparency its opacity.
"""

import struct
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.methods.base import ExtraFeature, require
from palettedb.methods.copies.features.tiles import TILE, code_tiles, paint_tiles
from palettedb.pictures.picture import THUMBNAIL_SIDE, Original, Picture, Size
from palettedb.pictures.planes import large_size
from palettedb.pictures.video.strip import EXTRA as STRIP
from palettedb_core.lazy import lazy

# Rows and columns of the large plane and of the opacity, and whether more frames follow.
_HEADER = struct.Struct("<IIBB?")
_LEAST_ZOOM = 1.2  # up to this many pixels to one of the thumbnail's, that shows all there is
_MOST_BYTES, _SURELY_FITTING = 26_000, 25_900  # compressed, and before that
_NOTHING = np.zeros((0, 0), np.uint8)
_NO_ENDS, _NO_LEVELS = np.zeros((0, 2), np.uint8), np.zeros((0, TILE * TILE // 2), np.uint8)
_SHRINKING = 0.85  # of each side, until the tiles fit
_OPACITY_STEP = 17  # sixteen levels compress far better than 256
_EFFORT = 4


class Tiles(NamedTuple):
    """`kept`, `ends` and `levels` are the coded tiles of a plane of `shape`."""

    shape: tuple[int, int]
    kept: Array
    ends: Array
    levels: Array


@dataclass(eq=False)
class Detail:
    """Opacity, and a way to get the fine print, which a pair needs only if both pictures have some."""

    opacity: Array | None
    has_more_frames: bool
    get_tiles: Callable[[], Tiles]

    @lazy
    def tiles(self) -> Tiles:
        return self.get_tiles()

    @property
    def shape(self) -> tuple[int, int]:
        return self.tiles.shape

    @property
    def ends(self) -> Array:
        return self.tiles.ends


class DetailFeature(ExtraFeature):
    name = "detail"
    part_of = "copies"

    def packed(self, original: Original, size: Size) -> bytes:
        opacity = _opacity_of(original)
        tiles, body = _fitted(original, opacity)
        opacity_shape = (0, 0) if opacity is None else opacity.shape
        header = _HEADER.pack(*tiles.shape, *opacity_shape, original.has_more_frames)
        return header + (body or zlib.compress(_body(tiles, opacity), _EFFORT))

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        extra = picture.extras[self.name]
        require(len(extra) <= _HEADER.size + _MOST_BYTES)  # which also bounds what it inflates to
        height, width, rows, columns, has_more = _HEADER.unpack_from(extra)
        sizes = _sizes(large_size((picture.width, picture.height)))
        require((width, height) in sizes or (STRIP in picture.extras and not width and not height))
        require((rows, columns) in ((0, 0), picture.pixels.shape[:2]), not has_more)
        _, _, ends, levels = unpack(extra).tiles
        if len(ends):
            require((ends[:, 0] <= ends[:, 1]).all())
            shades = np.empty((len(ends) * TILE, TILE), np.float32)
            paint_tiles(shades, np.ones((len(ends), 1), bool), ends, levels)
            require(shades.min() > -1)
        return {}


DETAIL = DetailFeature()


def detail_of(picture: Picture) -> Detail | None:
    """A picture's detail, the same from a file as from its record. None for a record that has none."""
    if original := picture.original:
        opacity = _opacity_of(original)
        return Detail(opacity, original.has_more_frames, lambda: _fitted(original, opacity)[0])
    extra = picture.extras.get(DETAIL.name)
    return None if extra is None else unpack(extra)


def _opacity_of(original: Original) -> Array | None:
    return None if original.opacity is None else coarse_opacity(original.opacity)


def _fitted(original: Original, opacity: Array | None) -> tuple[Tiles, bytes | None]:
    """Tiles that fit _MOST_BYTES, and the compressed body if it took that to see that they fit."""
    shows_more = original.has_print and max(original.large.shape) > _LEAST_ZOOM * THUMBNAIL_SIDE
    large = original.large if shows_more else _NOTHING
    while True:
        tiles = Tiles(large.shape, *code_tiles(large))
        length = (tiles.kept.size + 7) // 8 + tiles.ends.size + tiles.levels.size
        if length + (0 if opacity is None else opacity.size) < _SURELY_FITTING:
            return tiles, None
        if len(body := zlib.compress(_body(tiles, opacity), _EFFORT)) <= _MOST_BYTES:
            return tiles, body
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


def _body(tiles: Tiles, opacity: Array | None) -> bytes:
    first = b"" if opacity is None else opacity.tobytes()
    return first + np.packbits(tiles.kept).tobytes() + tiles.ends.T.tobytes() + tiles.levels.tobytes()


def coarse_opacity(opacity: Array) -> Array:
    coarse: Array = (np.rint(opacity / _OPACITY_STEP) * _OPACITY_STEP).astype(np.uint8)
    return coarse


def has_more_frames(extra: bytes) -> bool:
    return bool(_HEADER.unpack_from(extra)[-1])


def has_opacity(extra: bytes) -> bool:
    return bool(_HEADER.unpack_from(extra)[2])


def unpack(extra: bytes) -> Detail:
    height, width, rows, columns, has_more = _HEADER.unpack_from(extra)
    body, first = bytearray(zlib.decompress(extra[_HEADER.size :])), rows * columns
    opacity = np.frombuffer(body, np.uint8, first).reshape(rows, columns) if first else None
    return Detail(opacity, has_more, lambda: _unpacked_tiles((height, width), body[first:]))


def _unpacked_tiles(shape: tuple[int, int], packed: bytearray) -> Tiles:
    rows, columns = -(-shape[0] // TILE), -(-shape[1] // TILE)
    if packed == bytes(start := (rows * columns + 7) // 8):  # as in most photos
        return Tiles(shape, np.zeros((rows, columns), bool), _NO_ENDS, _NO_LEVELS)
    body = np.frombuffer(packed, np.uint8)
    kept = np.unpackbits(body[:start], count=rows * columns).view(bool).reshape(rows, columns)
    count = int(np.count_nonzero(kept))
    ends = body[start : start + 2 * count].reshape(2, count).T.copy()
    return Tiles(shape, kept, ends, body[start + 2 * count :].reshape(count, TILE * TILE // 2))
