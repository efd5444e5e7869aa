"""A file decoded at its full size, and measured there."""

from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageChops

from palettedb.library.quality import Quality
from palettedb.pictures.color_spaces import in_srgb
from palettedb.pictures.decoding import Layers, decode, decode_layers
from palettedb.pictures.picture import Original, Picture


class WholeFile(NamedTuple):
    data: bytes
    picture: Picture
    original: Original
    layers: Layers

    @classmethod
    def of(cls, data: bytes, name: str) -> Self:
        """Raises a PictureError about `name` if it cannot be read."""
        picture = decode(data, name)
        assert picture.original
        return cls(data, picture, picture.original, decode_layers(data, name))

    def in_srgb(self) -> Self:
        shown = in_srgb(self.layers.on_white, self.layers.profile)
        return self._replace(layers=self.layers._replace(on_white=shown, profile=None))

    def on_black(self) -> Image.Image:
        on_white, opacity = self.layers[:2]
        return (
            ImageChops.subtract(on_white, ImageChops.invert(opacity).convert("RGB")) if opacity else on_white
        )

    def quality(self, shown: Image.Image) -> Quality:
        """Of the picture as it is `shown` on one ground."""
        return Quality.of(self.picture, np.array(shown.convert("L")))
