"""Where two aligned pictures differ in shade or colour, and in what way."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform, solve
from palettedb.kernels.planes import blur, project
from palettedb.methods.copies.alignment.refinement import slopes

Colors = tuple[Array, Array, Array]  # planes of luminance, blue difference and red difference
_TINY, _TINIER, _TINIEST = 1e-3, 1e-6, 1e-9  # keep divisors and logarithms from 0

# A change of tone, fitted by ridge regression
_UNKNOWNS, _TONE_UNKNOWNS = 9, 6  # the rest are for uneven light
_TONE_RIDGE, _LIGHT_RIDGE = 1e-4, 5e-3  # uneven light is the rarer
_SHADE_SIGMA = 0.6  # evens out the two pictures' sharpness
_SLOPE_SIGMA = 0.8  # lets an edge excuse the cells beside it

# Plainness and misfit
_FLAT_SLOPE = 0.02  # of the spread
_NEARBY_SIGMA = 2.0
_FLOOR_SHARE, _LEAST_FLOOR = 0.05, 30  # of the spread squared, and in shades squared; noise on flat ground
_MOST_MISFIT = 0.3  # for one cell, so that an overlay counts by its area alone

# Histograms
_SHADES = 32
_STEPS_PER_SPREAD = 5
_BIN_WIDTH, _BINS_ALONG = 32, 9
_CHROMA_OFFSET = 144  # puts grey in the middle of a bin
BINS = _BINS_ALONG**3

# Mismatch
_NOISE = 6  # shades that any cell may be off
_SPREAD_ALLOWANCE = 0.3
_EDGE_ALLOWANCE = 0.7  # cells; on an edge, the least shift changes the shade
_GROUND_SHARE = 0.01  # a colour that agrees in this many of the cells is a ground
_BARE_SLOPE, _QUITE_FLAT_SLOPE = 0.15, 0.06  # of the gap in shade
_ABSENT_SHARE = 0.001  # a colour in fewer of the cells is not in the picture
_FOREIGN_PRIOR = 3  # cells, so that a stray one or two are not wholly foreign

# Recolouring
_VIVID = 20.0  # stronger colours count no more than this, or a bright sticker would outweigh a dull photo
_GREY, _GREY_TO_COLORFUL = 0.17, 0.25  # chroma, as a share of vivid; a near-grey's hue is noise


class Shading(NamedTuple):
    """Both luminances, flat, with the stored one brought to the query's tone."""

    stored: Array
    query: Array
    stored_slope: Array
    query_slope: Array
    spread: float  # of the query's shades
    unexplained: float  # the share of that spread which the tone does not account for


class Mismatch(NamedTuple):
    """The cells whose shades disagree. Areas are shares of all the cells compared.

    An overlay adds to one picture, usually in long lines or in colours of its own. Another symbol
    on the same sign is compact, uses the same ink, and leaves bare ground in each picture.
    """

    area: float
    added: float  # where one picture has bare ground
    exchanged: float  # the lesser of the two pictures' areas of quite flat, bare ground
    both_ways: float  # the lesser of the lighter and the darker area
    length: float  # standard deviations, along and across, in picture sides
    thickness: float
    foreign: float  # the share of it in colours that the other picture lacks
    balance: float  # 1 where both pictures have equally strong edges there
    sharpness: float


@kernel
def _toned(source: Colors, target: Array, weights: Array) -> Array:
    """The source's luminance after the change of tone, colour and light that best explains the target's."""
    shade, blue, red = source[0].reshape(-1), source[1].reshape(-1), source[2].reshape(-1)
    (rows, columns), goal = target.shape, target.reshape(-1)
    xs, ys = project(box_transform(-1.0, -1.0, 2 / columns - 1, 2 / rows - 1), rows, columns)
    terms, scale = np.empty((_UNKNOWNS + 1, len(shade)), float32), float32(1 / 128)
    for i in range(len(shade)):
        level = shade[i] * scale - float32(1)
        terms[0, i], terms[1, i], terms[2, i], terms[3, i] = 1, level, level * level, level * level * level
    for i in range(len(shade)):
        terms[4, i], terms[5, i], terms[_UNKNOWNS, i] = blue[i] * scale, red[i] * scale, goal[i]
    for i in range(len(shade)):  # light that falls off to one side, or to the corners
        light, x, y = shade[i] * scale, xs[i], ys[i]
        terms[6, i], terms[7, i], terms[8, i] = light * x, light * y, light * (x * x + y * y)
    system = np.empty((_UNKNOWNS, _UNKNOWNS + 1))
    for j in range(_UNKNOWNS):
        for k in range(j, _UNKNOWNS + 1):
            total = float32(0)
            for i in range(len(shade)):
                total += weights[i] * terms[j, i] * terms[k, i]
            system[j, k] = total
            if k < _UNKNOWNS:
                system[k, j] = total
        system[j, j] += (_TONE_RIDGE if j < _TONE_UNKNOWNS else _LIGHT_RIDGE) * system[0, 0] + _TINIER
    solve(system)
    out = np.zeros(len(shade), float32)
    for j in range(_UNKNOWNS):
        factor = float32(system[j, _UNKNOWNS])
        for i in range(len(out)):
            out[i] += factor * terms[j, i]
    return out.reshape(target.shape)


