"""Whether two pictures have the same frame and content.

Resizing and compression leave a little error along every edge. A change leaves much in one place. So the
test is the peak of the residual against its usual level: in the thumbnails, and then in the fine print.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import blur, halve
from palettedb.methods.copies.judging.rendition import Rendition, resized
from palettedb.methods.copies.judging.residuals import (
    Residual,
    residual,
    shade_range,
    well_inside,
    without_banding,
)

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

    def strain(self, found: Residual) -> float:
        """How much of the tolerance is used up. Past 1, the pictures differ."""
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
_FLOOR_SHARE, _LEAST_FLOOR = 0.25, 16.0  # faint print gets a lower floor: this share of its contrast
_BANDING = 2.0  # the sigma of what is left out of print: its coding may put a whole tile off by a step
_WELL_INSIDE = 0.97  # of a blurred mask
_SURELY_CHANGED = 1.3  # times the limit on a peak
_MARKED = 0.7  # likewise, for the rest of a change around its peak
_FAINTEST = 12  # a range of shades; under it, every difference is within the tolerance
_OPACITY_GAP = 40  # of 255


@lru_cache(maxsize=16)
def _whole(shape: tuple[int, ...]) -> Array:
    return np.ones(shape, np.float32)


def thumbnail_strain(first: Rendition, second: Rendition) -> float:
    if min(shade_range(first.planes[0]), shade_range(second.planes[0])) < _FAINTEST:
        return np.inf
    shape = min(first.planes.shape[1:], second.planes.shape[1:], key=sum)
    strain, color_limit = 0.0, np.inf
    for channel, tolerance in enumerate((_SHADE, _COLOR, _COLOR)):
        a, b = (resized(each.planes[channel], shape) for each in (first, second))
        if channel:  # files keep colour at half the resolution
            a, b = halve(a), halve(b)
        found = residual(a, b, _whole(a.shape), tolerance.sigma, tolerance.floor)
        if (strain := max(strain, tolerance.strain(found), found.peak / color_limit)) > 1:
            break
        if not channel:
            color_limit = _EXACT_COLOR_PEAK + _COLOR_PER_SHADE * found.usual
    return strain


def print_residual(first: Rendition, second: Rendition) -> Residual | None:
    """Where both have fine print, at the resolution of the smaller."""
    if first.fine is None or second.fine is None:
        return None
    shape = min(first.fine[0].shape, second.fine[0].shape, key=sum)
    (a, in_a), (b, in_b) = ([resized(plane, shape) for plane in each] for each in (first.fine, second.fine))
    shared = well_inside(in_a, in_b, _WELL_INSIDE)
    floor = min(max(_FLOOR_SHARE * max(first.ink, second.ink), _LEAST_FLOOR), _PRINT.floor)
    return residual(without_banding(a, _BANDING), without_banding(b, _BANDING), shared, _PRINT.sigma, floor)


class PrintChange(NamedTuple):
    """`marks` is 1 where the print differs. `is_sure` if that is well past what noise could do."""

    marks: Array
    is_sure: bool


def _differ_in_opacity(first: Rendition, second: Rendition) -> bool:
    """White on transparency does not show in a thumbnail."""
    a, b = (each.detail.opacity if each.detail else None for each in (first, second))
    if a is None or b is None:
        return False
    shape = min(a.shape, b.shape, key=sum)
    gap = resized(a.astype(np.float32), shape) - resized(b.astype(np.float32), shape)
    return bool(np.abs(blur(gap, 1.0)).max() > _OPACITY_GAP)


def detail_strain(first: Rendition, second: Rendition) -> tuple[float, PrintChange | None]:
    """Infinite where something cannot be seen: a record without its detail, or the frames after the first."""
    if any(each.detail is None or each.detail.has_more_frames for each in (first, second)):
        return np.inf, None
    if _differ_in_opacity(first, second):
        return np.inf, None
    if (found := print_residual(first, second)) is None:
        return 0.0, None
    strain, limit = _PRINT.strain(found), _PRINT.peak_limit(found)
    if found.peak <= limit or found.usual > _PRINT.usual:
        return strain, None
    marks = (found.strength > _MARKED * limit) & (blur((found.strength > limit).astype(np.float32), 2.0) > 0)
    return strain, PrintChange(marks.astype(np.float32), found.peak > _SURELY_CHANGED * limit)
