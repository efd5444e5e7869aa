"""The sizes at which a picture is kept, and its arrays at them."""

import math

from palettedb.kernels.compiling import Array
from palettedb.kernels.resize import grey_of, resized_pixels, rgb_of
from palettedb.pictures.picture import LARGE_PIXELS, THUMBNAIL_SIDE, Pixels, Size


def scaled(size: Size, scale: float) -> Size:
    return (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))) if scale < 1 else size


def fitted_size(size: Size, side: int = THUMBNAIL_SIDE) -> Size:
    return scaled(size, side / max(size))


def large_size(size: Size) -> Size:
    return scaled(size, math.sqrt(LARGE_PIXELS / (size[0] * size[1])))


def planes_of(large: Array, size: Size) -> tuple[Pixels, Pixels]:
    """An Original's `shrunk` and `large`, from the uint32 pixels of a picture at its `large_size`."""
    (bottom, right), (width, height) = large.shape, fitted_size(size)
    is_small = (right, bottom) == (width, height)
    small = large.copy() if is_small else resized_pixels(large, float(right), float(bottom), height, width)
    return rgb_of(small), grey_of(large)