@kernel
def _steepness(plane: Array) -> Array:
    dx, dy = slopes(plane, plane)
    for y in range(plane.shape[0]):
        for x in range(plane.shape[1]):
            dx[y, x] = abs(dx[y, x]) + abs(dy[y, x])
    return blur(dx, _SLOPE_SIGMA).reshape(-1)


@kernel
def shading(stored: Colors, query: Colors, weights: Array) -> Shading:
    """Bring the stored picture's luminance to the query's tone, fitted under flat weights for the cells."""
    toned, blurred = blur(_toned(stored, query[0], weights), _SHADE_SIGMA), blur(query[0], _SHADE_SIGMA)
    expected, actual = toned.reshape(-1), blurred.reshape(-1)
    total = mean = power = error = float32(_TINY)
    for i in range(len(actual)):
        total += weights[i]
        mean += weights[i] * actual[i]
        power += weights[i] * actual[i] * actual[i]
        error += weights[i] * abs(expected[i] - actual[i])
    spread = math.sqrt(max(1.0, float(power / total - (mean / total) ** 2)))
    return Shading(
        expected, actual, _steepness(toned), _steepness(blurred), spread, float(error / total) / spread
    )


@kernel
def plainness_and_misfit(shades: Shading, mask: Array) -> tuple[float, float]:
    """The share of cells flat in both pictures, and the usual misfit for the strength of the edges nearby."""
    squares, energy = np.empty(mask.size, float32), np.empty(mask.size, float32)
    stored, query, stored_slope, query_slope, spread, _ = shades
    covered, flat = mask.reshape(-1), float32(_FLAT_SLOPE * spread)
    plain, misfit, cells = float32(0), float32(0), float32(_TINY)
    for i in range(len(covered)):
        cells += covered[i]
        plain += covered[i] * float32((stored_slope[i] < flat) & (query_slope[i] < flat))
        squares[i] = covered[i] * (query[i] - stored[i]) * (query[i] - stored[i])
        energy[i] = stored_slope[i] * stored_slope[i] + query_slope[i] * query_slope[i]
    squares = blur(squares.reshape(mask.shape), _NEARBY_SIGMA).reshape(-1)
    energy = blur(energy.reshape(mask.shape), _NEARBY_SIGMA).reshape(-1)
    floor = float32(_FLOOR_SHARE * spread**2 + _LEAST_FLOOR)
    for i in range(len(covered)):
        ratio = squares[i] / (energy[i] + floor)
        misfit += ratio if ratio < float32(_MOST_MISFIT) else float32(_MOST_MISFIT)
    return float(plain / cells), float(misfit / cells)


@kernel
def richness(shades: Shading, weights: Array) -> float:
    """The entropy of the shades that agree: about 1 for a sign in two inks, and 3 for a photo."""
    counts, total, step = np.zeros(_SHADES), _TINIEST, shades.spread / _STEPS_PER_SPREAD
    for i in range(len(weights)):
        if abs(shades.query[i] - shades.stored[i]) < 2 * step:
            weight = weights[i] / (1 + (shades.stored_slope[i] / step) ** 2 / 4)  # edges blend the inks
            counts[int(max(0.0, shades.stored[i]) / step) % _SHADES] += weight
            total += weight
    entropy = 0.0
    for count in counts:
        entropy -= count / total * math.log(count / total + _TINIEST)
    return entropy


@kernel
def color_bins(colors: Colors) -> Array:
    """Each cell's bin in a YCbCr histogram of BINS."""
    shade, blue, red = colors[0].reshape(-1), colors[1].reshape(-1), colors[2].reshape(-1)
    bins, offset, step = np.empty(len(shade), np.uint32), float32(_CHROMA_OFFSET), float32(_BIN_WIDTH)
    for i in range(len(bins)):
        across, down = np.int32((blue[i] + offset) / step), np.int32((red[i] + offset) / step)
        bins[i] = (np.int32(shade[i] / step) * _BINS_ALONG + across) * _BINS_ALONG + down
    return bins


