"""The close look at two aligned pictures, in colour: how much agrees, and how the rest differs."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from palettedb.compiled import Array, kernel
from palettedb.methods.copies.alignment import (
    Grid,
    Side,
    contrast,
    correlation,
    grid_points,
    refine,
    shared_grid,
    slopes,
)
from palettedb.methods.copies.flow import bend, bent_points
from palettedb.methods.copies.frames import frame_of
from palettedb.methods.copies.geometry import compose, local_shape, solve
from palettedb.methods.copies.planes import Mips, blur, mips_of, sample_mips, working_size

_CELLS = 3000.0
_FINEST = 1.6  # pixels, in whichever picture is coarser
_WORTH_BENDING = 0.9
_BENDING_GAIN = 0.1


class Evidence(NamedTuple):
    """What `inspect` saw."""

    flat_correlation: float
    correlation: float
    bending: float
    stored_share: float
    query_share: float
    squash: float
    turn: float
    cells: float
    structured: float
    agreeing: float
    agreeing_cells: float
    close: float
    both_differ: float
    only_stored: float
    only_query: float
    corners: float
    mismatch: float
    stored_plain: float
    query_plain: float
    stored_novel: float
    query_novel: float
    plain: float
    gain: float
    tone_change: float
    stored_chroma: float
    query_chroma: float
    chroma_correlation: float
    hue_cosine: float


class Colored(NamedTuple):
    """A picture's luminance, and its blue and red differences."""

    side: Side
    blue: Mips
    red: Mips


@kernel
def _split(pixels: Array) -> tuple[Mips, Mips, Mips]:
    shape, source = pixels.shape[:2], pixels.reshape(-1)
    planes = np.empty((3, shape[0] * shape[1]), float32)
    for i in range(uint64(planes.shape[1])):
        at = uint64(3) * i
        red, green, blue = float32(source[at]), float32(source[at + uint64(1)]), float32(source[at + uint64(2)])
        shade = float32(0.299) * red + float32(0.587) * green + float32(0.114) * blue
        planes[0, i], planes[1, i], planes[2, i] = shade, float32(0.564) * (blue - shade), float32(0.713) * (red - shade)
    return mips_of(planes[0].reshape(shape)), mips_of(planes[1].reshape(shape)), mips_of(planes[2].reshape(shape))


def colored(pixels: Array, box: Array) -> Colored:
    shade, blue, red = _split(pixels)
    height, width = working_size(*pixels.shape[:2])
    placement = frame_of(0.0, 0.0, pixels.shape[1] / width, pixels.shape[0] / height)
    return Colored(Side(shade, placement, box), blue, red)


@kernel
def _colors(picture: Colored, points: tuple[Array, Array, float], grid: Grid) -> tuple[Array, Array, Array]:
    xs, ys, spacing = points
    return (
        sample_mips(picture.side.mips, xs, ys, spacing, grid.rows, grid.columns),
        sample_mips(picture.blue, xs, ys, spacing, grid.rows, grid.columns),
        sample_mips(picture.red, xs, ys, spacing, grid.rows, grid.columns),
    )


@kernel
def _structure(fixed: Array, moving: Array, mask: Array) -> tuple[Array, tuple[float, ...]]:
    """Compare detail neighbourhood by neighbourhood. Also gives each cell's weight for the fit of tone."""
    products = np.empty((3, *fixed.shape), float32)
    for y in range(fixed.shape[0]):
        for x in range(fixed.shape[1]):
            a, b = fixed[y, x], moving[y, x]
            products[0, y, x], products[1, y, x], products[2, y, x] = a * a, b * b, a * b
    aa, bb = blur(products[0], 1.5).reshape(-1), blur(products[1], 1.5).reshape(-1)
    ab, covered = blur(products[2], 1.5).reshape(-1), mask.reshape(-1)
    dx, dy = slopes(fixed, moving)
    gx, gy, weights = dx.reshape(-1), dy.reshape(-1), np.empty(len(aa), float32)
    structured = agreeing = close = both = only_stored = only_query = xx = xy = yy = float32(1e-3)
    for i in range(len(aa)):
        busy = covered[i] * float32(max(aa[i], bb[i]) > float32(0.2))
        likeness = float32(2) * ab[i] / (aa[i] + bb[i] + float32(1e-6))
        agrees, differs = busy * float32(likeness > float32(0.7)), busy * float32(likeness < float32(0.4))
        stored_alone, query_alone = float32(bb[i] < float32(0.15) * aa[i]), float32(aa[i] < float32(0.15) * bb[i])
        structured += busy
        agreeing += agrees
        close += busy * float32(likeness > float32(0.9))
        both += differs * (float32(1) - stored_alone - query_alone)
        only_stored += differs * stored_alone
        only_query += differs * query_alone
        xx += agrees * gx[i] * gx[i]
        xy += agrees * gx[i] * gy[i]
        yy += agrees * gy[i] * gy[i]
        weights[i] = agrees + float32(0.15) * (covered[i] - busy)
    corners = 4 * (xx * yy - xy * xy) / (xx + yy) ** 2
    return weights, (
        float(structured),
        float(agreeing / structured),
        float(agreeing),
        float(close / structured),
        float(both / structured),
        float(only_stored / structured),
        float(only_query / structured),
        float(corners),
    )


