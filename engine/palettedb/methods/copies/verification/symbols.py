"""Telling another symbol on the same sign, or another figure on the same form, from an edit."""

import math
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.methods.copies.verification.differences import BINS, Colors, Shading, color_bins

_NOISE = 0.1  # of the range of shades
_REACH = 0.26  # of a spot, in picture sides
_LEAST_SPAN = 30.0  # shades, so that a flat picture's noise is not a spot
_LEAST_ENERGY = 0.01  # below this, nothing differs
_TINY = 1e-9  # keeps a divisor from 0


class Spot(NamedTuple):
    """The place around which the shades differ most."""

    strength: float  # 1 for one cell that differs by the whole range of shades
    share: float  # of all the difference in the picture
    off_centre: float  # 0.5 at an edge
    foreign: float  # the share of it in colours that the other picture lacks


@kernel
def find_spot(stored: Colors, query: Colors, shades: Shading, mask: Array) -> Spot:
    """Where two aligned pictures' shades differ most, within the mask."""
    (rows, columns), covered = mask.shape, mask.reshape(-1)
    low, high = np.float32(255), np.float32(0)
    for shade in shades.stored:
        low, high = min(low, shade), max(high, shade)
    span = max(float(high - low), _LEAST_SPAN)
    places, energies = np.empty(len(covered), np.int64), np.empty(len(covered))
    count, total, x, y = 0, _TINY, 0.0, 0.0
    for i in range(len(covered)):
        excess = covered[i] * abs(shades.query[i] - shades.stored[i]) / span - _NOISE
        if excess > 0:
            places[count], energies[count], count = i, excess**2, count + 1
            total, x, y = (
                total + excess**2,
                x + excess**2 * (i % columns + 0.5),
                y + excess**2 * (i // columns + 0.5),
            )
    if total < _LEAST_ENERGY:
        return Spot(0.0, 0.0, 0.0, 0.0)
    x, y, reach = x / total, y / total, _REACH * math.sqrt(rows * columns)
    stored_bins, query_bins, present = color_bins(stored), color_bins(query), np.zeros((2, BINS), np.bool_)
    for i in range(len(covered)):
        present[0, stored_bins[i]] = present[1, query_bins[i]] = True
    near, foreign = _TINY, 0.0
    for n in range(count):
        i = places[n]
        if math.hypot(i % columns + 0.5 - x, i // columns + 0.5 - y) < reach:
            near += energies[n]
            foreign += energies[n] * (not (present[1, stored_bins[i]] and present[0, query_bins[i]]))
    return Spot(
        math.sqrt(near), near / total, max(abs(x / columns - 0.5), abs(y / rows - 0.5)), foreign / near
    )
