"""The traces that a JPEG leaves in its pixels, whatever they are saved as afterwards."""

import io
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageStat, JpegImagePlugin

from palettedb.kernels.compiling import Array
from palettedb.pictures.jpeg_kernels import LARGEST_COEFFICIENT, summed_by_coefficient

_SETTLED = 0.25  # of the squared change; clipping at white or black leaves some
_SETTLED_BEFORE = 0.8  # likewise, under the errors of a later save
_NEAR, _SAME_QUALITY = 6, 2
_FREQUENCIES = np.flatnonzero((_rank := np.add.outer(range(8), range(8)).ravel()) * (_rank <= 6))
_QUALITIES = np.arange(10, 95)
_LEAST_STEP = 3  # rounding to pixels hides a finer one
_LEAST_COEFFICIENTS, _LEAST_AGREEMENT = 80, 0.22
_DCT = np.cos(np.pi / 8 * np.outer(range(8), np.arange(8) + 0.5)) * np.sqrt([[1 / 8], *[[1 / 4]] * 7])
_BASIS = np.kron(_DCT, _DCT)[_FREQUENCIES].astype(np.float32)


def quality_in_pixels(plane: NDArray[np.uint8], own: int) -> int | None:
    """The lowest JPEG quality, clearly under a file's `own`, at whose steps the blocks' coefficients cluster.

    After Fan and de Queiroz, "Identification of bitmap compression history" (2003).
    """
    agreement, start = _agreement(plane), 0
    while (fitting := start + np.flatnonzero(agreement[start:] > _LEAST_AGREEMENT)).size:
        # A quality with half the steps fits as well, so the best fit near the lowest that fits is taken.
        best = fitting[0] + agreement[fitting[0] : (start := fitting[0] + _NEAR)].argmax()
        if (quality := int(_QUALITIES[best])) >= own - _SAME_QUALITY:
            break
        # So may one with twice the steps, where most coefficients are small.
        if _is_settled(Image.fromarray(plane), quality, _SETTLED_BEFORE, (4,)):
            return quality
    return None


def last_quality(shades: Image.Image) -> int | None:
    """The quality of the JPEG that a grey picture was decoded from, if nothing has changed it since."""
    agreement = _agreement(np.array(shades))
    if agreement.max() <= _LEAST_AGREEMENT or min(shades.size) <= 8:
        return None
    # A drawing may fit the steps by chance, but is then changed as much on the grid as off it.
    quality = int(_QUALITIES[agreement.argmax()])
    return quality if _is_settled(shades, quality, _SETTLED, (1, 4, 7)) else None


def _is_settled(shades: Image.Image, quality: int, share: float, shifts: tuple[int, ...]) -> bool:
    """Whether saving it changes it less than that share of what it does off the grid of blocks."""
    on_grid = change_by_saving(shades, quality)
    return all(on_grid < share * change_by_saving(shades, quality, shift) for shift in shifts)


def _agreement(plane: NDArray[np.uint8]) -> Array:
    """How well the coefficients agree with the steps of each of _QUALITIES, up to 1."""
    on_step, counted = summed_by_coefficient(plane, _BASIS, _step_tables()).reshape(2, -1)
    agreement: Array = on_step / np.maximum(counted, _LEAST_COEFFICIENTS)
    return agreement


def as_jpeg(shades: Image.Image, **options: object) -> JpegImagePlugin.JpegImageFile:
    shades.save(file := io.BytesIO(), "JPEG", **options)
    return JpegImagePlugin.JpegImageFile(io.BytesIO(file.getvalue()))


def squared_error(first: Image.Image, second: Image.Image) -> float:
    """The sum over two grey pictures."""
    return ImageStat.Stat(ImageChops.difference(first, second)).sum2[0]


def change_by_saving(shades: Image.Image, quality: int, shift: int = 0) -> float:
    """The squared error of a JPEG whose grid of blocks is moved by `shift`."""
    left, top = (min(shift, side - 1) for side in shades.size)
    shades = shades.crop((left, top, *shades.size))
    return squared_error(shades, as_jpeg(shades, quality=quality))


@cache
def _step_tables() -> NDArray[np.float32]:
    """How near a step of each quality a coefficient is, and if it counts, by its frequency and size."""
    tables = [as_jpeg(Image.new("L", (1, 1)), quality=each).quantization[0] for each in _QUALITIES.tolist()]
    steps = np.array(tables, np.float32).T[_FREQUENCIES, None, :]
    sizes = np.arange(LARGEST_COEFFICIENT + 1, dtype=np.float32)[:, None]
    counts = (steps >= _LEAST_STEP) & (sizes > steps / 2) & (sizes < LARGEST_COEFFICIENT)
    both = np.concatenate([counts * np.cos(2 * np.pi * sizes / steps), counts], axis=2, dtype=np.float32)
    return np.ascontiguousarray(both)