@kernel
def _toned(source: tuple[Array, Array, Array], target: Array, weights: Array) -> Array:
    """The source's luminance after whatever change of tone and colour best explains the target's."""
    shade, blue, red, goal = source[0].reshape(-1), source[1].reshape(-1), source[2].reshape(-1), target.reshape(-1)
    terms, out = np.empty((7, len(shade)), float32), np.empty(len(shade), float32)
    for i in range(len(shade)):
        level = shade[i] / float32(128) - float32(1)
        terms[0, i], terms[1, i], terms[2, i], terms[3, i] = 1, level, level * level, level * level * level
    for i in range(len(shade)):
        terms[4, i], terms[5, i], terms[6, i] = blue[i] / float32(128), red[i] / float32(128), goal[i]
    system = np.empty((6, 7))
    for j in range(6):
        for k in range(j, 7):
            total = float32(0)
            for i in range(len(shade)):
                total += weights[i] * terms[j, i] * terms[k, i]
            system[j, k] = total
            if k < 6:
                system[k, j] = total
        system[j, j] += 1e-4 * system[0, 0] + 1e-6
    solve(system)
    out.fill(0)
    for j in range(6):
        factor = float32(system[j, 6])
        for i in range(len(out)):
            out[i] += factor * terms[j, i]
    return out.reshape(target.shape)


@kernel
def _steepness(plane: Array) -> Array:
    dx, dy = slopes(plane, plane)
    for y in range(plane.shape[0]):
        for x in range(plane.shape[1]):
            dx[y, x] = abs(dx[y, x]) + abs(dy[y, x])
    return blur(dx, 0.8).reshape(-1)


@kernel
def _color_bins(colors: tuple[Array, Array, Array]) -> Array:
    shade, blue, red = colors[0].reshape(-1), colors[1].reshape(-1), colors[2].reshape(-1)
    bins = np.empty(len(shade), np.uint32)
    for i in range(len(bins)):
        b, r = np.int32((blue[i] + float32(144)) / float32(32)), np.int32((red[i] + float32(144)) / float32(32))
        bins[i] = (np.int32(shade[i] / float32(32)) * 9 + b) * 9 + r
    return bins


@kernel
def _differences(
    stored: tuple[Array, Array, Array], query: tuple[Array, Array, Array], weights: Array, mask: Array
) -> tuple[float, ...]:
    """Where shades differ, is one picture plain in a colour that both have, or in a new one?"""
    expected_plane, actual_plane = blur(_toned(stored, query[0], weights), 0.6), blur(query[0], 0.6)
    stored_steep, query_steep = _steepness(expected_plane), _steepness(actual_plane)
    expected, actual, covered = expected_plane.reshape(-1), actual_plane.reshape(-1), mask.reshape(-1)
    shade, stored_bins, query_bins = stored[0].reshape(-1), _color_bins(stored), _color_bins(query)
    total = mean = power = stored_mean = stored_power = change = float32(1e-3)
    for i in range(len(actual)):
        total += weights[i]
        mean += weights[i] * actual[i]
        power += weights[i] * actual[i] * actual[i]
        stored_mean += weights[i] * shade[i]
        stored_power += weights[i] * shade[i] * shade[i]
        change += weights[i] * abs(expected[i] - shade[i])
    spread = math.sqrt(max(1.0, power / total - (mean / total) ** 2))
    stored_spread = math.sqrt(max(1.0, stored_power / total - (stored_mean / total) ** 2))
    allowance = 6 + 0.3 * spread
    shared, wrong, count = np.zeros((2, 9 * 9 * 9), float32), np.empty(len(actual), np.int64), 0
    plain = cells = 1e-3
    for i in range(len(actual)):
        if covered[i]:
            cells += 1
            plain += max(stored_steep[i], query_steep[i]) < 0.02 * spread
            if abs(actual[i] - expected[i]) > allowance + 0.7 * min(stored_steep[i], query_steep[i]):
                wrong[count] = i
                count += 1
            else:
                shared[0, stored_bins[i]] += 1
                shared[1, query_bins[i]] += 1
    stored_plain = query_plain = stored_novel = query_novel = 0.0
    for i in wrong[:count]:
        gap = abs(actual[i] - expected[i])
        stored_known, query_known = shared[0, stored_bins[i]] > 0.01 * cells, shared[1, query_bins[i]] > 0.01 * cells
        stored_plain += stored_known and stored_steep[i] < 0.15 * gap
        query_plain += query_known and query_steep[i] < 0.15 * gap
        stored_novel += not stored_known
        query_novel += not query_known
    return (
        count / cells,
        stored_plain / cells,
        query_plain / cells,
        stored_novel / cells,
        query_novel / cells,
        plain / cells,
        spread / stored_spread,
        float(change / total),
    )


