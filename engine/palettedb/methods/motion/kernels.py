"""Lays one strip's planes on another's cells, and finds how they change."""

import math

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform, compose
from palettedb.kernels.planes import blur, interpolate, project
from palettedb.pictures.video.strip import SIDE


@kernel
def products(rows: Array, others: Array) -> Array:
    """`rows @ others.T` in float32. BLAS would wake its threads, which then spin for longer than a query."""
    out, last = np.empty((len(rows), len(others)), float32), len(rows) - 1
    for n in range(0, len(rows), 4):  # four at a time share each load of the other
        a, b, c, d = rows[n], rows[min(n + 1, last)], rows[min(n + 2, last)], rows[min(n + 3, last)]
        for m in range(len(others)):
            other = others[m]
            first = second = third = fourth = float32(0)
            for i in range(len(other)):
                first, second = first + a[i] * other[i], second + b[i] * other[i]
                third, fourth = third + c[i] * other[i], fourth + d[i] * other[i]
            out[min(n + 3, last), m], out[min(n + 2, last), m] = fourth, third
            out[min(n + 1, last), m], out[n, m] = second, first
    return out


@kernel
def warped(planes: Array, placement: Array, samples: int) -> Array:
    """float32 (plane, cell), each the mean of so many `samples` along either side.

    `planes` are uint8 squares, and `placement` takes the cells' unit square to theirs.
    """
    side, fine = planes.shape[1], SIDE * samples
    to_planes = compose(box_transform(0.0, 0.0, float(side), float(side)), placement)
    xs, ys = project(compose(to_planes, box_transform(0.0, 0.0, 1 / fine, 1 / fine)), fine, fine)
    for i in range(len(xs)):
        xs[i], ys[i] = xs[i] if abs(xs[i]) < 1e4 else 0, ys[i] if abs(ys[i]) < 1e4 else 0  # nor is it NaN
    out, plane = np.empty((len(planes), SIDE * SIDE), float32), np.empty((side, side), float32)
    values, line, share = np.empty(fine * fine, float32), np.empty(fine, float32), float32(1 / samples**2)
    for n in range(len(planes)):
        source, target = planes[n].reshape(-1), plane.reshape(-1)
        for i in range(side * side):
            target[i] = source[i]
        interpolate(plane, xs, ys, 1.0, values)
        for y in range(SIDE):
            for x in range(fine):
                line[x] = 0
            for row in range(y * samples, (y + 1) * samples):
                rest = values[row * fine :]
                for x in range(fine):
                    line[x] += rest[x]
            for x in range(SIDE):
                total = float32(0)
                for i in range(samples):
                    total += line[np.uint64(x * samples + i)]
                out[n, y * SIDE + x] = total * share
    return out


@kernel
def softened(shades: Array, within: Array, sigma: float) -> Array:
    """Each row of (plane, cell), blurred among the cells that are `within`."""
    out, masked = np.empty_like(shades), np.empty((SIDE, SIDE), float32)
    weights, flat = blur(within.reshape(SIDE, SIDE), sigma).reshape(-1), masked.reshape(-1)
    for i in range(len(weights)):
        weights[i] = within[i] / max(weights[i], float32(1e-3))
    for n in range(len(shades)):
        row, soft = shades[n], out[n]
        for i in range(len(row)):
            flat[i] = row[i] * within[i]
        blurred = blur(masked, sigma).reshape(-1)
        for i in range(len(row)):
            soft[i] = blurred[i] * weights[i]
    return out


@kernel
def looks(shades: Array, within: Array, plain: float) -> Array:
    """Each row of (tick, cell) with a mean of 0. Its length nears 1 as its deviation passes `plain`."""
    out, cells = np.empty_like(shades), max(within.sum(), float32(1))
    for n in range(len(shades)):
        row, look, mean, power = shades[n], out[n], float32(0), float32(0)
        for i in range(len(row)):
            mean += row[i] * within[i]
        for i in range(len(row)):
            look[i] = (row[i] - mean / cells) * within[i]
            power += look[i] * look[i]
        scale = float32(1 / math.sqrt(power + cells * plain * plain))
        for i in range(len(row)):
            look[i] *= scale
    return out


@kernel
def motions(shades: Array, look: Array, within: Array, lag: int, noise: float) -> tuple[Array, Array]:
    """How (tick, cell) changes from `lag` ticks before to as many after, as a direction and a power.

    A fade or a flicker is no motion, nor is a change within the `noise`. Large changes are softened, so that
    a few bright edges do not outvote the rest.
    """
    out, powers = np.empty_like(shades), np.empty(len(shades), float32)
    cells, least = max(within.sum(), float32(1)), float32(noise)
    for n in range(len(shades)):
        early, late = max(n - lag, 0), min(n + lag, len(shades) - 1)
        before, after, first, second, change = shades[early], shades[late], look[early], look[late], out[n]
        mean = along = length = power = float32(0)
        for i in range(len(change)):
            change[i] = (after[i] - before[i]) * within[i]
            both = first[i] + second[i]
            mean, along, length = mean + change[i], along + change[i] * both, length + both * both
        mean, along = mean / cells, along / (length + float32(0.01))
        for i in range(len(change)):
            rest = (change[i] - mean - along * (first[i] + second[i])) * within[i]
            size = max(abs(rest) - least, float32(0))
            change[i] = math.copysign(size / math.sqrt(float32(1) + size * float32(0.125)), rest)
            power += change[i] * change[i]
        powers[n], scale = power, float32(1 / math.sqrt(power + 1e-3))
        for i in range(len(change)):
            change[i] *= scale
    return out, powers


@kernel
def best_line(
    scores: Array, times: Array, speeds: Array, offsets: Array, costs: Array
) -> tuple[float, int, int]:
    """The best run on any line through (query tick, stored tick): its worth, its speed's and offset's number.

    A line puts the query's tick at the stored one `offset + speed * time`. Each speed has a cost.
    """
    best, speed, offset = float32(-1), 0, 0
    for s in range(len(speeds)):
        for o in range(len(offsets)):
            run = top = float32(0)
            for i in range(len(times)):
                place = offsets[o] + speeds[s] * times[i]
                if -0.5 < place < scores.shape[1] - 0.5:
                    run = max(run + scores[i, int(place + 0.5)], float32(0))
                    top = max(top, run)
            worth = float32(top * (1 - costs[s]))
            if worth > best:
                best, speed, offset = worth, s, o
    return float(best), speed, offset
