"""The inspection of two aligned pictures, in colour: how much agrees, and how the rest differs."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import compose, local_shape, overwrite
from palettedb.kernels.planes import Mips, blur, mips_of, sample_smoothly
from palettedb.methods.copies.alignment.flow import bend, bent_points
from palettedb.methods.copies.alignment.refinement import (
    PERSPECTIVE,
    Grid,
    PlacedMips,
    contrasts,
    correlation,
    grid_points,
    refine,
    shared_grid,
    slopes,
)
from palettedb.methods.copies.verification.differences import (
    Colors,
    Mismatch,
    mismatch,
    plainness_and_misfit,
    raw_change,
    recoloring,
    richness,
    shading,
)
from palettedb.methods.copies.verification.symbols import Spot, find_spot

_CELLS = 3000.0
_STEPS = 4
_FINEST = 1.6  # pixels, in whichever picture is coarser
_WORTH_RESTARTING = 0.97  # this and the next are correlations, below which it is
_WORTH_BENDING = 0.9
_BENDING_GAIN = 0.1
_NEIGHBOURHOOD = 1.5  # a sigma, in cells
_BUSY = 0.2  # the power of local contrast, above which there is detail
_AGREEING, _DIFFERING = 0.7, 0.4  # likenesses of a neighbourhood
_LONE = 0.15  # of the other picture's power, under which a picture has no detail there
_BARE_WEIGHT = 0.15  # in the fit of tone
_CLEAR_EDGE = 0.02  # a product of two neighbours' contrasts


class Structure(NamedTuple):
    """Detail, compared neighbourhood by neighbourhood."""

    support: float  # the number of cells that agree
    lone: float  # of the cells with detail, the share where one picture alone has it
    corners: float  # 0 if all that agrees is parallel lines, 1 if it runs every way
    edges: float  # how many that agree a line across the picture meets, on average


class Evidence(NamedTuple):
    """What `measure_pair` saw. The functions that measure them say what the fields mean."""

    correlation: float
    least_correlation: float
    bending_gain: float
    squash: float
    stored_share: float  # of each picture's content, that the other shows too
    query_share: float
    plain: float
    misfit: float
    richness: float
    unexplained: float
    shade_change: float
    color_change: float
    hue_change: float
    repainted: float
    structure: Structure
    mismatch: Mismatch
    spot: Spot


class ColorMips(NamedTuple):
    """A picture's luminance, and its blue and red differences."""

    side: PlacedMips
    blue: Mips
    red: Mips


@kernel
def color_mips(planes: Array, placement: Array, box: Array) -> ColorMips:
    """The mips of float32 (3, row, column) YCbCr planes, with their placement and their box."""
    return ColorMips(PlacedMips(mips_of(planes[0]), placement, box), mips_of(planes[1]), mips_of(planes[2]))


@kernel
def _colors(picture: ColorMips, points: tuple[Array, Array, float], grid: Grid) -> Colors:
    xs, ys, spacing = points
    return (
        sample_smoothly(picture.side.mips, xs, ys, spacing, grid.rows, grid.columns),
        sample_smoothly(picture.blue, xs, ys, spacing, grid.rows, grid.columns),
        sample_smoothly(picture.red, xs, ys, spacing, grid.rows, grid.columns),
    )


@kernel
def _edges(detail: Array, weights: Array) -> float:
    """The changes of sign along a row or down a column, whichever has more, among the cells that agree."""
    (rows, columns), across, down = detail.shape, 0, 0
    for y in range(1, rows):
        for x in range(1, columns):
            if weights[y, x] >= 1:
                across += detail[y, x] * detail[y, x - 1] < -_CLEAR_EDGE
                down += detail[y, x] * detail[y - 1, x] < -_CLEAR_EDGE
    return float(max(across / rows, down / columns))