@kernel
def _chroma(
    stored: tuple[Array, Array, Array], query: tuple[Array, Array, Array], weights: Array
) -> tuple[float, ...]:
    """Each picture's colourfulness, how well one turn of hue maps one to the other, and that turn's cosine."""
    a, b, c, d = stored[1].reshape(-1), stored[2].reshape(-1), query[1].reshape(-1), query[2].reshape(-1)
    total = stored_power = query_power = along = across = float32(1e-3)
    for i in range(len(a)):
        total += weights[i]
        stored_power += weights[i] * (a[i] * a[i] + b[i] * b[i])
        query_power += weights[i] * (c[i] * c[i] + d[i] * d[i])
        along += weights[i] * (a[i] * c[i] + b[i] * d[i])
        across += weights[i] * (a[i] * d[i] - b[i] * c[i])
    joint = math.hypot(float(along), float(across))
    return (
        math.sqrt(float(stored_power / total)),
        math.sqrt(float(query_power / total)),
        min(1.0, joint / math.sqrt(float(stored_power) * float(query_power))),
        along / joint,
    )


@kernel
def _inspect(stored: Colored, query: Colored, transform: Array) -> tuple[Array, tuple[float, ...]]:
    box = stored.side.box
    zoom = local_shape(compose(query.side.placement, transform), (box[0] + box[2]) / 2, (box[1] + box[3]) / 2)[0]
    finest = _FINEST / min(zoom, stored.side.placement[0, 0])
    transform, _ = refine(stored.side, query.side, transform, _CELLS / 2, finest, 3, 8)
    grid = shared_grid(stored.side, query.side, transform, _CELLS, finest)
    if grid.rows == 0:
        raise ValueError
    stored_colors = _colors(stored, grid_points(stored.side, grid.cells, grid), grid)
    to_query = compose(transform, grid.cells)
    query_colors = _colors(query, grid_points(query.side, to_query, grid), grid)
    fixed, moving = contrast(stored_colors[0], grid.mask), contrast(query_colors[0], grid.mask)
    flat = bent = correlation(fixed, moving)
    bending = 0.0
    if flat < _WORTH_BENDING:
        across, down = bend(stored.side, query.side, transform, grid)
        bent_colors = _colors(query, bent_points(query.side, to_query, grid, across, down), grid)
        bent_detail = contrast(bent_colors[0], grid.mask)
        bent = correlation(fixed, bent_detail)
        if bent > flat + _BENDING_GAIN:
            query_colors, moving, bending = bent_colors, bent_detail, 1.0
    weights, structure = _structure(fixed, moving, grid.mask)
    cells = float(grid.mask.sum()) + 1e-3
    zoom, squash, turn, _ = local_shape(transform, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
    area, other = cells * grid.cells[0, 0] * grid.cells[1, 1], query.side.box
    stored_share = area / ((box[2] - box[0]) * (box[3] - box[1]))
    query_share = area * zoom**2 / ((other[2] - other[0]) * (other[3] - other[1]))
    return transform, (
        (flat, bent, bending, stored_share, query_share, squash, turn, cells, structure[0] / cells)
        + structure[1:]
        + _differences(stored_colors, query_colors, weights, grid.mask)
        + _chroma(stored_colors, query_colors, weights)
    )


def inspect(stored: Colored, query: Colored, transform: Array) -> tuple[Array, Evidence] | None:
    try:
        transform, measures = _inspect(stored, query, transform)
    except ValueError:
        return None
    return transform, Evidence(*measures)
