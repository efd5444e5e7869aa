"""How exactly two rigidly aligned pictures agree, neighbourhood by neighbourhood.

An edit keeps most of a picture exactly, and lays things over the rest. Another photo, or another filling-in
of one form, keeps nothing exactly or differs in places where both have detail of their own. So the measures
are low percentiles of the local correlation away from overlays, and whether only one picture adds anything.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.intrinsics import popcount
from palettedb.kernels.lanes import WIDTH, absolute, larger, load, root, smaller, spread, store, summed, where
from palettedb.kernels.planes import blur

_DETAIL_SIGMA, _SURROUND_SIGMA, _WINDOW_SIGMA = 0.7, 2.0, 2.0  # in cells
_LEAST_POWER, _LEAST_POWER_SHARE = 1.0, 0.06  # of detail: in shades squared, and of what agrees
_AGREEING = 0.8  # a correlation
_LOPSIDED = 4.0  # the ratio of powers at which one picture has what the other lacks
_FAR_SHADE = 45.0  # a difference that no error of tone explains
_NEAR_OVERLAY = 0.06  # of a blurred mask
_CLASHING = 0.6  # a correlation under which two details are not one
_FINEST_SIGMA = 1.0
_FEW_MARKS = 8.0  # cells; fewer than these say little
_BINS, _LEAST_GAP = 64, 0.002  # the steps of 1 - correlation, whose scale is logarithmic
_WORST, _POOR, _USUAL = 0.02, 0.1, 0.5  # percentiles


class Agreement(NamedTuple):
    """A gap is the log of 1 - correlation, from 0 (exact) to 1 (none). Shares are of cells with detail."""

    worst_gap: float
    poor_gap: float
    usual_gap: float
    cells: float  # with detail in both, away from overlays
    clashing: float  # how many of those disagree
    overlaid: float  # the share under or beside what one picture adds
    missing: float  # the share elsewhere that the other picture adds
    rivalry: float  # the power that the other adds, over the first one's
    mutual: float  # and over the power that agrees
    one_sided: float  # where they differ, the log of the ratio of their finest detail's powers
    both_busy: float  # the log of the lesser one's power there over its power elsewhere
    both_bold: float  # the lesser one's amplitude there, in shades
    changed: Array  # by cell, 1 where they differ


@kernel
def _local_moments(first: Array, second: Array, mask: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Flat: the power of each picture's detail and of their product, and each picture's local shade."""
    a, b = blur(first, _DETAIL_SIGMA), blur(second, _DETAIL_SIGMA)
    shade_a, shade_b = blur(first, _SURROUND_SIGMA).reshape(-1), blur(second, _SURROUND_SIGMA).reshape(-1)
    product = np.empty(mask.shape, float32)
    for i in range(0, mask.size, WIDTH):
        n = mask.size - i
        x = (load(a, i, n) - load(shade_a, i, n)) * load(mask, i, n)
        y = (load(b, i, n) - load(shade_b, i, n)) * load(mask, i, n)
        store(a, i, n, x * x)
        store(b, i, n, y * y)
        store(product, i, n, x * y)
    aa, bb = blur(a, _WINDOW_SIGMA).reshape(-1), blur(b, _WINDOW_SIGMA).reshape(-1)
    return aa, bb, blur(product, _WINDOW_SIGMA).reshape(-1), shade_a, shade_b


@kernel
def _tone(moments: tuple[Array, Array, Array, Array, Array]) -> tuple[float, float, float, float, float]:
    """Where detail agrees: the ratio of powers, the second's mean and sum, and the line between shades."""
    aa, bb, ab, shade_a, shade_b = moments
    count = power_a = power_b = sum_a = sum_b = sum_aa = sum_ab = float32(1e-3)
    for i in range(len(aa)):
        is_alike = (ab[i] > float32(_LEAST_POWER)) & (ab[i] * ab[i] > float32(_AGREEING**2) * aa[i] * bb[i])
        weight, x, y = float32(is_alike), shade_a[i] - float32(128), shade_b[i]
        count, power_a, power_b = count + weight, power_a + weight * aa[i], power_b + weight * bb[i]
        sum_a, sum_b = sum_a + weight * x, sum_b + weight * y
        sum_aa, sum_ab = sum_aa + weight * x * x, sum_ab + weight * x * y
    gain, mean_a, mean_b = float(power_b / power_a), float(sum_a / count), float(sum_b / count)
    steadying = 100.0  # where the shades hardly vary, the slope is that of the detail
    slope = (float(sum_ab / count) - mean_a * mean_b + steadying * math.sqrt(gain)) / (
        float(sum_aa / count) - mean_a * mean_a + steadying
    )
    return gain, float(power_b / count), float(power_b), slope, mean_b - slope * (mean_a + 128)


