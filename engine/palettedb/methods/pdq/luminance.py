"""The plane that is hashed: a picture's luminance, as sharp as its file or its record gives it."""

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.features.detail import Detail, detail_of
from palettedb.methods.copies.features.provenance import provenance_of
from palettedb.methods.copies.features.tiles import paint_tiles
from palettedb.pictures.decoding import TO_UPRIGHT
from palettedb.pictures.grounds import lies_on_black
from palettedb.pictures.picture import THUMBNAIL_SIDE, Picture

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def luminance_of(picture: Picture) -> tuple[Array, Array | None]:
    """The plane as it is shown, and on black if it is shown on white: uint8 or float32 (row, column).

    Meta's tools ignore opacity, and see the colour that is stored under a clear pixel. That is mostly black.
    """
    if original := picture.original:
        is_small = max(picture.width, picture.height) <= THUMBNAIL_SIDE
        plane, opacity = original.shrunk @ _LUMA if is_small else original.large, original.opacity
    else:
        detail = detail_of(picture)
        plane, opacity = _restored(picture, detail), detail.opacity if detail else None
    if opacity is None or lies_on_black(picture.rough_pixels, opacity):
        return plane, None
    return plane, _on_black(plane.astype(np.float32), opacity.astype(np.float32))


def unturned(plane: Array, orientation: int) -> Array:
    """An upright plane as a file of that EXIF orientation stores it."""
    undoing = {6: 8, 8: 6}.get(orientation, orientation)  # any other undoes itself
    return np.array(Image.fromarray(plane).transpose(TO_UPRIGHT[undoing]))


def _on_black(plane: Array, opacity: Array) -> Array:
    """Opacity has only the thumbnail's size, so anything finer is kept only where the picture is opaque."""
    coarse = _shrunk(plane, opacity.shape)
    finer = (plane - _enlarged(coarse, plane.shape)) * _enlarged(
        (opacity == 255) * np.float32(1), plane.shape
    )
    on_black: Array = _enlarged(coarse - (255 - opacity), plane.shape) + finer
    return on_black


def _restored(picture: Picture, detail: Detail | None) -> Array:
    """From a record: a tiny picture's own pixels, or else the thumbnail with any fine print drawn in."""
    provenance = provenance_of(picture)
    coarse: Array = (provenance.samples if provenance and provenance.is_tiny else picture.pixels) @ _LUMA
    if detail is None or not len(detail.ends):
        return coarse
    fine = _enlarged(coarse, detail.shape)
    paint_tiles(fine, *detail.tiles[1:])
    # Tiles have few shades, so the thumbnail knows the low frequencies better.
    corrected: Array = fine + _enlarged(coarse - _shrunk(fine, coarse.shape), fine.shape)
    return corrected


def _shrunk(plane: Array, shape: tuple[int, ...]) -> Array:
    """As a thumbnail is."""
    return np.array(Image.fromarray(plane).resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def _enlarged(plane: Array, shape: tuple[int, ...]) -> Array:
    return np.array(Image.fromarray(plane).resize((shape[1], shape[0]), Image.Resampling.LANCZOS))
