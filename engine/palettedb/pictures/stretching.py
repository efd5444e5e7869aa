"""Finds the white of a deep picture that uses too little of its range to be seen, as a microscope's does."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_VISIBLE = 24 / 255  # of white. A picture that reaches this is shown as it is
_OVERSHOOT = 0.1  # in stops; resampling leaves some
_EASING = 6  # stops gained for each stop under _VISIBLE, so that copies on either side of it still look alike
_SPECKS = 0.005  # the share of pixels that may be hot
_SAMPLED = 2**14  # pixels of each band


def used_white(bands: Iterable[NDArray[Any]], white: float) -> float:
    """`white`, halved for each bit that a nearly black picture leaves unused.

    Whole bits give a resized copy the same white, although its brightest sample differs.
    """
    top, least, greatest = _levels(bands, _VISIBLE * white)
    if top <= max(least, 0):  # specks on a flat ground are all that there is to see
        top = greatest if greatest > least else 0
    if not 0 < top < _VISIBLE * white:
        return white
    step = white >= 255  # twelve bits end at 4,095, and fractions at 1
    unused = math.log2((white + step) / (top + step))
    stops = int(min(unused + _OVERSHOOT, 1 + _EASING * math.log2(_VISIBLE * white / top)))
    return math.ldexp(white + step, -stops) - step or white


def is_nearly_black(bands: Iterable[NDArray[np.uint8]]) -> bool:
    """Whether the deep samples that these bytes were cut from may need a lower white."""
    return _levels(bands, _VISIBLE * 255)[0] < _VISIBLE * 255


def _levels(bands: Iterable[NDArray[Any]], enough: float) -> tuple[float, float, float]:
    """What a patch of 3 x 3 pixels reaches, or more pixels than could be hot; then the least and greatest."""
    patch, least, greatest, sampled = 0.0, math.inf, 0.0, []
    for band in bands:
        plane = np.maximum.reduce(list(np.moveaxis(band, 2, 0))) if band.ndim == 3 else band
        if plane.dtype.kind == "f":
            plane = np.nan_to_num(plane, posinf=0, neginf=0)
        if (patch := max(patch, float(_eroded(_eroded(plane).T).max(initial=0)))) >= enough:
            return patch, 0, patch
        least, greatest = min(least, float(plane.min())), max(greatest, float(plane.max()))
        sampled.append(plane.flat[:: plane.size // _SAMPLED | 1].astype(np.float32))
    many = float(np.quantile(np.concatenate(sampled), 1 - _SPECKS, method="lower"))
    return max(patch, many), least, greatest


def _eroded(plane: NDArray[Any]) -> NDArray[Any]:
    least: NDArray[Any] = np.minimum(plane[:-2], plane[2:])
    np.minimum(least, plane[1:-1], out=least)
    return least
