"""A thumbnail's pixels as a JPEG, and back."""

import imagecodecs
import numpy as np
from numpy.typing import NDArray

THUMBNAIL_QUALITY = 85


def encode_thumbnail(pixels: NDArray[np.uint8], compact: bool = True) -> bytes:
    """To be compact takes longer, and changes no pixel."""
    # Lookalikes are described from these pixels, and are ranked worse with chroma at half size.
    return bytes(imagecodecs.jpeg8_encode(pixels, THUMBNAIL_QUALITY, subsampling="444", optimize=compact))


def decode_thumbnail(thumbnail: bytes) -> NDArray[np.uint8]:
    return imagecodecs.jpeg8_decode(thumbnail, outcolorspace="RGB")
