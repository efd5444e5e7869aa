"""Finds the black and the white of a deep picture that uses too little of its range to be seen."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_VISIBLE = 24 / 255  # of white. A picture that reaches this is not nearly black
_NARROW = 20 / 255  # less than _VISIBLE, since a band is measured without its specks
_FLAT = 1 / 4000  # a step of 12 bits, which rounding may leave in a flat picture
_FINE = 1 / 300  # 8-bit samples lie further apart, however they were widened
_OVERSHOOT = 0.1  # in stops; resampling leaves some
_EASING = 6  # stops gained for each stop under a limit, so that copies on either side of it still look alike
_MOST_STOPS = 8  # for a band: a shade is then one step of 16 bits
_PLACES = 4  # a band's black is a multiple of its span divided by this
_SPECKS = 0.005  # the share of pixels that may be hot, or dead
_SAMPLED = 2**14  # pixels of each strip


class Levels(NamedTuple):
    """The samples that are shown as black and as white."""

    black: float
    white: float


def used_levels(strips: Callable[[], Iterable[NDArray[Any]]], white: float) -> Levels | None:
    """The levels that make a faint picture visible. None for any other.

    They move in coarse steps, so that a resized copy gets the same ones although its extremes differ.
    """
    # Signed samples are brightened as unsigned ones are, which have one more bit.
    is_signed = white == 32767 and next(iter(strips())).dtype.kind == "i"
    used = _used_white(strips(), 65535 if is_signed else white)
    band = _band_levels(strips(), white)
    if band and band.white - band.black < used:
        return band
    return Levels(0, used) if used < white else None


def may_be_faint(strips: Callable[[], Iterable[NDArray[np.uint8]]]) -> bool:
    """Whether the deep samples that these bytes were cut from may need other levels."""
    visible = _VISIBLE * 255
    return _brightest(strips(), visible)[0] < visible or _grey_band(strips(), visible) is not None


def _used_white(strips: Iterable[NDArray[Any]], white: float) -> float:
    """`white`, halved for each bit that a nearly black picture leaves unused."""
    top, least, greatest = _brightest(strips, _VISIBLE * white)
    if top <= max(least, 0):  # specks on a flat ground are all that there is to see
        top = greatest if greatest > least else 0
    if not 0 < top < _VISIBLE * white:
        return white
    step = _step(white)
    unused = math.log2((white + step) / (top + step))
    stops = int(min(unused + _OVERSHOOT, _eased(top, _VISIBLE * white)))
    return math.ldexp(white + step, -stops) - step or white


def _band_levels(strips: Iterable[NDArray[Any]], white: float) -> Levels | None:
    """Around a narrow band of greys. Taking a black from colours would change their hues."""
    if (shades := _grey_band(strips, _NARROW * white)) is None:
        return None
    bottom, top, step = float(shades[0]), float(shades[-1]), _step(white)
    width = (top - bottom) / white
    if bottom <= 0 or width < _FLAT or np.diff(shades).min() > _FINE * white:
        return None
    unused = math.log2((1 - 1 / _PLACES) / width)  # with room for the rounding of black
    span = math.ldexp(white + step, -int(min(unused, _eased(width, _NARROW), _MOST_STOPS)))
    black = round((bottom + top - span) / 2 / span * _PLACES) * span / _PLACES
    black = max(0, black if top > white else min(black, white + step - span))
    return Levels(black, black + span - step)


def _step(white: float) -> int:
    return int(white >= 255)  # twelve bits end at 4,095, and fractions at 1


def _eased(reach: float, limit: float) -> float:
    return 1 + _EASING * math.log2(limit / reach)


def _grey_band(strips: Iterable[NDArray[Any]], enough: float) -> NDArray[np.float64] | None:
    """Some of its shades in order, with both of its ends. None if it has colours, or spans `enough`.

    An end is what a patch or a line reaches, or more pixels than could be specks.
    """
    bottom, top, sampled = math.inf, -math.inf, []
    for strip in strips:
        plane, *others = np.moveaxis(np.atleast_3d(strip), 2, 0)
        if not all(np.array_equal(plane, other) for other in others):
            return None
        plane = _finite(plane)
        top = max([top, *(float(each.max()) for each in _without_specks(plane, np.minimum))])
        bottom = min([bottom, *(float(each.min()) for each in _without_specks(plane, np.maximum))])
        if top - bottom >= enough:
            return None
        sampled.append(_some_of(plane))
    shades = np.concatenate(sampled)
    bottom = min(bottom, float(np.quantile(shades, _SPECKS, method="higher")))
    top = max(top, float(np.quantile(shades, 1 - _SPECKS, method="lower")))
    return np.union1d(shades.clip(bottom, top), [bottom, top]) if top - bottom < enough else None


def _brightest(strips: Iterable[NDArray[Any]], enough: float) -> tuple[float, float, float]:
    """What a patch of 3 x 3 pixels reaches, or more pixels than could be hot; then the least and greatest."""
    patch, least, greatest, sampled = 0.0, math.inf, 0.0, []
    for strip in strips:
        plane = _finite(np.maximum.reduce(list(np.moveaxis(strip, 2, 0))) if strip.ndim == 3 else strip)
        if (patch := max(patch, float(_eroded(_eroded(plane).T).max(initial=0)))) >= enough:
            return patch, 0, patch
        least, greatest = min(least, float(plane.min())), max(greatest, float(plane.max()))
        sampled.append(_some_of(plane))
    many = float(np.quantile(np.concatenate(sampled), 1 - _SPECKS, method="lower"))
    return max(patch, many), least, greatest


def _without_specks(plane: NDArray[Any], pick: np.ufunc) -> Iterator[NDArray[Any]]:
    """The pick of each patch of 3 x 3 pixels, and of each line of 5, since fine print has no patches."""
    down, across = _eroded(plane, pick), _eroded(plane.T, pick)
    return (_eroded(each, pick) for each in (down.T, down, across) if each.size and len(each) >= 3)


def _finite(plane: NDArray[Any]) -> NDArray[Any]:
    return np.nan_to_num(plane, posinf=0, neginf=0) if plane.dtype.kind == "f" else plane


def _some_of(plane: NDArray[Any]) -> NDArray[np.float32]:
    return plane.flat[:: plane.size // _SAMPLED | 1].astype(np.float32)


def _eroded(plane: NDArray[Any], pick: np.ufunc = np.minimum) -> NDArray[Any]:
    picked: NDArray[Any] = pick(plane[:-2], plane[2:])
    pick(picked, plane[1:-1], out=picked)
    return picked
