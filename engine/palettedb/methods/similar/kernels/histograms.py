"""Counts the three histograms behind `similar`. None of them changes when the picture is mirrored.

color    each palette colour at four levels of roughness, weighted to the centre
texture  local patterns at two scales, and how strong and how one-directional the edges are
layout   each palette colour in the top, middle and bottom
"""

import numpy as np

from palettedb.kernels.compiling import Array, kernel

SIDE = 96
HALF = SIDE // 2
ROUGHNESS_LEVELS = 4
BANDS = 3

_F = np.float32
_LIGHTNESS = _F(0.3)  # lightness changes with the lighting, so it counts for less than hue
_CHROMA_KNEE = _F(20)  # vivid colours are drawn together, since their strength varies the most
_SOFTNESS = _F(40)  # a pixel is shared among colours up to this squared distance past its nearest
_STRENGTHS, _COHERENCES = 6, 5
_CHUNK = 256  # pixels whose weights stay in the cache together


def _pattern_classes() -> Array:
    """The class of each 8-bit ring of neighbours: a single arc or its mirror image, or else its size."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    is_arc = (bits != np.roll(bits, 1, axis=1)).sum(axis=1) <= 2
    mirrored = bits[:, (2 - np.arange(8)) % 8] @ (1 << np.arange(8))
    names = np.where(is_arc, np.minimum(np.arange(256), mirrored), 256 + bits.sum(axis=1))
    return np.unique(names, return_inverse=True)[1]


_CLASSES = _pattern_classes()
_CLASS_COUNT = int(_CLASSES.max()) + 1


@kernel
def shares(counts: Array) -> Array:
    """Scale float32 counts in place, so that they add up to 1."""
    total = _F(0)
    for i in range(len(counts)):
        total += counts[i]
    for i in range(len(counts)):
        counts[i] /= total
    return counts


@kernel
def split(planes: Array) -> tuple[Array, Array]:
    """Luma at full size, and uint8 (RGB, pixel) at half."""
    luma, rgb = np.empty((SIDE, SIDE), np.float32), np.empty((3, HALF, HALF), np.uint8)
    for y in range(SIDE):
        red, green, blue, out = planes[0, y], planes[1, y], planes[2, y], luma[y]
        for x in range(len(out)):
            out[x] = _F(0.299) * _F(red[x]) + _F(0.587) * _F(green[x]) + _F(0.114) * _F(blue[x])
    for channel in range(3):
        for y in range(HALF):
            upper, lower, out = planes[channel, 2 * y], planes[channel, 2 * y + 1], rgb[channel, y]
            for x in range(HALF):
                out[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2
    return luma, rgb.reshape(3, HALF * HALF)


@kernel
def halved(plane: Array) -> Array:
    """The means of the 2 x 2 blocks of a float32 (SIDE, SIDE) plane."""
    half = np.empty((HALF, HALF), np.float32)
    for y in range(HALF):
        upper, lower, out = plane[2 * y], plane[2 * y + 1], half[y]
        for x in range(HALF):
            out[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) * _F(0.25)
    return half


@kernel
def perceived(lab: Array) -> Array:
    """Weigh float32 (Lab, n) in place: lightness counts less, and vivid colours are drawn together."""
    lightness, a, b = lab[0], lab[1], lab[2]
    for i in range(len(a)):
        shrink = _F(1) / np.sqrt(_F(1) + np.sqrt(a[i] * a[i] + b[i] * b[i]) / _CHROMA_KNEE)
        lightness[i] *= _LIGHTNESS
        a[i] *= shrink
        b[i] *= shrink
    return lab


@kernel
def structure(luma: Array) -> Array:
    """(3, HALF, HALF): the means of dx², dy² and dx·dy over each 2 x 2 block."""
    tensor = np.zeros((3, HALF, HALF), np.float32)
    dx, dy = np.empty(SIDE, np.float32), np.empty(SIDE, np.float32)
    for y in range(SIDE):
        above, row, below = luma[max(y - 1, 0)], luma[y], luma[min(y + 1, SIDE - 1)]
        for x in range(SIDE):
            dy[x] = below[x] - above[x]
        for x in range(SIDE - 2):
            dx[x + 1] = row[x + 2] - row[x]
        dx[0], dx[SIDE - 1] = row[1] - row[0], row[SIDE - 1] - row[SIDE - 2]
        xx, yy, xy = tensor[0, y // 2], tensor[1, y // 2], tensor[2, y // 2]
        for x in range(HALF):
            left, right = 2 * x, 2 * x + 1
            xx[x] += (dx[left] * dx[left] + dx[right] * dx[right]) * _F(0.25)
            yy[x] += (dy[left] * dy[left] + dy[right] * dy[right]) * _F(0.25)
            xy[x] += (dx[left] * dy[left] + dx[right] * dy[right]) * _F(0.25)
    return tensor


@kernel
def _smoothed(plane: Array) -> Array:
    smooth, line = np.empty((HALF, HALF), np.float32), np.empty(HALF + 2, np.float32)
    for y in range(HALF):
        above, row, below, out = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, HALF - 1)], smooth[y]
        for x in range(HALF):
            line[x + 1] = above[x] + row[x] + row[x] + below[x]
        line[0], line[HALF + 1] = line[1], line[HALF]
        for x in range(HALF):
            out[x] = (line[x] + line[x + 1] + line[x + 1] + line[x + 2]) * _F(1 / 16)
    return smooth.reshape(HALF * HALF)


@kernel
def edges(tensor: Array) -> tuple[Array, Array, Array]:
    """Per pixel: 1 + gradient / 3 on the spot and around it, and from 0 to 1 how aligned the edges are."""
    count = HALF * HALF
    spot = tensor.reshape(3, count)
    xx, yy, xy = _smoothed(tensor[0]), _smoothed(tensor[1]), _smoothed(tensor[2])
    roughness, strength, coherence = np.empty(count, _F), np.empty(count, _F), np.empty(count, _F)
    for i in range(count):
        energy, uneven = xx[i] + yy[i], xx[i] - yy[i]
        roughness[i] = _F(1) + np.sqrt(spot[0, i] + spot[1, i]) * _F(1 / 3)
        strength[i] = _F(1) + np.sqrt(energy) * _F(1 / 3)
        coherence[i] = (uneven * uneven + _F(4) * xy[i] * xy[i]) / ((energy + _F(8)) * (energy + _F(8)))
    return roughness, strength, coherence


@kernel
def edge_histogram(strength: Array, coherence: Array, weights: Array) -> Array:
    """The weighted shares of the pixels by their edges' strength and coherence, flat."""
    counts = np.zeros(_STRENGTHS * _COHERENCES, np.float32)
    for i in range(len(weights)):
        row = min(strength[i], _F(_STRENGTHS - 1.001))
        column = min(coherence[i], _F(0.999)) * _F(_COHERENCES - 1)
        top, left = np.uint32(row), np.uint32(column)
        lower, right = (row - _F(top)) * weights[i], column - _F(left)
        upper, at = weights[i] - lower, top * _COHERENCES + left
        counts[np.uint64(at)] += upper * (_F(1) - right)
        counts[np.uint64(at + 1)] += upper * right
        counts[np.uint64(at + _COHERENCES)] += lower * (_F(1) - right)
        counts[np.uint64(at + _COHERENCES + 1)] += lower * right
    return shares(counts)


