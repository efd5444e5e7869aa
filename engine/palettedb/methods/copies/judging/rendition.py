"""One picture of a pair, as far as the database would know it. Each part is made when first wanted."""

from collections.abc import Callable

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.resizing import resized_plane
from palettedb.methods.copies.describing import detail
from palettedb.methods.copies.describing.detail import DETAIL, Detail
from palettedb.methods.copies.describing.tiles import paint_tiles
from palettedb.methods.copies.judging.coloring import ycbcr
from palettedb.pictures.picture import Picture
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb_core.lazy import lazy


class Rendition:
    """A file and its stored record give equal ones, so a pair has one verdict however it is asked for."""

    def __init__(self, pixels: Array, extra: Callable[[], bytes | None]) -> None:
        self.pixels, self._extra = pixels, extra

    @classmethod
    def of(cls, picture: Picture) -> "Rendition":
        return cls(picture.pixels, lambda: DETAIL.extra(picture))

    @classmethod
    def at(cls, view: View, position: int, pixels: Array | None = None) -> "Rendition":
        pixels = decode_thumbnail(view.thumbnail(position)) if pixels is None else pixels
        return cls(pixels, lambda: view.extra(position, DETAIL.name))

    @lazy
    def planes(self) -> Array:
        """float32 (luminance or blue or red difference, row, column)."""
        return ycbcr(self.pixels)

    @lazy
    def detail(self) -> Detail | None:
        """None for a record from before details were kept."""
        extra = self._extra()
        return None if extra is None else detail.unpack(extra)

    @property
    def ink(self) -> float:
        """The contrast of the bolder print, in shades. There must be some."""
        assert self.detail is not None
        return float(np.percentile(self.detail.ends[:, 1] - self.detail.ends[:, 0], 90))

    @lazy
    def fine(self) -> tuple[Array, Array] | None:
        """The large plane, and 1 where it has tiles; elsewhere it is the thumbnail, enlarged."""
        if self.detail is None or not len(self.detail.ends):
            return None
        shape, kept, ends, levels, _, _ = self.detail
        plane = resized(self.planes[0], shape)
        return plane, paint_tiles(plane, kept, ends, levels)


def resized(plane: Array, shape: tuple[int, ...]) -> Array:
    return resized_plane(plane, shape[0], shape[1], True)
