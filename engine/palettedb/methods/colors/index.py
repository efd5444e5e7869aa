"""A segment's colours as columns, so that a query reads only those near the colours that it wants.

colors.near        uint8 (anchor, half the rows)  the share of the foreground near each anchor colour,
                                                  as LEVELS * its square root. The low four bits are
                                                  the first half of the rows, and the high four the rest
colors.background  uint8 (4, row)                 the plain background's Lab / 2 + LAB_ZERO, and share
"""

import colorsys

import numpy as np

from palettedb.compiled import Array, kernel
from palettedb.methods.cielab import lab_of, to_lab
from palettedb.methods.colors.summary import ENTRIES, WHOLE

NEAR = "colors.near"
BACKGROUND = "colors.background"
LEVELS = 15
LAB_ZERO = 64
REACH = 26.0  # the CIELAB distance at which a colour stops counting toward an anchor

_F = np.float32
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
    near, background = _columns(np.require(summaries, requirements=("C", "W")), lab_of(ANCHORS).T.copy())
    return {NEAR: near, BACKGROUND: background}


@kernel
def add_pull(totals: Array, anchors: Array, x: np.float32, y: np.float32, z: np.float32, size: float) -> None:
    """Add what `size` of one Lab colour counts toward each of the (Lab, anchor) anchors."""
    first, second, third = anchors[0], anchors[1], anchors[2]
    for i in range(len(totals)):
        dx, dy, dz = first[i] - x, second[i] - y, third[i] - z
        pull = max(_F(1) - (dx * dx + dy * dy + dz * dz) * _F(1 / REACH**2), _F(0))
        totals[i] += _F(size) * pull * pull


@kernel
def _columns(summaries: Array, anchors: Array) -> tuple[Array, Array]:
    half = (len(summaries) + 1) // 2
    near, background = np.zeros((anchors.shape[1], half), np.uint8), np.empty((4, len(summaries)), np.uint8)
    totals = np.empty(len(near), np.float32)
    for row in range(len(summaries)):
        lab, shares = to_lab(summaries[row, :3]), summaries[row, 3]
        for channel in range(3):
            background[channel, row] = round(lab[channel, 0] / 2) + LAB_ZERO
        background[3, row] = shares[0]
        for anchor in range(len(totals)):
            totals[anchor] = 0
        for entry in range(1, ENTRIES):
            if shares[entry]:
                size = shares[entry] / (WHOLE - shares[0])
                add_pull(totals, anchors, lab[0, entry], lab[1, entry], lab[2, entry], size)
        shift, place = 4 * (row // half), row % half
        for anchor in range(len(totals)):
            if totals[anchor]:
                near[anchor, place] |= np.int32(np.sqrt(totals[anchor]) * LEVELS + 0.5) << shift
    return near, background
