"""The loops behind a picture's spectrum."""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, kernel

_LINES = 32  # rows, or columns, whose spectrum is taken


@kernel
def level_lines(plane: Array, are_columns: bool) -> Array:
    """Lines from all over a plane, with level ends, or the jump between those would pass for detail."""
    (count, length), flat = plane.shape, plane.reshape(-1)
    across, along = length, 1
    if are_columns:
        count, length, across, along = length, count, along, across
    lines = np.empty((_LINES, length), float32)
    for line in range(_LINES):
        first = (2 * line + 1) * count // (2 * _LINES) * across
        slope = (float32(flat[first + (length - 1) * along]) - float32(flat[first])) / float32(length)
        for i in range(length):
            lines[line, i] = float32(flat[uint64(first + i * along)]) - slope * float32(np.int32(i))
    return lines


@kernel
def add_energy(spectra: Array, edges: Array, energy: Array) -> None:
    """The mean power of some lines above each edge. A spectrum has real and imaginary parts by turns."""
    power = np.zeros(spectra.shape[1], float32)
    for line in range(len(spectra)):
        for i in range(uint64(len(power))):
            power[i] += spectra[line, i] * spectra[line, i]
    above, at = 0.0, len(power)
    for band in range(len(edges) - 1, -1, -1):
        while at > 2 * math.ceil(edges[band]):
            above, at = above + power[at - 1], at - 1
        energy[band] += above / len(spectra)