@kernel
def _structure(fixed: Array, moving: Array, mask: Array) -> tuple[Structure, Array]:
    """Also gives each cell's weight for the fit of tone, which an overlay must not pull."""
    products = np.empty((3, *fixed.shape), float32)
    for y in range(fixed.shape[0]):
        for x in range(fixed.shape[1]):
            a, b = fixed[y, x], moving[y, x]
            products[0, y, x], products[1, y, x], products[2, y, x] = a * a, b * b, a * b
    aa, bb = blur(products[0], _NEIGHBOURHOOD).reshape(-1), blur(products[1], _NEIGHBOURHOOD).reshape(-1)
    ab, covered = blur(products[2], _NEIGHBOURHOOD).reshape(-1), mask.reshape(-1)
    dx, dy = slopes(fixed, moving)
    gx, gy, weights = dx.reshape(-1), dy.reshape(-1), np.empty(len(aa), float32)
    detailed = agreeing = only_stored = only_query = xx = xy = yy = float32(1e-3)
    for i in range(len(aa)):
        busy = covered[i] * float32(max(aa[i], bb[i]) > float32(_BUSY))
        likeness = float32(2) * ab[i] / (aa[i] + bb[i] + float32(1e-6))
        agrees, differs = (
            busy * float32(likeness > float32(_AGREEING)),
            busy * float32(likeness < float32(_DIFFERING)),
        )
        detailed += busy
        agreeing += agrees
        only_stored += differs * float32(bb[i] < float32(_LONE) * aa[i])
        only_query += differs * float32(aa[i] < float32(_LONE) * bb[i])
        xx += agrees * gx[i] * gx[i]
        xy += agrees * gx[i] * gy[i]
        yy += agrees * gy[i] * gy[i]
        weights[i] = agrees + float32(_BARE_WEIGHT) * (covered[i] - busy)
    lone, corners = max(only_stored, only_query) / detailed, 4 * (xx * yy - xy * xy) / (xx + yy) ** 2
    edges = _edges(fixed, weights.reshape(mask.shape))
    return Structure(float(agreeing), float(lone), float(corners), edges), weights


@kernel
def _least_correlation(fixed: Array, moving: Array) -> float:
    """Of the slopes across and those down. Two pages of text agree line by line, but not along a line."""
    (fixed_x, fixed_y), (moving_x, moving_y) = slopes(fixed, fixed), slopes(moving, moving)
    return min(correlation(fixed_x, moving_x), correlation(fixed_y, moving_y))


@kernel
def _evidence(stored: ColorMips, query: ColorMips, transform: Array, grid: Grid) -> Evidence:
    stored_colors = _colors(stored, grid_points(stored.side, grid.cells, grid), grid)
    to_query = compose(transform, grid.cells)
    query_colors = _colors(query, grid_points(query.side, to_query, grid), grid)
    fixed, moving = contrasts(stored_colors[0], query_colors[0], grid.mask)
    structure, weights = _structure(fixed, moving, grid.mask)
    shades = shading(stored_colors, query_colors, weights)
    spot = find_spot(stored_colors, query_colors, shades, grid.mask)  # before bending can hide it
    flat = best = correlation(fixed, moving)
    if flat < _WORTH_BENDING:
        across, down = bend(stored.side, query.side, transform, grid)
        bent_colors = _colors(query, bent_points(query.side, to_query, grid, across, down), grid)
        bent_detail = contrasts(stored_colors[0], bent_colors[0], grid.mask)[1]
        bent = correlation(fixed, bent_detail)
        if bent > flat + _BENDING_GAIN:
            query_colors, moving, best = bent_colors, bent_detail, bent
            structure, weights = _structure(fixed, moving, grid.mask)
            shades = shading(stored_colors, query_colors, weights)
    plain, misfit = plainness_and_misfit(shades, grid.mask)
    shade_change, color_change = raw_change(stored_colors, query_colors, weights.reshape(grid.mask.shape))
    hue_change, repainted = recoloring(stored_colors, query_colors, weights)
    box, other = stored.side.box, query.side.box
    area = float(grid.mask.sum()) * grid.cells[0, 0] * grid.cells[1, 1]
    zoom, squash, _, _ = local_shape(transform, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
    return Evidence(
        best,
        _least_correlation(fixed, moving),
        best - flat,
        squash,
        area / ((box[2] - box[0]) * (box[3] - box[1])),
        area * zoom**2 / ((other[2] - other[0]) * (other[3] - other[1])),
        plain,
        misfit,
        richness(shades, weights),
        shades.unexplained,
        shade_change,
        color_change,
        hue_change,
        repainted,
        structure,
        mismatch(stored_colors, query_colors, shades, grid.mask),
        spot,
    )


@kernel
def measure_pair(stored: ColorMips, query: ColorMips, starts: Array) -> Evidence | None:
    """Refine the best of (start, 3, 3) transforms, and compare the pictures under it.

    That transform takes the place of the first start. None if the two share nothing.
    """
    box = stored.side.box
    transform, best, finest = starts[0], -1.0, _FINEST
    for number in range(len(starts)):
        start = starts[number]  # iterating would lose its layout, and compile everything again
        placed = compose(query.side.placement, start)
        zoom = local_shape(placed, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2)[0]
        cell = _FINEST / min(zoom, stored.side.placement[0, 0])
        refined, score = refine(stored.side, query.side, start, _CELLS / 2, cell, _STEPS, PERSPECTIVE)
        if score > best:
            overwrite(transform, refined)
            best, finest = score, cell
        if best > _WORTH_RESTARTING:
            break
    grid = shared_grid(stored.side, query.side, transform, _CELLS, finest)
    if grid.rows == 0:
        return None
    return _evidence(stored, query, transform, grid)
