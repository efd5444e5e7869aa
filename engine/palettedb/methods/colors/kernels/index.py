"""Turns summaries into index columns."""

import numpy as np

from palettedb.kernels.cielab import to_lab
from palettedb.kernels.compiling import Array, kernel
from palettedb.methods.colors.kernels.summary import ENTRIES, WHOLE

LEVELS = 15
LAB_ZERO = 64
REACH = 26.0  # the CIELAB distance at which a colour stops counting toward an anchor

_F = np.float32


@kernel
def add_pull(totals: Array, anchors: Array, x: np.float32, y: np.float32, z: np.float32, size: float) -> None:
    """Add what `size` of one Lab colour counts toward each of the (Lab, anchor) anchors."""
    first, second, third = anchors[0], anchors[1], anchors[2]
    for i in range(len(totals)):
        dx, dy, dz = first[i] - x, second[i] - y, third[i] - z
        pull = max(_F(1) - (dx * dx + dy * dy + dz * dz) * _F(1 / REACH**2), _F(0))
        totals[i] += _F(size) * pull * pull


@kernel
def index_columns(summaries: Array, anchors: Array) -> tuple[Array, Array]:
    """A segment's `colors.near` and `colors.background`, from uint8 (row, 4, ENTRIES) summaries."""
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
