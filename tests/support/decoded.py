"""Judges what the decoder makes of an image."""

import numpy as np
import pytest
from PIL import Image

from palettedb import PictureError
from palettedb.pictures.decoding import decode
from pictures import synthetic

PICTURE = synthetic(1)
GREY = PICTURE.convert("L")


def error(image, expected=PICTURE):
    """The mean difference out of 255 between what is decoded and what a viewer shows, at 16 x 12."""
    seen = Image.fromarray(decode(image).original.shrunk)
    assert seen.width / seen.height == pytest.approx(expected.width / expected.height, rel=0.02)
    a, b = (
        np.asarray(each.convert("RGB").resize((16, 12), Image.Resampling.BOX), float)
        for each in (seen, expected)
    )
    return np.abs(a - b).mean()


def refusal(image):
    with pytest.raises(PictureError) as raised:
        decode(image)
    return raised.value
