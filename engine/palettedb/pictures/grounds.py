"""A transparent picture lies on white, or on black if it would not show on white."""

import numpy as np
from PIL import Image

from palettedb.pictures.picture import Pixels

PALE = 228.0  # a shade that hardly shows on white
_CLEAR = 32  # an opacity


def needs_black(on_white: Image.Image, opacity: Image.Image) -> bool:
    """Judged at the opacity's size, which is the thumbnail's, so that copies of any size agree."""
    cover = np.asarray(opacity)
    if cover.min() >= _CLEAR:  # `lies_on_black` could not tell
        return False
    shades = np.atleast_3d(np.asarray(on_white.resize(opacity.size, Image.Resampling.BOX)))
    if (darkest := int(shades.min())) < PALE:
        return False
    on_black = shades.astype(np.int16) - (255 - cover)[..., None]
    return int(on_black.max()) > 255 - darkest  # a faint shadow shows even less on black


def lies_on_black(thumbnail: Pixels, opacity: Pixels) -> bool:
    """A record does not state its ground, which shows wherever the picture is clear."""
    ground = thumbnail[opacity <= 2 * _CLEAR]  # a stored opacity is rounded
    return bool(ground.size and ground.mean() < 128)
