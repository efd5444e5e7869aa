"""Dense optical flow (Lucas and Kanade, 1981), for what no homography explains: a wavy print, a lens."""

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform, compose, move
from palettedb.kernels.planes import blur, halve, resample, sample, softened
from palettedb.methods.copies.alignment.refinement import (
    Grid,
    PlacedMips,
    contrast,
    grid_points,
    seen,
    slopes,
)

_STEPS = 5
_WINDOW_SIGMA = 1.3  # cells that move together
_STIFFNESS = 0.04  # the pull of the neighbours' motion, as a squared gradient


@kernel
def bent_points(
    side: PlacedMips, transform: Array, grid: Grid, across: Array, down: Array
) -> tuple[Array, Array, float]:
    """Like `grid_points`, with each cell first moved by a number of cells across and down."""
    xs, ys, spacing = grid_points(side, transform, grid)
    placed, x, y = compose(side.placement, transform), grid.columns / 2, grid.rows / 2
    (x0, y0), (x1, y1), (x2, y2) = move(placed, x, y), move(placed, x + 1, y), move(placed, x, y + 1)
    u, v = across.reshape(-1), down.reshape(-1)
    for i in range(len(xs)):
        xs[i] += float32(x1 - x0) * u[i] + float32(x2 - x0) * v[i]
        ys[i] += float32(y1 - y0) * u[i] + float32(y2 - y0) * v[i]
    return xs, ys, spacing


@kernel
def _improved(fixed: Array, moving: Array, across: Array, down: Array) -> tuple[Array, Array]:
    """One Lucas-Kanade step, in which a cell with no edge of its own takes its neighbours' motion."""
    dx, dy = slopes(fixed, moving)
    sums = np.empty((5, *fixed.shape), float32)
    for y in range(fixed.shape[0]):
        for x in range(fixed.shape[1]):
            gx, gy = dx[y, x], dy[y, x]
            target = fixed[y, x] - moving[y, x] + gx * across[y, x] + gy * down[y, x]
            sums[0, y, x], sums[1, y, x], sums[2, y, x] = gx * gx, gx * gy, gy * gy
            sums[3, y, x], sums[4, y, x] = gx * target, gy * target
    xx, xy, yy = blur(sums[0], _WINDOW_SIGMA), blur(sums[1], _WINDOW_SIGMA), blur(sums[2], _WINDOW_SIGMA)
    xt, yt = blur(sums[3], _WINDOW_SIGMA), blur(sums[4], _WINDOW_SIGMA)
    across, down = blur(across, _WINDOW_SIGMA), blur(down, _WINDOW_SIGMA)
    stiffness = float32(_STIFFNESS)
    for y in range(fixed.shape[0]):
        for x in range(fixed.shape[1]):
            a, b, c = xx[y, x] + stiffness, xy[y, x], yy[y, x] + stiffness
            first, second = xt[y, x] + stiffness * across[y, x], yt[y, x] + stiffness * down[y, x]
            across[y, x] = (c * first - b * second) / (a * c - b * b)
            down[y, x] = (a * second - b * first) / (a * c - b * b)
    return across, down


@kernel
def bend(stored: PlacedMips, query: PlacedMips, transform: Array, grid: Grid) -> tuple[Array, Array]:
    """float32 (row, column) twice: the cells across and down by which to move each cell of the grid.

    The flow is found on a grid half as fine.
    """
    mask = halve(grid.mask)
    coarse = Grid(mask.shape[0], mask.shape[1], compose(grid.cells, box_transform(0.0, 0.0, 2.0, 2.0)), mask)
    fixed = contrast(seen(stored, coarse.cells, coarse), mask)
    across, down = np.zeros(mask.shape, float32), np.zeros(mask.shape, float32)
    to_query = compose(transform, coarse.cells)
    plane, zoom = softened(query.mips, grid_points(query, to_query, coarse)[2])
    for _ in range(_STEPS):
        xs, ys, _ = bent_points(query, to_query, coarse, across, down)
        moving = contrast(sample(plane, zoom, xs, ys, coarse.rows, coarse.columns), mask)
        across, down = _improved(fixed, moving, across, down)
    for y in range(coarse.rows):
        for x in range(coarse.columns):
            across[y, x] *= 2
            down[y, x] *= 2
    halved = box_transform(0.0, 0.0, 0.5, 0.5)
    return resample(across, halved, grid.rows, grid.columns), resample(down, halved, grid.rows, grid.columns)
