"""A segment's colours as columns, so that a query reads only those near the colours that it wants.

colors.near        uint8 (anchor, half the rows)  the share of the foreground near each anchor colour,
                                                  as LEVELS * its square root. The low four bits are
                                                  the first half of the rows, and the high four the rest
colors.background  uint8 (4, row)                 the plain background's Lab / 2 + LAB_ZERO, and share
"""

import colorsys

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.colors.kernels.index import index_columns
from palettedb.methods.palette import lab_of

NEAR = "colors.near"
BACKGROUND = "colors.background"
# (highest less lowest channel, hues, lightnesses): closest together near grey, where most pixels are.
_RINGS = ((0, 1, 12), (28, 6, 8), (62, 9, 6), (110, 12, 3), (170, 12, 2), (235, 18, 1))


def _anchors() -> Array:
    colors = []
    for chroma, hues, levels in _RINGS:
        margin = 0.3 if chroma else 0
        for level in range(levels):
            lowest = (255 - chroma) * (level + margin) / (levels - 1 + 2 * margin)
            for hue in range(hues):
                pure = colorsys.hsv_to_rgb((hue + level % 2 / 2) / hues, 1, 1)
                colors.append([round(lowest + chroma * channel) for channel in pure])
    return np.array(colors)


ANCHORS = _anchors()  # RGB


def build(summaries: Array) -> dict[str, Array]:
    near, background = index_columns(np.require(summaries, requirements=("C", "W")), lab_of(ANCHORS).T.copy())
    return {NEAR: near, BACKGROUND: background}
