"""A file decoded at its full size, and measured there.

Indexing measures a large picture at a fraction of its size. To decode all of each would slow every index, for
the sake of the few that have an enlargement.
"""

from copy import copy
from typing import Self

import numpy as np
from PIL import Image, ImageChops

from palettedb.library.quality import Quality
from palettedb.pictures.color_spaces import in_srgb
from palettedb.pictures.decoding import Layers, OpenFile, decode
from palettedb.pictures.picture import Original, Picture
from palettedb_core.lazy import lazy


class WholeFile:
    """A file's bytes, and its first picture, decoded when first asked for. A PictureError calls it `name`."""

    def __init__(self, data: bytes, name: str) -> None:
        self.data, self._name = data, name

    @lazy
    def picture(self) -> Picture:
        return decode(self.data, self._name)

    @property
    def original(self) -> Original:
        assert self.picture.original
        return self.picture.original

    @lazy
    def layers(self) -> Layers:
        return OpenFile(self.data, self._name).layers()

    def in_srgb(self) -> Self:
        converted, shown = copy(self), in_srgb(self.layers.on_white, self.layers.profile)
        converted.layers = self.layers._replace(on_white=shown, profile=None)
        return converted

    def on_black(self) -> Image.Image:
        on_white, opacity = self.layers[:2]
        return (
            ImageChops.subtract(on_white, ImageChops.invert(opacity).convert("RGB")) if opacity else on_white
        )

    def quality(self, shown: Image.Image) -> Quality:
        """The quality of the picture as it is `shown` on one ground."""
        return Quality.of(self.picture, np.array(shown.convert("L")))
