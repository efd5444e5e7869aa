"""The traces that a JPEG leaves in its pixels, whatever they are saved as afterwards."""

import io
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageStat, JpegImagePlugin

from palettedb.kernels.compiling import Array
from palettedb.pictures.jpeg_kernels import LARGEST_COEFFICIENT, summed_by_coefficient

_SETTLED = 0.25  # of the squared change; clipping at white or black leaves some
_FREQUENCIES = np.flatnonzero((_rank := np.add.outer(range(8), range(8)).ravel()) * (_rank <= 6))
_QUALITIES = np.arange(10, 95)
_LEAST_STEP = 3  # rounding to pixels hides a finer one
_LEAST_COEFFICIENTS, _LEAST_AGREEMENT = 80, 0.22
_DCT = np.cos(np.pi / 8 * np.outer(range(8), np.arange(8) + 0.5)) * np.sqrt([[1 / 8], *[[1 / 4]] * 7])
_BASIS = np.kron(_DCT, _DCT)[_FREQUENCIES].astype(np.float32)


def quality_in_pixels(plane: NDArray[np.uint8]) -> int | None:
    """The lowest JPEG quality at whose steps the blocks' coefficients cluster.

    After Fan and de Queiroz, "Identification of bitmap compression history" (2003).
    """
    agreement = _agreement(plane)
    # A quality with half the steps fits as well, so the best fit near the lowest that fits is taken.
    if not (fitting := np.flatnonzero(agreement > _LEAST_AGREEMENT)).size:
        return None
    return int(_QUALITIES[fitting[0] + agreement[fitting[0] : fitting[0] + 6].argmax()])


def last_quality(shades: Image.Image) -> int | None:
    """The quality of the JPEG that a grey picture was decoded from, if nothing has changed it since."""
    agreement = _agreement(np.array(shades))
    if agreement.max() <= _LEAST_AGREEMENT or min(shades.size) <= 8:
        return None
    # A drawing may fit the steps by chance, but is then changed as much on the grid as off it.
    quality = int(_QUALITIES[agreement.argmax()])
    on_grid, off_grid = _change(shades, quality), (shades.crop((at, at, *shades.size)) for at in (1, 4, 7))
    return quality if all(on_grid < _SETTLED * _change(each, quality) for each in off_grid) else None


def _agreement(plane: NDArray[np.uint8]) -> Array:
    """With each of _QUALITIES, up to 1."""
    on_step, counted = summed_by_coefficient(plane, _BASIS, _step_tables()).reshape(2, -1)
    agreement: Array = on_step / np.maximum(counted, _LEAST_COEFFICIENTS)
    return agreement


def _change(shades: Image.Image, quality: int) -> float:
    shades.save(file := io.BytesIO(), "JPEG", quality=quality)
    saved = JpegImagePlugin.JpegImageFile(io.BytesIO(file.getvalue()))
    return ImageStat.Stat(ImageChops.difference(shades, saved)).sum2[0]


@cache
def _step_tables() -> NDArray[np.float32]:
    """By frequency and size of a coefficient: how near a step of each quality it is, and if it counts."""
    tables = []
    for quality in _QUALITIES.tolist():
        Image.new("L", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality)
        tables.append(JpegImagePlugin.JpegImageFile(io.BytesIO(file.getvalue())).quantization[0])
    steps = np.array(tables, np.float32).T[_FREQUENCIES, None, :]
    sizes = np.arange(LARGEST_COEFFICIENT + 1, dtype=np.float32)[:, None]
    counts = (steps >= _LEAST_STEP) & (sizes > steps / 2) & (sizes < LARGEST_COEFFICIENT)
    both = np.concatenate([counts * np.cos(2 * np.pi * sizes / steps), counts], axis=2, dtype=np.float32)
    return np.ascontiguousarray(both)
