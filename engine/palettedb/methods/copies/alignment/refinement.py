"""Direct alignment: refining a homography until two pictures' local contrast lines up.

The steps are damped Gauss-Newton (Lucas and Kanade, 1981), on the mean of both pictures' gradients as in
efficient second-order minimisation (Benhimane and Malis, 2004).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.geometry import box_transform, compose, invert, local_shape, move, shared_box, solve
from palettedb.kernels.lanes import WIDTH, load, root, spread, store, summed
from palettedb.kernels.planes import Mips, blur, mips_of, project, sample_smoothly
from palettedb.kernels.sort import descending
from palettedb.methods.copies.features.columns import MAP_CELLS, MAP_COLUMNS, MAP_ROWS

_TINY = 1e-3  # keeps a sum that divides from 0

# The grid
_MOST_SQUASH = 3.5
_MOST_ZOOM = 10.0
_INSET = 0.8  # cells
_MOST_INSET = 0.1  # of the shorter side
_FEWEST_CELLS = 5  # along a side

# Local contrast
_DETAIL_SIGMA, _SURROUND_SIGMA = 0.7, 2.0  # a difference of Gaussians, in cells
_FLOOR_SHARE, _LEAST_FLOOR = 0.1, 0.1  # of the mean power, and in shades squared; noise is not amplified
_MOST_BOLDER = 2.0  # a ratio of powers that a change of tone explains

# One step
_AFFINE, PERSPECTIVE = 6, 8  # unknowns
_BLOCK = 512  # cells, whose terms stay in the cache
_MISFIT_SIGMA = 1.5
_USUAL_MISFIT = 0.4  # halves a cell's weight, so that an overlay cannot pull the fit
_DAMPING, _LEAST_DAMPING = 0.005, 1e-6  # the first is a share of the gradients' power
_PERSPECTIVE_DAMPING = 3  # times as much: perspective is rare, and slight
_OVERSHOOT = 1.3  # damped steps fall short

# When to stop
_LEAST_GAIN = 0.002  # in correlation
_LEAST_MOVE = 0.04  # cells
_BEST_GAIN = 0.25  # the most that a step may be hoped to add
_LEAST_HOPE, _HOPE_PER_GAIN = 0.3, 4  # the share of that to expect, given the last step's gain
_WORTH_REACHING, _WORTH_HALVING = 0.6, 0.75  # correlations

# The fit against a map
LEAST_FIT = 0.45  # worth an inspection
_SETTLED = 0.94  # a fit that no other hypothesis would beat
_COARSE_CELLS = MAP_CELLS / 4
_COARSE_STEPS, _FINE_STEPS = 4, 3
_LEAST_COARSE = 0.55  # a correlation worth the fine steps
_COARSE_WEIGHT, _FINE_WEIGHT = 0.3, 0.7
_CHANCE = 3  # standard errors of a correlation
_SAME_PLACE = 6  # working pixels

# Confidences in a hypothesis
HOPELESS = 0.3
_CONVINCING = 6.0  # from keypoints, enough without the map
_RIVAL_SHARE, _RIVAL_CAP = 0.4, 8.0  # a hypothesis is tried if it has this share of the best, capped
_BONUS, _BONUS_CAP = 0.005, 10  # fit for each unit of confidence, which settles near ties

# What a transform loses in fit, against a rival
_SQUASH_COST, _UNSHARED_COST, _TURN_COST = 0.3, 0.3, 0.04
_SLIGHT_TURN = 0.1  # radians


class PlacedMips(NamedTuple):
    """One of the two pictures: its luminance, the way from working coordinates into that, and its content."""

    mips: Mips
    placement: Array
    box: Array


class Grid(NamedTuple):
    """Cells over the part that two pictures share. With no rows, they share nothing."""

    rows: int
    columns: int
    cells: Array  # from grid to stored working coordinates
    mask: Array  # 1 where the query covers the cell


class BandPass(NamedTuple):
    """A plane under a difference of Gaussians, with its power near each cell and on average."""

    plane: Array
    local: Array
    power: float


@kernel
def shared_grid(stored: PlacedMips, query: PlacedMips, transform: Array, cells: float, finest: float) -> Grid:
    """A grid of about `cells` square cells over the shared part, none under `finest` stored pixels wide."""
    left, top, right, bottom = shared_box(invert(transform), query.box, stored.box)
    zoom, squash, _, _ = local_shape(transform, (left + right) / 2, (top + bottom) / 2)
    if not (
        right - left > 1 and bottom - top > 1 and 1 / _MOST_ZOOM < zoom < _MOST_ZOOM and squash < _MOST_SQUASH
    ):
        return Grid(0, 0, transform, np.empty((0, 0), float32))
    size = max(finest, math.sqrt((right - left) * (bottom - top) / cells))
    # The outermost cells are left out: a border or a canvas just past them would outweigh all else.
    inset = min(_INSET * size, _MOST_INSET * min(right - left, bottom - top))
    left, top, right, bottom = left + inset, top + inset, right - inset, bottom - inset
    to_stored = box_transform(left, top, right, bottom)
    rows = max(_FEWEST_CELLS, round((bottom - top) / size))
    columns = max(_FEWEST_CELLS, round((right - left) / size))
    to_stored[0, 0] /= columns
    to_stored[1, 1] /= rows
    xs, ys = project(compose(transform, to_stored), rows, columns)
    mask = np.empty(rows * columns, float32)
    left, top, right, bottom = query.box[0], query.box[1], query.box[2], query.box[3]
    for i in range(len(mask)):
        mask[i] = (xs[i] >= left) & (ys[i] >= top) & (xs[i] <= right) & (ys[i] <= bottom)
    return Grid(rows, columns, to_stored, mask.reshape((rows, columns)))


@kernel
def grid_points(side: PlacedMips, transform: Array, grid: Grid) -> tuple[Array, Array, float]:
    """Where the cells fall in a side's planes, and how far apart. `transform` starts from the grid."""
    placed = compose(side.placement, transform)
    xs, ys = project(placed, grid.rows, grid.columns)
    return xs, ys, local_shape(placed, grid.columns / 2, grid.rows / 2)[0]


