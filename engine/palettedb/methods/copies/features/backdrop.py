"""`backdrop`: a transparent picture on the ground that its thumbnail lacks. Converters use black or white."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import count_below
from palettedb.methods.base import Feature, Palettes
from palettedb.methods.copies.features import detail, layout
from palettedb.methods.copies.features.overview import content_layout
from palettedb.methods.copies.features.working_plane import working_plane
from palettedb.pictures.grounds import PALE, lies_on_black
from palettedb.pictures.picture import Picture
from palettedb_core.lazy import lazy

LAYOUT, ROWS, LAYOUTS = "backdrop.layout", "backdrop.rows", "backdrop.layouts"
_DARK = 24.0  # a shade
_LEAST_DARK = 0.02  # of a picture that may have been laid on black
_NOISE = 8  # shades, by which saving may darken a pale picture
_FAINTEST = 249  # a shade that can still be told from white


class BackdropFeature(Feature):
    """The layout is zeros where `on_other_ground` gives nothing, and the index lists the others."""

    name = "backdrop"
    part_of = "copies"
    made_from = "original"
    columns: ClassVar = {LAYOUT: ("i1", (layout.FREQUENCIES**2,))}
    unverified = (LAYOUT,)

    def can_describe(self, picture: Picture) -> bool:
        return bool(picture.source)

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        if (other := on_other_ground(picture)) is None:
            return {LAYOUT: np.zeros(layout.FREQUENCIES**2, np.int8)}
        return {LAYOUT: content_layout(working_plane(other.pixels))}

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        listed: Array = np.count_nonzero(columns[LAYOUT], axis=1) > 0
        listed[0] = True  # an array is never empty
        return {ROWS: np.flatnonzero(listed).astype(np.uint16), LAYOUTS: columns[LAYOUT][listed]}


BACKDROP = BackdropFeature()


@dataclass(frozen=True, kw_only=True)
class _Uncompressed(Picture):
    """A picture that is made from a thumbnail. Its pixels are spared a second compression."""

    exact: Array

    @lazy
    def pixels(self) -> Array:
        return self.exact


def on_other_ground(picture: Picture) -> Picture | None:
    """A transparent picture on black, or on white if it lies on black. None if opaque, or blank there.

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
    return _Uncompressed(
        file.getvalue(), picture.width, picture.height, bytes(len(picture.digest)), exact=pixels
    )


def _pale_on_white(pixels: Array, opacity: Array) -> Array:
    """A pale picture on white, in its mean colour: a thumbnail's errors would outweigh so faint a one."""
    color = 255 * np.tensordot(opacity / 255, pixels, 2) / max(float(np.sum(opacity * (opacity / 255))), 1)
    on_white: Array = np.rint(255 - opacity[..., None] * (1 - color / 255)).clip(0, 255).astype(np.uint8)
    return on_white


def may_be_on_other_ground(plane: Array) -> bool:
    """Whether a luminance plane may be a transparent picture laid on black, or a pale one on white."""
    return count_below(plane, _DARK) > _LEAST_DARK * plane.size or not count_below(plane, PALE - _NOISE)