@kernel
def _extent(places: Array, columns: int) -> tuple[float, float]:
    """The standard deviation of some cells along their main axis and across it."""
    count = len(places) + _TINIEST
    sum_x = sum_y = xx = xy = yy = 0.0
    for place in places:
        y, x = divmod(place, columns)
        sum_x, sum_y, xx, xy, yy = sum_x + x, sum_y + y, xx + x * x, xy + x * y, yy + y * y
    a, b, c = xx - sum_x**2 / count, xy - sum_x * sum_y / count, yy - sum_y**2 / count
    middle, reach = (a + c) / 2 / count, math.hypot((a - c) / 2, b) / count
    return math.sqrt(max(0.0, middle + reach)), math.sqrt(max(0.0, middle - reach))


@kernel
def mismatch(stored: Colors, query: Colors, shades: Shading, mask: Array) -> Mismatch:
    """Measure the cells of the mask in which two aligned pictures' shades disagree."""
    expected, actual, stored_slope, query_slope, spread, _ = shades
    bins, slope, covered = (
        (color_bins(stored), color_bins(query)),
        (stored_slope, query_slope),
        mask.reshape(-1),
    )
    agreed, present = np.zeros((2, BINS), np.int32), np.zeros((2, BINS), np.int32)
    wrong, count, cells = np.empty(len(actual), np.int64), 0, _TINY
    for i in range(len(actual)):
        if covered[i]:
            edge = min(stored_slope[i], query_slope[i])
            allowed = _NOISE + _SPREAD_ALLOWANCE * spread + _EDGE_ALLOWANCE * edge
            differs = abs(actual[i] - expected[i]) > allowed
            wrong[count], count, cells = i, count + differs, cells + 1
            for side in range(2):
                present[side, bins[side][i]] += 1
                agreed[side, bins[side][i]] += not differs
    bare, flat, foreign, edges = np.zeros(2), np.zeros(2), np.zeros(2), np.full(2, _TINY)
    lighter = 0
    for i in wrong[:count]:
        gap = abs(actual[i] - expected[i])
        lighter += actual[i] > expected[i]
        for side in range(2):
            ground = agreed[side, bins[side][i]] > _GROUND_SHARE * cells
            bare[side] += ground and slope[side][i] < _BARE_SLOPE * gap
            flat[side] += ground and slope[side][i] < _QUITE_FLAT_SLOPE * gap
            foreign[side] += present[1 - side, bins[side][i]] < _ABSENT_SHARE * cells
            edges[side] += slope[side][i]
    length, thickness = _extent(wrong[:count], mask.shape[1])
    return Mismatch(
        count / cells,
        max(bare[0], bare[1]) / cells,
        min(flat[0], flat[1]) / cells,
        min(lighter, count - lighter) / cells,
        length / math.sqrt(cells),
        thickness / math.sqrt(cells),
        max(foreign[0], foreign[1]) / (count + _FOREIGN_PRIOR),
        min(edges[0], edges[1]) / max(edges[0], edges[1]),
        max(edges[0], edges[1]) / (count + 1) / spread,
    )


@kernel
def raw_change(stored: Colors, query: Colors, weights: Array) -> tuple[float, float]:
    """The mean difference in shade and in colour, with no allowance for tone."""
    shade, color, cells = float32(0), float32(0), float32(_TINY)
    for y in range(weights.shape[0]):
        for x in range(weights.shape[1]):
            blue, red = stored[1][y, x] - query[1][y, x], stored[2][y, x] - query[2][y, x]
            shade += weights[y, x] * abs(stored[0][y, x] - query[0][y, x])
            color += weights[y, x] * np.sqrt(blue * blue + red * red)
            cells += weights[y, x]
    return float(shade / cells), float(color / cells)


@kernel
def recoloring(stored: Colors, query: Colors, weights: Array) -> tuple[float, float]:
    """How far the hues differ, from 0 to 2, and how much of that no single turn of hue explains.

    Both are 0 if either picture is grey.
    """
    a, b, c, d = stored[1].reshape(-1), stored[2].reshape(-1), query[1].reshape(-1), query[2].reshape(-1)
    total = stored_power = query_power = along = across = float32(_TINIER)
    for i in range(len(a)):
        first, second = a[i] * a[i] + b[i] * b[i], c[i] * c[i] + d[i] * d[i]
        first_scale, second_scale = (
            float32(1) / (first + float32(_VIVID**2)),
            float32(1) / (second + float32(_VIVID**2)),
        )
        weight = weights[i] * np.sqrt(first_scale * second_scale)
        total += weights[i]
        stored_power += weights[i] * first * first_scale
        query_power += weights[i] * second * second_scale
        along += weight * (a[i] * c[i] + b[i] * d[i])
        across += weight * (a[i] * d[i] - b[i] * c[i])
    chroma = math.sqrt(float(min(stored_power, query_power) / total))
    colorful = min(1.0, max(0.0, (chroma - _GREY) / _GREY_TO_COLORFUL))
    power = math.sqrt(float(stored_power) * float(query_power))
    unexplained = max(0.0, 1 - math.hypot(float(along), float(across)) / power)
    return colorful * (1 - float(along) / power), colorful * unexplained