@kernel
def seen(side: PlacedMips, transform: Array, grid: Grid) -> Array:
    """A picture's luminance at each cell of a grid. `transform` goes from the grid to working coordinates."""
    xs, ys, spacing = grid_points(side, transform, grid)
    return sample_smoothly(side.mips, xs, ys, spacing, grid.rows, grid.columns)


@kernel
def _band_pass(plane: Array, mask: Array) -> BandPass:
    out, power = blur(plane, _DETAIL_SIGMA), blur(plane, _SURROUND_SIGMA)
    total, count = spread(0), spread(0)
    for i in range(0, out.size, WIDTH):
        n = out.size - i
        weights = load(mask, i, n)
        detail = (load(out, i, n) - load(power, i, n)) * weights
        store(out, i, n, detail)
        store(power, i, n, detail * detail)
        total, count = total + detail * detail, count + weights
    return BandPass(out, blur(power, _SURROUND_SIGMA), summed(total) / (summed(count) + _TINY))


@kernel
def _evened(detail: BandPass, other: BandPass) -> Array:
    """A band-passed plane over its local strength. A bold overlay must not make noise of the rest."""
    floor = float32(_FLOOR_SHARE * min(detail.power, _MOST_BOLDER * other.power) + _LEAST_FLOOR)
    out = np.empty(detail.plane.shape, float32)
    for i in range(0, out.size, WIDTH):
        n = out.size - i
        store(out, i, n, load(detail.plane, i, n) / root(load(detail.local, i, n) + floor))
    return out


@kernel
def contrast(plane: Array, mask: Array) -> Array:
    """Detail over its local strength, which no change of tone, light or shading alters much."""
    detail = _band_pass(plane, mask)
    return _evened(detail, detail)


