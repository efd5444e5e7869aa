"""The layout code: the lowest 8 x 8 DCT coefficients of a crop's luminance, as bytes of a fixed length.

It is kin to MPEG-7's colour layout descriptor (Kasutani and Yamada, 2001).
"""

import math

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import compose
from palettedb.kernels.planes import Mips, halve, project, sample_mips

FREQUENCIES = 8
LENGTH = 250  # of every code but a flat picture's, which is 0
_SIDE = 16
_AXIS_WEIGHT = 0.7  # of the level and upright waves, which most pictures share
_POWER = 0.7  # under 1, so that no single coefficient rules
_FLAT_ENERGY = 50  # up to this, the spectrum is noise
_COSINES = np.cos(np.outer(np.arange(FREQUENCIES), np.arange(_SIDE) + 0.5) * np.pi / _SIDE).astype(float32)


@kernel
def shrunk(mips: Mips, crop: Array, rows: int, columns: int) -> Array:
    """float32 (rows, columns): the mean luminance in each cell of a grid over a 3 x 3 crop."""
    cells = np.zeros((3, 3))
    cells[0, 0], cells[1, 1], cells[2, 2] = 0.5 / columns, 0.5 / rows, 1
    grid = compose(crop, cells)
    xs, ys = project(grid, 2 * rows, 2 * columns)
    spacing = math.sqrt(abs(grid[0, 0] * grid[1, 1] - grid[0, 1] * grid[1, 0]))
    return halve(sample_mips(mips, xs, ys, spacing, 2 * rows, 2 * columns))


@kernel
def layout_code(mips: Mips, crop: Array) -> Array:
    """The int8 (64) layout code of a 3 x 3 crop of a plane. It is zeros for a flat one."""
    plane = shrunk(mips, crop, _SIDE, _SIDE)
    lines, spectrum = np.zeros((FREQUENCIES, _SIDE), float32), np.zeros(FREQUENCIES**2, float32)
    for down in range(FREQUENCIES):
        for y in range(_SIDE):
            for x in range(_SIDE):
                lines[down, x] += _COSINES[down, y] * plane[y, x]
    energy = 0.0
    for i in range(1, FREQUENCIES**2):
        down, across = divmod(i, FREQUENCIES)
        value = 0.0
        for x in range(_SIDE):
            value += _COSINES[across, x] * lines[down, x]
        # Evening out the frequencies keeps "light above, dark below" from deciding everything.
        value *= math.sqrt(math.hypot(down, across)) * (1.0 if down and across else _AXIS_WEIGHT)
        spectrum[i] = math.copysign(abs(value) ** _POWER, value)
        energy += spectrum[i] ** 2
    code = np.zeros(FREQUENCIES**2, np.int8)
    if energy > _FLAT_ENERGY:
        for i in range(len(code)):
            code[i] = round(min(127.0, max(-127.0, spectrum[i] * LENGTH / math.sqrt(energy))))
    return code
