"""For each palette colour: how many 4 x 4 blocks have it, and the sum of their texture estimates."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from palettedb.compiled import Array, kernel
from palettedb.methods.base import Feature, Palettes
from palettedb.methods.rgb import COLORS, PALETTE, fit_palette, nearest, raster
from palettedb.picture import Picture

SIDE = 128
BLOCKS = (SIDE - 3) ** 2
ENVELOPE_STEPS = 8  # per unit of theta


class GmrfFeature(Feature):
    """`theta` is (colour, RGB, direction); the directions are across, down, rising and falling.

    `outline` is all that the lower bound reads. Its rows are the block counts A, and then the least and
    the greatest theta of each channel, summed over the channels and rounded outwards.
    """

    name = "gmrf"
    columns: ClassVar = {"gmrf.outline": ("<u2", (3, COLORS)), "gmrf.theta": ("<f4", (COLORS, 3, 4))}
    uses_palettes = True

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        counts, theta = texture(raster(picture.pixels, SIDE), palettes[PALETTE])
        return {"gmrf.outline": outline(counts, theta), "gmrf.theta": theta}

    def fit(self, pictures: Sequence[Picture], seed: int) -> dict[str, Array]:
        return {PALETTE: fit_palette(pictures, seed)}


GMRF = GmrfFeature()


def texture(planes: Array, palette: Array) -> tuple[Array, Array]:
    """The counts A and the sums of theta, from uint8 (RGB, side, side)."""
    labels = nearest(_block_means(planes), np.array(palette, np.float32))
    return _sum_by_color(planes, labels.reshape(planes.shape[1] - 3, -1))


@kernel
def _block_means(planes: Array) -> Array:
    side = planes.shape[1]
    across = side - 3
    means = np.empty((3, across * across), np.float32)
    columns = np.empty(side, np.uint16)
    for channel in range(3):
        plane = planes[channel]
        for y in range(across):
            for x in range(side):
                columns[x] = plane[y, x] + plane[y + 1, x] + plane[y + 2, x] + plane[y + 3, x]
            out = means[channel, y * across : (y + 1) * across]
            for x in range(across):
                total = np.int32(columns[x] + columns[x + 1] + columns[x + 2] + columns[x + 3])
                out[x] = np.float32(total) * np.float32(1 / 16)
    return means


@kernel
def _estimate(plane: Array, y: int, out: Array) -> None:
    """Equation 3.2 for the 3 x 3 sub-blocks whose top row is y: x (a + b) / (2 sum of neighbours squared)."""
    above, middle, below = plane[y], plane[y + 1], plane[y + 2]
    across, down, rising, falling = out[0], out[1], out[2], out[3]
    for x in range(len(middle) - 2):
        nw, n, ne = np.float32(above[x]), np.float32(above[x + 1]), np.float32(above[x + 2])
        w, centre, e = np.float32(middle[x]), np.float32(middle[x + 1]), np.float32(middle[x + 2])
        sw, s, se = np.float32(below[x]), np.float32(below[x + 1]), np.float32(below[x + 2])
        energy = nw * nw + n * n + ne * ne + w * w + e * e + sw * sw + s * s + se * se
        # With no energy the numerators are 0 as well, so any denominator gives the 0 that is wanted.
        scale = centre / max(energy + energy, np.float32(1))
        across[x], down[x] = scale * (w + e), scale * (n + s)
        rising[x], falling[x] = scale * (ne + sw), scale * (nw + se)


@kernel
def _sum_by_color(planes: Array, labels: Array) -> tuple[Array, Array]:
    """Equation 3.1, summed by colour. Each column of blocks is added up in vectors while its colour lasts."""
    blocks = len(labels)
    counts, totals = np.zeros(COLORS, np.int64), np.zeros((COLORS, 12))
    estimates = np.empty((2, 12, blocks + 1), np.float32)
    running, since = np.zeros((12, blocks), np.float32), np.zeros(blocks, np.int64)
    ending = np.empty(blocks + 1, np.uint32)
    for line in range(blocks + 1):
        for channel in range(3):
            _estimate(planes[channel], line, estimates[line % 2, 4 * channel : 4 * channel + 4])
        if line == 0:
            continue
        for i in range(12):
            first, second, sums = estimates[0, i], estimates[1, i], running[i]
            for x in range(blocks):
                sums[x] += (first[x] + second[x]) + (first[x + 1] + second[x + 1])
        here, following, ended = labels[line - 1], labels[min(line, blocks - 1)], 0
        for x in range(blocks):
            ending[ended] = x
            ended += (here[x] != following[x]) | (line == blocks)
        for j in range(ended):
            column = ending[j]
            color = np.uint32(here[column])
            counts[color] += line - since[column]
            since[column] = line
            for i in range(12):
                totals[color, i] += running[i, column]
                running[i, column] = 0
    theta = np.empty((COLORS, 3, 4), np.float32)
    for row in range(COLORS):
        for i in range(12):
            theta[row, i // 4, i % 4] = totals[row, i] / 4
    return counts, theta


@kernel
def outline(counts: Array, theta: Array) -> Array:
    out = np.empty((3, COLORS), np.uint16)
    for color in range(COLORS):
        least, greatest = 0.0, 0.0
        for channel in range(3):
            a, b, c, d = theta[color, channel]
            least += min(a, b, c, d)
            greatest += max(a, b, c, d)
        out[0, color] = counts[color]
        # Clipping both ends alike can only narrow the gap between two envelopes.
        out[1, color] = min(np.floor(least * ENVELOPE_STEPS), 65535)
        out[2, color] = min(np.ceil(greatest * ENVELOPE_STEPS), 65535)
    return out
