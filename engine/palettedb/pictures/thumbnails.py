"""A thumbnail's pixels as a JPEG, and back."""

import numpy as np
from imagecodecs import jpeg8_decode, jpeg8_encode
from numpy.typing import NDArray

THUMBNAIL_QUALITY = 85


def encode_thumbnail(pixels: NDArray[np.uint8], compact: bool = True) -> bytes:
    """To be compact takes longer, and changes no pixel."""
    # Lookalikes are described from these pixels, and are ranked worse with chroma at half size.
    return bytes(jpeg8_encode(pixels, THUMBNAIL_QUALITY, subsampling="444", optimize=compact))


def decode_thumbnail(thumbnail: bytes) -> NDArray[np.uint8]:
    return jpeg8_decode(thumbnail, outcolorspace="RGB")