@kernel
def contrasts(first: Array, second: Array, mask: Array) -> tuple[Array, Array]:
    """The contrast of two planes that are to be compared."""
    a, b = _band_pass(first, mask), _band_pass(second, mask)
    return _evened(a, b), _evened(b, a)


@borrowing_kernel
def correlation(first: Array, second: Array) -> float:
    """The normalised cross-correlation of two planes whose means are about 0."""
    ab, aa, bb = spread(0), spread(0), spread(0)
    for i in range(0, first.size, WIDTH):
        a, b = load(first, i, first.size - i), load(second, i, first.size - i)
        ab, aa, bb = ab + a * b, aa + a * a, bb + b * b
    return float(summed(ab)) / math.sqrt((summed(aa) + _TINY) * (summed(bb) + _TINY))


@kernel
def slopes(first: Array, second: Array) -> tuple[Array, Array]:
    """The mean gradient of two planes, 0 on the edge."""
    rows, columns = first.shape
    dx, dy = np.zeros((rows, columns), float32), np.zeros((rows, columns), float32)
    for y in range(1, rows - 1):
        for x in range(1, columns - 1, WIDTH):
            at, n = y * columns + x, columns - 1 - x
            across = load(first, at + 1, n) - load(first, at - 1, n) + load(second, at + 1, n)
            down = load(first, at + columns, n) - load(first, at - columns, n) + load(second, at + columns, n)
            store(dx, at, n, 0.25 * (across - load(second, at - 1, n)))
            store(dy, at, n, 0.25 * (down - load(second, at - columns, n)))
    return dx, dy


@kernel
def _normal_equations(fixed: Array, moving: Array, mask: Array, unknowns: int) -> Array:
    """[J'J | J'r] of the weighted cells, in coordinates that run from -1 to 1 along the longer side."""
    (rows, columns), size = fixed.shape, fixed.size
    step, (dx, dy) = 2 / max(rows, columns), slopes(fixed, moving)
    left, top = -step * columns / 2, -step * rows / 2
    us, vs = project(box_transform(left, top, left + step, top + step), rows, columns)
    misfit = np.empty((rows, columns), float32)
    for i in range(0, size, WIDTH):
        residual = load(fixed, i, size - i) - load(moving, i, size - i)
        store(misfit, i, size - i, residual * residual)
    misfit = blur(misfit, _MISFIT_SIGMA)
    terms, system = np.empty((9, _BLOCK), float32), np.zeros((unknowns, unknowns + 1))
    for first in range(0, size, _BLOCK):
        length = min(_BLOCK, size - first)
        for at in range(0, length, WIDTH):
            i, n = first + at, length - at
            weight = load(mask, i, n) / (_USUAL_MISFIT + load(misfit, i, n))
            u, v, gx, gy = load(us, i, n), load(vs, i, n), weight * load(dx, i, n), weight * load(dy, i, n)
            inward, residual = 0 - (gx * u + gy * v), weight * (load(fixed, i, n) - load(moving, i, n))
            for j, term in enumerate(
                (gx, gy, gx * u, gx * v, gy * u, gy * v, inward * u, inward * v, residual)
            ):
                store(terms, j * _BLOCK + at, WIDTH, term)
        _add_products(terms, length, system)
    return system


@borrowing_kernel
def _add_products(terms: Array, length: int, system: Array) -> None:
    """Adds to [J'J | J'r] from the first cells of a block. Its last row is r."""
    unknowns = len(system)
    for j in range(0, unknowns, 2):
        for k in range(j, unknowns + 1):
            other, first, second = (k if k < unknowns else 8) * _BLOCK, spread(0), spread(0)
            for at in range(0, length, WIDTH):
                term = load(terms, other + at, WIDTH)
                first += term * load(terms, j * _BLOCK + at, WIDTH)
                second += term * load(terms, (j + 1) * _BLOCK + at, WIDTH)
            system[j, k] += summed(first)
            system[j + 1, k] += summed(second)
    for j in range(unknowns):
        for k in range(j):
            system[j, k] = system[k, j]


