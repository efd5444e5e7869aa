"""How two planes of one framing differ, beyond what resizing and compression explain."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, inlined_kernel, kernel
from palettedb.kernels.geometry import solve
from palettedb.kernels.lanes import WIDTH, Lanes, larger, load, smaller, spread, store, summed, where
from palettedb.kernels.planes import blur, halve

_TERMS = 4  # a shift and a difference of sharpness, each across and down
_WINDOW = 1.5  # the sigma over which a residual is summed: about a small letter


class Residual(NamedTuple):
    """`strength` is by pixel: the residual's energy over that of the edges there and the floor."""

    strength: Array
    peak: float
    usual: float  # the mean strength along the edges
    bias: float  # the mean difference
    shift: float  # in pixels
    softening: float  # half the variance of the blur that one plane has and the other lacks


@kernel
def _greatest(values: Lanes) -> float:
    row, most = np.empty(WIDTH, float32), -np.inf
    store(row, 0, WIDTH, values)
    for value in row:
        most = max(most, float(value))
    return most


@kernel
def shade_range(plane: Array) -> float:
    """A plane's lightest shade less its darkest."""
    low, high = spread(255), spread(0)
    for i in range(0, plane.size, WIDTH):
        is_inside, shades = (1 << min(plane.size - i, WIDTH)) - 1, load(plane, i, plane.size - i)
        low, high = smaller(low, where(is_inside, shades, 255)), larger(high, shades)
    return _greatest(high) + _greatest(0 - low)


@kernel
def coarse_deviation(plane: Array) -> float:
    """The standard deviation of the means of a plane's blocks of 8 x 8."""
    shades, total, squares = halve(halve(halve(plane))).reshape(-1), 0.0, 0.0
    for shade in shades:
        total, squares = total + shade, squares + np.float64(shade) * shade
    return math.sqrt(max(squares / len(shades) - (total / len(shades)) ** 2, 0.0))


@kernel
def without_banding(plane: Array, sigma: float) -> Array:
    """A plane less its own blur."""
    out = blur(plane, sigma)
    for i in range(0, out.size, WIDTH):
        store(out, i, out.size - i, load(plane, i, out.size - i) - load(out, i, out.size - i))
    return out


@kernel
def well_inside(first: Array, second: Array, least: float) -> Array:
    """1 where the product of two masks is more than `least` when it is blurred."""
    both = np.empty(first.shape, float32)
    for i in range(0, both.size, WIDTH):
        store(both, i, both.size - i, load(first, i, both.size - i) * load(second, i, both.size - i))
    out = blur(both, 1.0)
    for i in range(0, out.size, WIDTH):
        store(out, i, out.size - i, where(load(out, i, out.size - i) > least, 1, 0))
    return out


@inlined_kernel
def _terms(sums: Array, mask: Array, y: int, x: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The slopes and the curvatures, across and down. `sums` has a spare row above and below."""
    rows, columns = mask.shape
    n, at = columns - x, (y + 1) * columns + x
    down = load(mask, y * columns + x, n) * float32(0 < y < rows - 1)
    across = where((1 << min(n - 1, WIDTH)) - 1 & ~np.int64(x == 0), down, 0)
    left, here, right = load(sums, at - 1, n), load(sums, at, n), load(sums, at + 1, n)
    above, below = load(sums, at - columns, n), load(sums, at + columns, n)
    return (
        0.25 * across * (right - left),
        0.25 * down * (below - above),
        across * (0.5 * (right + left) - here),
        down * (0.5 * (below + above) - here),
    )


@kernel
def _explanation(sums: Array, gaps: Array, mask: Array, pixels: int) -> tuple[float, float, float, float]:
    """How much of each term best explains the gaps, by least squares."""
    rows, columns = mask.shape
    aa = ab = ac = ad = ag = bb = bc = bd = bg = cc = cd = cg = dd = dg = spread(0)
    for y in range(rows):
        for x in range(0, columns, WIDTH):
            if load(mask, y * columns + x, columns - x) > 0:
                (a, b, c, d), g = _terms(sums, mask, y, x), load(gaps, y * columns + x, columns - x)
                aa, ab, ac, ad, ag = aa + a * a, ab + a * b, ac + a * c, ad + a * d, ag + a * g
                bb, bc, bd, bg = bb + b * b, bc + b * c, bd + b * d, bg + b * g
                cc, cd, cg, dd, dg = cc + c * c, cd + c * d, cg + c * g, dd + d * d, dg + d * g
    system = np.empty((_TERMS, _TERMS + 1))
    for i, each in enumerate(
        (aa, ab, ac, ad, ag, ab, bb, bc, bd, bg, ac, bc, cc, cd, cg, ad, bd, cd, dd, dg)
    ):
        system[i // (_TERMS + 1), i % (_TERMS + 1)] = summed(each)
    for j in range(_TERMS):
        system[j, j] += 1 + 0.1 * pixels  # so that a plane with few edges explains nothing
    solve(system)
    return system[0, _TERMS], system[1, _TERMS], system[2, _TERMS], system[3, _TERMS]


@kernel
def residual(first: Array, second: Array, mask: Array, sigma: float, floor: float, pixels: int) -> Residual:
    """What is left of the gap between two float32 planes within a mask, after a fitted shift and blur.

    Both are first blurred by `sigma`. A difference of `floor` shades on bare ground has a strength of 1.
    The planes may be parts of larger ones, which have so many `pixels`.
    """
    errors, edges = blur(first, sigma), blur(second, sigma)
    (rows, columns), size = mask.shape, mask.size
    sums, bias, area = np.empty(size + 2 * columns + 1, float32), spread(0), spread(0)
    for i in range(columns + 1):
        sums[i] = sums[size + columns + i] = 0
    for i in range(0, size, WIDTH):
        a, b, covered = load(errors, i, size - i), load(edges, i, size - i), load(mask, i, size - i)
        store(sums, columns + i, size - i, a + b)
        store(errors, i, size - i, (a - b) * covered)
        bias, area = bias + (a - b) * covered, area + covered
    f0, f1, f2, f3 = _explanation(sums, errors, mask, pixels)
    for y in range(rows):
        for x in range(0, columns, WIDTH):
            (a, b, c, d), at = _terms(sums, mask, y, x), y * columns + x
            error = load(errors, at, columns - x) - f0 * a - f1 * b - f2 * c - f3 * d
            store(errors, at, columns - x, error * error)
            store(edges, at, columns - x, a * a + b * b)
    strength, edges = blur(errors, _WINDOW), blur(edges, 2.0)
    total = weights = peak = spread(0)
    for i in range(0, size, WIDTH):
        edge = load(edges, i, size - i)
        scale = 1 / (floor * floor + edge)
        ratio = load(strength, i, size - i) * scale
        store(strength, i, size - i, ratio)
        total, weights, peak = total + ratio * edge * scale, weights + edge * scale, larger(peak, ratio)
    return Residual(
        strength,
        int(_greatest(peak) * 1024) / 1024,
        summed(total) / (summed(weights) + 1.0),
        summed(bias) / (summed(area) + 1e-6),
        max(abs(f0), abs(f1)),
        max(abs(f2), abs(f3)),
    )
