"""`backdrop`: a transparent picture on the ground that its thumbnail lacks. Converters use black or white."""

import io
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import count_below
from palettedb.methods.base import Feature, Palettes
from palettedb.methods.copies.describing import detail, layout
from palettedb.methods.copies.describing.overview import stored_overview
from palettedb.methods.copies.describing.working import working_plane
from palettedb.pictures.grounds import PALE, lies_on_black
from palettedb.pictures.picture import Picture

LAYOUT, ROWS, LAYOUTS = "backdrop.layout", "backdrop.rows", "backdrop.layouts"
_DARK = 24.0  # a shade
_LEAST_DARK = 0.02  # of a picture that may have been laid on black
_NOISE = 8  # shades, by which saving may darken a pale picture
_FAINTEST = 249  # a shade that can still be told from white


class BackdropFeature(Feature):
    """The layout is zeros where `on_black` gives nothing, and the index lists the others."""

    name = "backdrop"
    made_from = "original"
    columns: ClassVar = {LAYOUT: ("i1", (layout.FREQUENCIES**2,))}
    unverified = (LAYOUT,)

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        if (dark := on_black(picture)) is None:
            return {LAYOUT: np.zeros(layout.FREQUENCIES**2, np.int8)}
        return {LAYOUT: stored_overview(working_plane(dark.pixels))[2]}

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        listed: Array = np.count_nonzero(columns[LAYOUT], axis=1) > 0
        listed[0] = True  # an array is never empty
        return {ROWS: np.flatnonzero(listed).astype(np.uint16), LAYOUTS: columns[LAYOUT][listed]}


BACKDROP = BackdropFeature()


def on_black(picture: Picture) -> Picture | None:
    """Or on white, for one that lies on black. None if it is opaque, or would be blank.

    The result is an edit of it, so it has no digest and no detail.
    """
    extra = picture.extras.get(detail.DETAIL.name)
    if picture.original is not None:
        opacity = picture.original.opacity
        opacity = None if opacity is None else detail.coarse_opacity(opacity)
    else:
        opacity = detail.unpack(extra).opacity if extra and detail.has_opacity(extra) else None
    if opacity is None:
        return None
    if not lies_on_black(picture.pixels, opacity):
        pixels = (picture.pixels.astype(np.int16) - (255 - opacity)[..., None]).clip(0).astype(np.uint8)
    elif (pixels := _pale_on_white(picture.pixels, opacity)).min() > _FAINTEST:
        return None
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95)
    dark = Picture(file.getvalue(), picture.width, picture.height, bytes(len(picture.digest)))
    vars(dark)["pixels"] = pixels  # one compression is enough
    return dark


def _pale_on_white(pixels: Array, opacity: Array) -> Array:
    """In its mean colour, since the errors of a thumbnail's edges would outweigh so faint a picture."""
    color = 255 * np.tensordot(opacity / 255, pixels, 2) / max(float(np.sum(opacity * (opacity / 255))), 1)
    on_white: Array = np.rint(255 - opacity[..., None] * (1 - color / 255)).clip(0, 255).astype(np.uint8)
    return on_white


def may_be_on_black(plane: Array) -> bool:
    """Or be a pale picture on white, whose record lies on black."""
    return count_below(plane, _DARK) > _LEAST_DARK * plane.size or not count_below(plane, PALE - _NOISE)
