"""Whether the making of two files explains how their pictures differ, in the thumbnails and the fine print.

Resizing and compression leave a little error along every edge. A change leaves much in one place. So the
test is the peak of the residual against its usual level.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import blur, halve
from palettedb.kernels.resize import part_of_shrunk
from palettedb.methods.copies.features.provenance import TINY_SIDE
from palettedb.methods.copies.features.tiles import box_of_overlap
from palettedb.methods.copies.verification.decoded_picture import DecodedPicture, resized
from palettedb.methods.copies.verification.explanation import Explanation
from palettedb.methods.copies.verification.residuals import (
    Residual,
    residual,
    shade_range,
    well_inside,
    without_banding,
)
from palettedb.methods.copies.verification.tone import normalized_tone_residual
from palettedb.pictures.grounds import lies_on_black
from palettedb.pictures.picture import THUMBNAIL_SIDE

# Where two pictures agree exactly elsewhere, there is no noise to put a slight difference down to.
_EXACT_RISE = 60
_EXACT_COLOR_PEAK, _COLOR_PER_SHADE = 0.05, 500  # nor in colour, where their shades do


class _Tolerance(NamedTuple):
    """`sigma` and `floor` are those of `residual`. A peak may reach `peak` + `rise` times the usual level."""

    sigma: float
    floor: float
    peak: float
    exact_peak: float
    rise: float
    usual: float
    bias: float  # in shades
    shift: float
    softening: float

    def peak_limit(self, found: Residual) -> float:
        return min(self.peak, self.exact_peak + _EXACT_RISE * found.usual) + self.rise * found.usual

    def normalized_residual(self, found: Residual) -> float:
        """The worst measure of a residual over its limit. Past 1, the pictures differ."""
        return max(
            found.peak / self.peak_limit(found),
            found.usual / self.usual,
            abs(found.bias) / self.bias,
            found.shift / self.shift,
            found.softening / self.softening,
        )


_SHADE = _Tolerance(
    sigma=0.6,
    floor=20.0,
    peak=0.065,
    exact_peak=0.006,
    rise=12,
    usual=0.035,
    bias=2.5,
    shift=0.12,
    softening=0.35,
)
_COLOR = _Tolerance(
    sigma=1.2, floor=8.0, peak=0.3, exact_peak=0.006, rise=12, usual=0.12, bias=3.2, shift=1.0, softening=2.0
)
_PRINT = _Tolerance(
    sigma=0.6,
    floor=30.0,
    peak=0.175,
    exact_peak=0.045,
    rise=3.5,
    usual=0.05,
    bias=5.0,
    shift=0.6,
    softening=0.6,
)
# A faint picture, or faint print, gets a lower floor: a share of its contrast, but what the loss explains.
_FLOOR_SHARE, _LEAST_FLOOR, _FLOOR_PER_LOSS = 0.4, 4.0, 8.0
_PRINT_FLOOR_SHARE, _LEAST_PRINT_FLOOR, _PRINT_FLOOR_PER_LOSS = 0.25, 16.0, 17.0
_TINY_PER_LOSS = 0.4  # and a tiny one's is raised by this share
_SMOOTHING = 0.3  # more softening, by a codec that filters
_COLOR_PER_LOSS = 0.2  # on an exact peak; each generation smears colour further
# Resizing rings at edges, which adds to the peak, and picking pixels shifts by half of one of the larger.
_RINGING, _NEAREST_SHIFT = 0.05, 0.5
_BANDING = 2.0  # the sigma of what is left out of print: its coding may put a whole tile off by a step
_WELL_INSIDE = 0.97  # of a blurred mask
_REACH = 9  # pixels: that of the two blurs in turn, and of a slope
_SURELY_CHANGED = 1.3  # times the limit on a peak
_MARKED = 0.7  # likewise, for the rest of a change around its peak
_MANY_TILES, _ILLEGIBLE = 20, 2.5  # the second is a reduction of the print
_PAPER, _MOSTLY_PAPER = 24, 0.5  # shades, and a share of the pixels
_OPACITY_GAP = 40  # of 255
_WHOLE = np.ones(THUMBNAIL_SIDE**2, np.float32)


def _of_one_size(first: DecodedPicture, second: DecodedPicture) -> Sequence[Array]:
    a, b = pair = first.sharpest, second.sharpest
    if a.shape == b.shape:
        return pair
    shape = min(a.shape[1:], b.shape[1:], key=sum)
    return [it if it.shape[1:] == shape else np.stack([resized(each, shape) for each in it]) for it in pair]


def _enlarged(plane: Array, zoom: float) -> Array:
    return plane if zoom <= 1 else resized(plane, tuple(round(side * zoom) for side in plane.shape))


def _shade_tolerance(first: Array, second: Array, explanation: Explanation) -> _Tolerance:
    loss, faint = explanation.loss, _FLOOR_SHARE * max(shade_range(first), shade_range(second))
    sigma, floor, peak, exact_peak, rise, usual, bias, shift, softening = _SHADE
    floor = min(max(faint, _LEAST_FLOOR + _FLOOR_PER_LOSS * loss), floor)
    exact_peak = peak if explanation.are_gaps_known else exact_peak
    softening += _SMOOTHING * explanation.is_smoothing
    if (side := max(first.shape)) <= TINY_SIDE:  # no shrinking has averaged the coding's noise away
        floor *= 1 + _TINY_PER_LOSS * loss
    elif explanation.sides:
        least, greatest = explanation.sides
        peak, shift = peak + _RINGING * side / least, shift + _NEAREST_SHIFT * side / greatest
    return _Tolerance(sigma, floor, peak, exact_peak, rise, usual, bias, shift, softening)


@lru_cache(maxsize=128)
def _color_tolerance(loss: float) -> _Tolerance:
    return _COLOR._replace(exact_peak=_COLOR.exact_peak + _COLOR_PER_LOSS * loss)


def normalized_thumbnail_residual(
    first: DecodedPicture, second: DecodedPicture, explanation: Explanation
) -> float:
    """The worst residual between two thumbnails, over what their making explains. Past 1, they differ."""
    (ours, theirs), loss = _of_one_size(first, second), explanation.loss
    shade, color = _shade_tolerance(ours[0], theirs[0], explanation), _color_tolerance(loss)
    zoom = TINY_SIDE / max(ours.shape[1:])  # or the blurs would hide a tiny picture's pixels
    worst, color_limit = 0.0, np.inf
    for channel, tolerance in enumerate((shade, color, color)):
        a, b = ours[channel], theirs[channel]
        if channel and (loss or zoom < 1) and min(a.shape) > 1:  # lossy files keep colour at half the size
            a, b = halve(a), halve(b)
        a, b = _enlarged(a, zoom), _enlarged(b, zoom)
        found = residual(a, b, _WHOLE[: a.size].reshape(a.shape), tolerance.sigma, tolerance.floor, a.size)
        if (worst := max(worst, tolerance.normalized_residual(found), found.peak / color_limit)) > 1:
            return worst
        if not channel:
            color_limit = _EXACT_COLOR_PEAK + _COLOR_PER_LOSS * loss + _COLOR_PER_SHADE * found.usual
    return max(worst, normalized_tone_residual(ours, theirs, loss))


class _SharedPrint(NamedTuple):
    """The left, top, right and bottom around the fine print that both have, in the smaller one's plane."""

    shape: tuple[int, int]
    box: tuple[int, int, int, int]