@kernel
def _step(fixed: Array, moving: Array, mask: Array, unknowns: int) -> tuple[Array, float]:
    """The change of grid coordinates that best brings `moving` onto `fixed`, and its size in cells."""
    (rows, columns), system = fixed.shape, _normal_equations(fixed, moving, mask, unknowns)
    radius = max(rows, columns) / 2
    damping = _DAMPING * (system[0, 0] + system[1, 1]) + _LEAST_DAMPING
    for j in range(unknowns):
        system[j, j] += damping if j < _AFFINE else _PERSPECTIVE_DAMPING * damping
    solve(system)
    p, size = np.zeros(8), 0.0
    for j in range(unknowns):
        p[j], size = _OVERSHOOT * system[j, unknowns] / radius, max(size, abs(system[j, unknowns]))
    change = np.empty((3, 3))
    change[0, 0], change[0, 1], change[0, 2] = 1 + p[2], p[3], p[0]
    change[1, 0], change[1, 1], change[1, 2] = p[4], 1 + p[5], p[1]
    change[2, 0], change[2, 1], change[2, 2] = p[6], p[7], 1
    centred = box_transform(columns / 2, rows / 2, columns / 2 + radius, rows / 2 + radius)
    return compose(centred, compose(change, invert(centred))), size


@kernel
def _halfway(first: Array, second: Array) -> Array:
    between = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            between[i, j] = 0.5 * (first[i, j] / first[2, 2] + second[i, j] / second[2, 2])
    return between


@kernel
def refine(
    stored: PlacedMips,
    query: PlacedMips,
    transform: Array,
    cells: float,
    finest: float,
    steps: int,
    unknowns: int,
) -> tuple[Array, float]:
    """A better transform, affine for 6 unknowns and with perspective for 8, and the correlation it gives."""
    grid = shared_grid(stored, query, transform, cells, finest)
    if grid.rows == 0:
        return transform, 0.0
    still = _band_pass(seen(stored, grid.cells, grid), grid.mask)
    trial = kept = compose(transform, grid.cells)
    best = -1.0
    for step in range(steps + 1):
        moved = _band_pass(seen(query, trial, grid), grid.mask)
        fixed, moving = _evened(still, moved), _evened(moved, still)
        score = correlation(fixed, moving)
        gain = score - best
        if gain > 0:
            kept, best = trial, score
        elif step < steps and best > _WORTH_HALVING:  # on fine lines a step goes too far
            trial = _halfway(kept, trial)
            continue
        hope = _BEST_GAIN * (steps - step) * min(1.0, _LEAST_HOPE + _HOPE_PER_GAIN * gain)
        if step == steps or not gain > _LEAST_GAIN or score + hope < _WORTH_REACHING:
            break
        change, size = _step(fixed, moving, grid.mask, unknowns)
        if size < _LEAST_MOVE:
            break
        trial = compose(trial, change)
    return compose(kept, invert(grid.cells)), best


@kernel
def mapped_side(outline: Array, shades: Array) -> PlacedMips:
    """A stored picture as its uint8 outline and flat map show it."""
    rows, columns = np.int64(outline[MAP_ROWS]), np.int64(outline[MAP_COLUMNS])
    plane, box = np.empty(rows * columns, float32), np.empty(4)
    for i in range(len(plane)):
        plane[i] = shades[i]
    for i in range(4):
        box[i] = outline[i]
    to_unit = invert(box_transform(box[0], box[1], box[2], box[3]))
    placement = compose(box_transform(0.0, 0.0, float(columns), float(rows)), to_unit)
    return PlacedMips(mips_of(plane.reshape((rows, columns))), placement, box)


@borrowing_kernel
def _map_cell(stored: PlacedMips) -> float:
    """The width of a map's cells, in working pixels."""
    return 1 / math.sqrt(stored.placement[0, 0] * stored.placement[1, 1])


