"""Makes 8-bit images of arrays of any depth."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from palettedb.pictures.levels import Levels, used_levels
from palettedb_core.errors import PictureError

Samples: TypeAlias = NDArray[Any]

_BAND_SAMPLES = 2**20
_ON_A_LEVEL = 1e-3  # of a shade; a step of 16 bits is four times that


def check_is_picture(array: Samples) -> None:
    """Raise a PictureError unless an array that a caller gave as an image can be pixels."""
    what = f"is an array of {array.dtype} with shape {array.shape}"
    if (
        not (array.ndim == 2 or (array.ndim == 3 and 1 <= array.shape[2] <= 4))
        or array.dtype.kind not in "buif"
    ):
        raise PictureError(
            f"{what}, not numbers as (rows, columns) or (rows, columns, 1 to 4 channels)", "not_a_picture"
        )
    if array.size > 1 and array.size == max(array.shape[:2]):
        raise PictureError(f"{what}: a vector, such as an embedding, and not pixels", "not_a_picture")
    if array.size and array.dtype.kind in "if":
        # Resampling leaves a few samples a little below zero.
        floor = -0.05 * extremes(row_bands(array))[1]
        if sum(np.count_nonzero(band < floor) for band in row_bands(array)) > array.size / 4:
            raise PictureError(
                f"{what}, much of it negative: embeddings or a normalised tensor, and not pixels",
                "not_a_picture",
            )


def white_of_array(array: Samples) -> float:
    """The value of white in an array that a caller gave as an image."""
    if array.dtype.kind == "u" and array.dtype.itemsize <= 2:
        return float(np.iinfo(array.dtype).max)
    return usual_white(extremes(row_bands(array))[1], array.dtype.kind in "bf")


def stretch_of(colors: Samples, white: float, alpha: Samples | None, opaque: float) -> Levels | None:
    """The levels that a faint picture needs. A drawing on transparency shows without them."""
    if white <= 255 and colors.dtype.kind != "f":
        return None
    used = used_levels(lambda: row_bands(colors), white)
    is_needed = used and (alpha is None or alpha.min() > opaque / 2)
    return used if is_needed and not are_bytes(row_bands(colors), white) else None


def are_bytes(bands: Iterable[Samples], white: float) -> bool:
    """Whether these are 8-bit samples in a wider type."""
    with np.errstate(all="ignore"):
        levels = (band.astype(np.float32) * np.float32(255 / white) for band in bands)
        return all((np.abs(each - np.rint(each).clip(0, 255)) < _ON_A_LEVEL).all() for each in levels)


def deep_digest(bands: Callable[[], Iterable[Samples]], white: float) -> bytes:
    """A digest of samples that say more than 8 bits can, whatever their type. Empty for any others."""
    if are_bytes(bands(), white):
        return b""
    digest = hashlib.sha256()
    with np.errstate(over="ignore"):
        for band in bands():
            digest.update(band.astype("<f4", order="C").data)
    return digest.digest()


def seen_bytes(samples: Samples, white: float) -> tuple[NDArray[np.uint8], Levels | None]:
    """Grey or RGB samples, with any alpha, as uint8 (row, column, channel), and any levels of a stretch."""
    samples = np.atleast_3d(samples)
    count = 3 if samples.shape[2] >= 3 else 1
    alpha = samples[..., count] if samples.shape[2] > count else None
    if used := stretch_of(samples[..., :count], white, alpha, white):
        stretched = to_bytes(samples, used.white, used.black)
        stretched[..., count:] = 255  # any alpha is opaque, and stays so
        return stretched, used
    return samples if samples.dtype == np.uint8 and white == 255 else to_bytes(samples, white), None


def image_of_bytes(samples: NDArray[np.uint8], colors: str, alpha: str = "") -> Image.Image:
    """An image of uint8 (row, column, channel) in mode `colors` + `alpha`, as far as it has channels."""
    samples = np.atleast_3d(samples)
    mode = colors if samples.shape[2] >= Image.getmodebands(colors) else "L"
    mode += alpha if samples.shape[2] > Image.getmodebands(mode) else ""
    samples = samples[..., : Image.getmodebands(mode)]
    return Image.frombuffer(mode, samples.shape[1::-1], np.ascontiguousarray(samples), "raw", mode, 0, 1)


def row_bands(samples: Samples) -> Iterator[Samples]:
    """Views so small that arithmetic on one takes little memory."""
    rows = max(1, _BAND_SAMPLES * len(samples) // samples.size)
    return (samples[top : top + rows] for top in range(0, len(samples), rows))


def extremes(bands: Iterable[Samples]) -> tuple[float, float]:
    """The least and the greatest of zero and the finite samples."""
    least = greatest = 0.0
    for band in bands:
        is_finite = np.isfinite(band)
        least = min(least, float(np.min(band, initial=0, where=is_finite)))
        greatest = max(greatest, float(np.max(band, initial=0, where=is_finite)))
    return least, greatest


def usual_white(largest: float, is_fraction: bool) -> float:
    """The value of white, for samples whose type does not say. Resampling can overshoot it a little."""
    ranges = (1, 255, 65535) if is_fraction else (255, 65535)
    return next((white for white in ranges if largest <= white * (1.5 if is_fraction else 1)), largest)


def to_bytes(samples: Samples, white: float, black: float = 0) -> NDArray[np.uint8]:
    levels = np.empty(samples.shape, np.uint8)
    for band, out in zip(row_bands(samples), row_bands(levels), strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = (band.astype(np.float32) - np.float32(black)) * np.float32(255 / (white - black))
        out[...] = np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255))
    return levels
