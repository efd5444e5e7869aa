"""How two planes of one frame differ, beyond what resizing and compression explain."""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import solve
from palettedb.kernels.planes import blur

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
def residual(first: Array, second: Array, mask: Array, sigma: float, floor: float) -> Residual:
    """Both are blurred by `sigma`. A difference of `floor` shades on bare ground has a strength of 1."""
    a, b = blur(first, sigma), blur(second, sigma)
    rows, columns = a.shape
    terms, quarter = np.zeros((_TERMS + 1, rows, columns), float32), float32(0.25)
    for y in range(rows):
        for column in range(columns):
            terms[_TERMS, y, column] = (a[y, column] - b[y, column]) * mask[y, column]
            a[y, column] += b[y, column]
    for y in range(1, rows - 1):
        up, down = uint64(y - 1), uint64(y + 1)
        for left in range(uint64(max(columns - 2, 0))):
            x, right = left + uint64(1), left + uint64(2)
            terms[0, y, x] = quarter * mask[y, x] * (a[y, right] - a[y, left])
            terms[2, y, x] = mask[y, x] * (float32(0.5) * (a[y, right] + a[y, left]) - a[y, x])
        for i in range(columns):
            terms[1, y, i] = quarter * mask[y, i] * (a[down, i] - a[up, i])
            terms[3, y, i] = mask[y, i] * (float32(0.5) * (a[down, i] + a[up, i]) - a[y, i])
    flat, system = terms.reshape((_TERMS + 1, rows * columns)), np.empty((_TERMS, _TERMS + 1))
    for j in range(_TERMS):
        for k in range(j, _TERMS + 1):
            total = float32(0)
            for i in range(flat.shape[1]):
                total += flat[j, i] * flat[k, i]
            system[j, k] = total
            if k < _TERMS:
                system[k, j] = total
        system[j, j] += 1 + 0.1 * flat.shape[1]  # so that a plane with few edges explains nothing
    solve(system)
    f0, f1 = float32(system[0, _TERMS]), float32(system[1, _TERMS])
    f2, f3 = float32(system[2, _TERMS]), float32(system[3, _TERMS])
    errors, edges, covered = a.reshape(-1), b.reshape(-1), mask.reshape(-1)
    bias = total = weights = area = float32(0)
    for i in range(len(errors)):
        error = flat[_TERMS, i] - f0 * flat[0, i] - f1 * flat[1, i] - f2 * flat[2, i] - f3 * flat[3, i]
        errors[i], edges[i] = error * error, flat[0, i] * flat[0, i] + flat[1, i] * flat[1, i]
        bias, area = bias + flat[_TERMS, i], area + covered[i]
    strength, edges, least = blur(a, _WINDOW), blur(b, 2.0).reshape(-1), float32(floor * floor)
    ratios, peak = strength.reshape(-1), np.int32(0)
    for i in range(len(ratios)):
        scale = float32(1) / (least + edges[i])
        ratios[i] *= scale
        total, weights = total + ratios[i] * edges[i] * scale, weights + edges[i] * scale
        peak = max(peak, np.int32(ratios[i] * float32(1024)))  # the greatest integer vectorises
    return Residual(
        strength,
        peak / 1024,
        float(total / (weights + 1)),
        float(bias / (area + 1e-6)),
        float(max(abs(f0), abs(f1))),
        float(max(abs(f2), abs(f3))),
    )
