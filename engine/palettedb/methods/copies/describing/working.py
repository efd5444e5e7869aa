"""The plane that a picture is examined on."""

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import luminance, resample
from palettedb.pictures.picture import THUMBNAIL_SIDE


def working_size(height: int, width: int) -> tuple[int, int]:
    """Every picture is examined with its longer side at THUMBNAIL_SIDE."""
    zoom = THUMBNAIL_SIDE / max(height, width)
    return max(2, round(height * zoom)), max(2, round(width * zoom))


def working_plane(pixels: Array) -> Array:
    plane = luminance(pixels)
    height, width = working_size(*plane.shape)
    if (height, width) == plane.shape:
        return plane
    return resample(plane, np.diag([plane.shape[1] / width, plane.shape[0] / height, 1.0]), height, width)
