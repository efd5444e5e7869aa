"""The plane that a picture is examined on."""

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import luminance, resample
from palettedb.pictures.picture import THUMBNAIL_SIDE


def working_size(height: int, width: int) -> tuple[int, int]:
    """The rows and columns at which a picture is examined: its longer side becomes THUMBNAIL_SIDE."""
    zoom = THUMBNAIL_SIDE / max(height, width)
    return max(2, round(height * zoom)), max(2, round(width * zoom))


def working_plane(pixels: Array) -> Array:
    """The float32 luminance of uint8 (row, column, RGB), at its `working_size`."""
    plane = luminance(pixels)
    height, width = working_size(*plane.shape)
    if (height, width) == plane.shape:
        return plane
    return resample(plane, np.diag([plane.shape[1] / width, plane.shape[0] / height, 1.0]), height, width)