@kernel
def _boldness(first: Array, second: Array, changed: Array, covered: Array) -> tuple[float, float, float]:
    """A caption is bolder than what it covers. Two captions on one template are both bolder than it."""
    soft_a, soft_b = blur(first, _FINEST_SIGMA).reshape(-1), blur(second, _FINEST_SIGMA).reshape(-1)
    a, b, marks = first.reshape(-1), second.reshape(-1), changed.reshape(-1)
    inside = outside = in_a = in_b = out_a = out_b = float32(_FEW_MARKS)
    for i in range(len(marks)):
        power_a, power_b = (a[i] - soft_a[i]) ** 2, (b[i] - soft_b[i]) ** 2
        marked, other = marks[i], covered[i] * (float32(1) - marks[i])
        inside, in_a, in_b = inside + marked, in_a + marked * power_a, in_b + marked * power_b
        outside, out_a, out_b = outside + other, out_a + other * power_a, out_b + other * power_b
    there_a, there_b = float(in_a / inside) + _LEAST_POWER, float(in_b / inside) + _LEAST_POWER
    rise_a = math.log(there_a / (float(out_a / outside) + _LEAST_POWER))
    rise_b = math.log(there_b / (float(out_b / outside) + _LEAST_POWER))
    return abs(rise_a - rise_b), max(min(rise_a, rise_b), 0.0), math.sqrt(min(there_a, there_b))


@borrowing_kernel
def _gap(shortfalls: Array, most: float) -> float:
    """The step that no more than `most` cells lie above, from 1 down to 0."""
    low, high = 0, _BINS
    while low < high:
        step, above = (low + high + 1) // 2, 0
        limit = math.pow(_LEAST_GAP, step / _BINS)
        for i in range(0, len(shortfalls), WIDTH):
            above += popcount(uint64(load(shortfalls, i, len(shortfalls) - i) > limit))
        low, high = (step, high) if above <= most else (low, step - 1)
    return 1 - low / _BINS


@kernel
def agreement(first: Array, second: Array, mask: Array) -> Agreement:
    """Compare two aligned float32 luminance planes, where a mask of the same shape is 1."""
    inside = blur(mask, _SURROUND_SIGMA)
    covered = inside.reshape(-1)
    for i in range(len(covered)):
        covered[i] = covered[i] > float32(1 - _NEAR_OVERLAY)
    moments = _local_moments(first, second, inside)
    aa, bb, ab, shade_a, shade_b = moments
    gain, mean_power, agreed_power, slope, offset = _tone(moments)
    least, scale = float32(max(_LEAST_POWER, _LEAST_POWER_SHARE * mean_power)), float32(gain)
    size, changed = len(aa), np.empty(mask.shape, float32)
    adds, sum_a, sum_b = np.empty((2, size), float32), spread(0), spread(0)
    for i in range(0, size, WIDTH):
        n = size - i
        a, b, inner = scale * load(aa, i, n), load(bb, i, n), load(covered, i, n)
        more_a, more_b = a - _LOPSIDED * (b + least), b - _LOPSIDED * (a + least)
        store(adds, i, n, where(more_a > 0, inner, 0))
        store(adds, size + i, n, where(more_b > 0, inner, 0))
        sum_a, sum_b = sum_a + inner * larger(more_a, 0), sum_b + inner * larger(more_b, 0)
    excess_a, excess_b = summed(sum_a) + 1e-3, summed(sum_b) + 1e-3
    adder = int(excess_b > excess_a)
    for i in range(0, size, WIDTH):
        n = size - i
        is_far = absolute(slope * load(shade_a, i, n) + offset - load(shade_b, i, n)) > _FAR_SHADE
        store(changed, i, n, where(is_far, load(covered, i, n), load(adds, adder * size + i, n)))
    near_overlay, shortfalls = blur(changed, _SURROUND_SIGMA), np.empty(size, float32)
    detailed = overlaid = missing = clashing = cells = 0
    for i in range(0, size, WIDTH):  # each test is a bit a lane
        n = size - i
        a, b = scale * load(aa, i, n), load(bb, i, n)
        has_detail = (load(covered, i, n) > 0) & (larger(a, b) >= least)
        is_missing = has_detail & (load(adds, (1 - adder) * size + i, n) > 0)
        correlation = load(ab, i, n) / root(load(aa, i, n) * b + 1e-6)
        is_clashing = has_detail & (smaller(a, b) > 2 * least) & (correlation < _CLASHING)
        store(changed, i, n, where(is_missing | is_clashing, 1, load(changed, i, n)))
        is_clear = has_detail & (load(near_overlay, i, n) <= _NEAR_OVERLAY)
        is_compared = is_clear & ~is_missing & (smaller(a, b) > least)
        store(shortfalls, i, n, where(is_compared, 1 - correlation, 0))
        detailed += popcount(uint64(has_detail))
        overlaid += popcount(uint64(has_detail & ~is_clear))
        missing += popcount(uint64(is_clear & is_missing))
        clashing += popcount(uint64(is_compared & is_clashing))
        cells += popcount(uint64(is_compared))
    lesser = float(min(excess_a, excess_b))
    one_sided, both_busy, both_bold = _boldness(first, second, changed, covered)
    return Agreement(
        _gap(shortfalls, _WORST * cells) if cells else 1.0,
        _gap(shortfalls, _POOR * cells) if cells else 1.0,
        _gap(shortfalls, _USUAL * cells) if cells else 1.0,
        float(cells),
        float(clashing),
        overlaid / (detailed + 1),
        missing / (detailed + 1),
        lesser / (float(max(excess_a, excess_b)) + _LEAST_POWER_SHARE**2 * agreed_power),
        lesser / (agreed_power + lesser),
        one_sided,
        both_busy,
        both_bold,
        changed,
    )