def _shared_print(first: DecodedPicture, second: DecodedPicture) -> _SharedPrint | None:
    assert first.detail and second.detail
    # The second is the stored one, whose tiles are at hand. A query's have to be found.
    if not len(second.detail.ends) or not len(first.detail.ends):
        return None
    small, large = sorted((first.detail.tiles, second.detail.tiles), key=lambda each: sum(each.shape))
    box = box_of_overlap(small.kept, small.shape, large.kept, large.shape, _REACH)
    return _SharedPrint(small.shape, box) if box[0] < box[2] else None


def _print_residual(
    first: DecodedPicture, second: DecodedPicture, place: _SharedPrint, loss: float
) -> Residual:
    assert first.fine and second.fine
    a, in_a, b, in_b = (part_of_shrunk(each, *place.shape, place.box) for each in first.fine + second.fine)
    a, b = without_banding(a, _BANDING), without_banding(b, _BANDING)
    faint = _PRINT_FLOOR_SHARE * max(first.ink, second.ink)
    floor = min(max(faint, _LEAST_PRINT_FLOOR + _PRINT_FLOOR_PER_LOSS * loss), _PRINT.floor)
    return residual(a, b, well_inside(in_a, in_b, _WELL_INSIDE), _PRINT.sigma, floor, math.prod(place.shape))


class PrintChange(NamedTuple):
    """`marks` is 1 where the print differs. `is_sure` if that is well past what noise could do."""

    marks: Array
    is_sure: bool


def differ_in_opacity(first: DecodedPicture, second: DecodedPicture) -> bool:
    """Whether two pictures' transparency differs. A thumbnail hides what has the colour of its ground."""
    if not (first.is_transparent or second.is_transparent):
        return False
    a, b = (each.detail.opacity if each.detail else None for each in (first, second))
    if a is None or b is None:  # to flatten a picture is to lay it on white
        return any(
            it is not None and lies_on_black(each.pixels, it) for each, it in ((first, a), (second, b))
        )
    shape = min(a.shape, b.shape, key=sum)
    gap = resized(a.astype(np.float32), shape) - resized(b.astype(np.float32), shape)
    return bool(np.abs(blur(gap, 1.0)).max() > _OPACITY_GAP)


def is_seen_whole(decoded: DecodedPicture) -> bool:
    """Whether a picture has its detail, and no frames after the first."""
    return decoded.detail is not None and not decoded.detail.has_more_frames


def _is_illegible(decoded: DecodedPicture, side: int) -> bool:
    """Whether it is print on a plain ground, which a copy of that size could as well have from any other."""
    assert decoded.detail
    if len(decoded.detail.ends) < _MANY_TILES or max(decoded.detail.shape) < _ILLEGIBLE * side:
        return False
    shades = decoded.planes[0]
    return bool(np.mean(abs(shades - np.median(shades)) < _PAPER) > _MOSTLY_PAPER)


def normalized_print_residual(
    first: DecodedPicture, second: DecodedPicture, explanation: Explanation
) -> tuple[float, PrintChange | None]:
    """The same for the fine print of two pictures that are seen whole, and where that differs."""
    least, greatest = explanation.sides or (1, 1)
    if greatest >= _ILLEGIBLE * least and any(_is_illegible(each, least) for each in (first, second)):
        return np.inf, None
    if (place := _shared_print(first, second)) is None:
        return 0.0, None
    found = _print_residual(first, second, place, explanation.fine_loss)
    worst, limit = _PRINT.normalized_residual(found), _PRINT.peak_limit(found)
    if found.peak <= limit or found.usual > _PRINT.usual:
        return worst, None
    is_near = blur((found.strength > limit).astype(np.float32), 2.0) > 0
    marks, (left, top, right, bottom) = np.zeros(place.shape, np.float32), place.box
    marks[top:bottom, left:right] = (found.strength > _MARKED * limit) & is_near
    return worst, PrintChange(marks, found.peak > _SURELY_CHANGED * limit)
