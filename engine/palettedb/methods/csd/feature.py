"""For each palette colour: its share of the pixels, and three measures of where they lie."""

from typing import ClassVar

import numpy as np

from palettedb.compiled import Array, kernel
from palettedb.methods.base import Feature, Palettes
from palettedb.methods.rgb import COLORS, PALETTE, nearest, raster
from palettedb.picture import Picture

SIDE = 64
PIXELS = SIDE * SIDE
RINGS = 6
RING_WIDTH = 0.125
UNIT = 65535  # the stored length of the unit square's side


class CsdFeature(Feature):
    """By colour, with the picture scaled to the unit square. A measure with nothing to average is 0.

    - `count`: its pixels, of PIXELS.
    - `spread`: their mean distance from their centroid.
    - `scatter`: the mean distance from one of them to the next, along rows and along columns.
    - `profile`: the 255ths of them in each ring around the centroid. The last ring has no outer edge.
    """

    name = "csd"
    columns: ClassVar = {
        "csd.count": ("<u2", (COLORS,)),
        "csd.spread": ("<u2", (COLORS, 1)),
        "csd.scatter": ("<u2", (COLORS, 2)),
        "csd.profile": ("u1", (COLORS, RINGS)),
    }
    uses_palettes = True

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        colors = raster(picture.pixels, SIDE).reshape(3, -1).astype(np.float32)
        labels = nearest(colors, np.array(palettes[PALETTE], np.float32)).reshape(SIDE, SIDE)
        return dict(zip(self.columns, distributions(labels), strict=True))


CSD = CsdFeature()


@kernel
def distributions(labels: Array) -> tuple[Array, Array, Array, Array]:
    """The four columns, from the int32 palette index of each pixel of a square."""
    side = len(labels)
    # Along a line, the steps between successive pixels add up to the last place less the first.
    counts = np.zeros((2, COLORS, side), np.int32)
    firsts, lasts = np.zeros((2, COLORS, side), np.int32), np.zeros((2, COLORS, side), np.int32)
    for y in range(side):
        for x in range(side):
            color = np.uint32(labels[y, x])
            counts[0, color, y] += 1
            counts[1, color, x] += 1
            lasts[0, color, y], lasts[1, color, x] = x, y
            back_y, back_x = np.uint32(side - 1 - y), np.uint32(side - 1 - x)
            color = np.uint32(labels[back_y, back_x])
            firsts[0, color, back_y], firsts[1, color, back_x] = back_x, back_y

    count, scatter = np.zeros(COLORS, np.uint16), np.zeros((COLORS, 2), np.uint16)
    centroids = np.zeros((COLORS, 2))
    for c in range(COLORS):
        for axis in range(2):
            pixels, moment, length, steps = 0, 0, 0, 0
            for line in range(side):
                pixels += counts[axis, c, line]
                moment += counts[axis, c, line] * line
                length += lasts[axis, c, line] - firsts[axis, c, line]
                steps += max(counts[axis, c, line] - 1, 0)
            count[c], centroids[c, axis] = pixels, moment / max(pixels, 1)
            scatter[c, axis] = length / max(steps, 1) / side * UNIT + 0.5

    radii, rings = np.zeros(COLORS), np.zeros((COLORS, RINGS), np.int32)
    for y in range(side):
        for x in range(side):
            color = np.uint32(labels[y, x])
            down, across = y - centroids[color, 0], x - centroids[color, 1]
            radius = np.sqrt(down * down + across * across) / side
            radii[color] += radius
            rings[color, np.uint32(min(radius / RING_WIDTH, RINGS - 1))] += 1

    spread, profile = np.zeros((COLORS, 1), np.uint16), np.zeros((COLORS, RINGS), np.uint8)
    for c in range(COLORS):
        spread[c, 0] = radii[c] / max(count[c], 1) * UNIT + 0.5
        for ring in range(RINGS):
            profile[c, ring] = rings[c, ring] / max(count[c], 1) * 255 + 0.5
    return count, spread, scatter, profile