@borrowing_kernel
def _least_confidence(confidence: Array) -> float:
    """With which a hypothesis is worth trying, beside its rivals."""
    best = 0.0
    for each in confidence:
        best = max(best, each)
    return max(HOPELESS, _RIVAL_SHARE * min(best, _RIVAL_CAP))


@kernel
def correlates(
    stored: PlacedMips, query: PlacedMips, hypotheses: Array, confidence: Array, least: float
) -> bool:
    """Whether a map correlates so well under any hypothesis, on the coarse grid and before any step."""
    finest, worth_trying = _map_cell(stored), _least_confidence(confidence)
    for hypothesis in range(len(confidence)):
        if confidence[hypothesis] >= worth_trying:
            _, score = refine(stored, query, hypotheses[hypothesis], _COARSE_CELLS, finest, 0, _AFFINE)
            if score > least:
                return True
    return False


@kernel
def _fit(stored: PlacedMips, query: PlacedMips, transform: Array) -> tuple[Array, float]:
    """The transform refined against a map, and about how well they correlate, less what chance explains."""
    finest = _map_cell(stored)
    transform, coarse = refine(stored, query, transform, _COARSE_CELLS, finest, _COARSE_STEPS, _AFFINE)
    if coarse < _LEAST_COARSE:
        return transform, 0.0
    transform, fine = refine(stored, query, transform, float(MAP_CELLS), finest, _FINE_STEPS, PERSPECTIVE)
    left, top, right, bottom = shared_box(invert(transform), query.box, stored.box)
    cells = max(0.0, right - left) * max(0.0, bottom - top) / finest**2
    return transform, _COARSE_WEIGHT * coarse + _FINE_WEIGHT * fine - _CHANCE / math.sqrt(cells + 1)


@kernel
def _alike(first: Array, second: Array, box: Array) -> bool:
    """Whether two transforms take a box's corners to about the same places."""
    for corner in range(4):
        x, y = box[corner % 2 * 2], box[corner // 2 * 2 + 1]
        (first_x, first_y), (second_x, second_y) = move(first, x, y), move(second, x, y)
        if not math.hypot(first_x - second_x, first_y - second_y) < _SAME_PLACE:
            return False
    return True


@kernel
def _oddness(stored: PlacedMips, query: PlacedMips, transform: Array) -> float:
    """Stripes, grids and stars fit in many ways, of which the plainest is the likeliest."""
    box, other = stored.box, query.box
    left, top, right, bottom = shared_box(invert(transform), other, box)
    zoom, squash, turn, mirrored = local_shape(transform, (left + right) / 2, (top + bottom) / 2)
    smaller = min(
        (box[2] - box[0]) * (box[3] - box[1]), (other[2] - other[0]) * (other[3] - other[1]) / zoom**2
    )
    unshared = max(0.0, 1 - (right - left) * (bottom - top) / smaller)
    is_turned = mirrored or abs(turn) > _SLIGHT_TURN
    return float(_SQUASH_COST * math.log(squash) + _UNSHARED_COST * unshared + _TURN_COST * is_turned)


@kernel
def best_fit(
    stored: PlacedMips, query: PlacedMips, hypotheses: Array, confidence: Array
) -> tuple[Array, float]:
    """The best that a candidate's hypotheses lead to, and its fit. It depends on the two pictures alone."""
    kept, best, most, least = hypotheses[0], 0.0, -1.0, _least_confidence(confidence)
    for hypothesis in descending(confidence):
        if most > _SETTLED or confidence[hypothesis] < least:
            break
        if best < LEAST_FIT or not _alike(kept, hypotheses[hypothesis], stored.box):
            transform, bare = _fit(stored, query, hypotheses[hypothesis])
            fit = bare + _BONUS * min(confidence[hypothesis], _BONUS_CAP)
            score = fit - _oddness(stored, query, transform)
            if fit >= LEAST_FIT and score > most:
                kept, best, most = transform, fit, score
    if best < LEAST_FIT and confidence[0] > _CONVINCING:  # a map is too coarse for a page of text
        return hypotheses[0], LEAST_FIT
    return kept, best