@kernel
def patterns(plane: Array, weights: Array, margin: float) -> Array:
    """Local ternary patterns: which of a pixel's eight neighbours are clearly lighter, and which darker."""
    side, values, step = len(plane), plane.reshape(plane.size), _F(margin)
    first, count = side + 1, plane.size - 2 * side - 2
    centres = values[first:]
    codes = np.zeros(count, np.int32)
    for bit, offset in enumerate((-side - 1, -side, -side + 1, 1, side + 1, side, side - 1, -1)):
        neighbours, lighter, darker = values[first + offset :], np.int32(1 << bit), np.int32(256 << bit)
        for i in range(count):
            gap = neighbours[i] - centres[i]
            codes[i] |= (lighter if gap > step else np.int32(0)) | (darker if gap < -step else np.int32(0))
    # Alternate pixels count into two tables, as flat areas would make each addition wait for the last.
    tables = np.zeros((2, 2, 256), np.float32)
    for y in range(side - 2):
        row, row_weights = codes[y * side :], weights[first + y * side :]
        for x in range(side - 2):
            tables[x & 1, 0, row[x] & 255] += row_weights[x]
            tables[x & 1, 1, row[x] >> 8 & 255] += row_weights[x]
    counts = np.zeros(2 * _CLASS_COUNT, np.float32)
    for sign in range(2):
        for code in range(256):
            counts[sign * _CLASS_COUNT + _CLASSES[code]] += tables[0, sign, code] + tables[1, sign, code]
    return shares(counts)


@kernel
def pixel_weights(roughness: Array, weights: Array, bands: Array) -> Array:
    """(bin, pixel): what each pixel adds to each level of roughness, then to each band."""
    out = np.empty((ROUGHNESS_LEVELS + BANDS, len(weights)), np.float32)
    for level in range(ROUGHNESS_LEVELS):
        row = out[level]
        for i in range(len(weights)):
            place = min(roughness[i] * _F(0.7), _F(ROUGHNESS_LEVELS - 1))
            row[i] = max(_F(1) - abs(place - _F(level)), _F(0)) * weights[i]
    for band in range(BANDS):
        row, source = out[ROUGHNESS_LEVELS + band], bands[band]
        for i in range(len(weights)):
            row[i] = source[i]
    return out


@kernel
def count_by_color(colors: Array, palette: Array, weights: Array) -> Array:
    """(bin, colour): the pixels' weights, each shared softly among the palette colours near it."""
    counts = np.zeros((len(weights), len(palette)), np.float32)
    gaps, present = np.empty((len(palette), _CHUNK), np.float32), np.empty(len(palette), np.bool_)
    least, totals = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    for start in range(0, colors.shape[1], _CHUNK):
        first, second, third = colors[0, start:], colors[1, start:], colors[2, start:]
        for i in range(_CHUNK):
            least[i], totals[i] = np.inf, 0
        for color in range(len(palette)):
            row, x, y, z = gaps[color], palette[color, 0], palette[color, 1], palette[color, 2]
            for i in range(_CHUNK):
                dx, dy, dz = first[i] - x, second[i] - y, third[i] - z
                gap, before = dx * dx + dy * dy + dz * dz, least[i]
                row[i], least[i] = gap, gap if gap < before else before
        for color in range(len(palette)):
            row, total = gaps[color], _F(0)
            for i in range(_CHUNK):
                pull = max(least[i] + _SOFTNESS - row[i], _F(0))
                row[i] = pull * pull
                totals[i] += pull * pull
                total += pull
            present[color] = total > 0
        for i in range(_CHUNK):
            totals[i] = _F(1) / totals[i]
        for color in range(len(palette)):
            if present[color]:
                row = gaps[color]
                for i in range(_CHUNK):
                    row[i] *= totals[i]
                for bin in range(len(weights)):
                    added, total = weights[bin, start:], _F(0)
                    for i in range(_CHUNK):
                        total += row[i] * added[i]
                    counts[bin, color] += total
    return counts
