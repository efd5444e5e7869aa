"""A decoded picture: the one input of every feature."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

THUMBNAIL_SIDE = 160


@dataclass(frozen=True, slots=True)
class Picture:
    """Upright sRGB pixels, with transparency laid on white.

    `pixels` is a writable C-ordered uint8 array of (row, column, RGB), shrunk so that its longer side
    is at most THUMBNAIL_SIDE and never enlarged. It is what the thumbnail holds, so that features can
    be rebuilt without the original. `width` and `height` are the original's, and `digest` is the
    SHA-256 of its file (or of its pixels where there was no file).
    """

    pixels: NDArray[np.uint8]
    width: int
    height: int
    digest: bytes
