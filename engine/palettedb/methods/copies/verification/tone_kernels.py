"""The gains in brightness, contrast and colour from one picture to another."""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, kernel

_CELL = 8
_UNCLIPPED = 235.0  # a mean shade; white gets no brighter
# Resizing and coding move a busy cell's mean, so a cell counts half at this variance of shade, or of colour.
_BUSY, _BUSY_COLOR = 400.0, 30.0
_LEAST_WEIGHT = 0.4  # of a mean cell, so that a picture that is busy all over shows little


@kernel
def _cells(first: Array, second: Array) -> Array:
    """(channel, cell, 3): the mean of both, its variance, and the mean difference."""
    _, height, width = first.shape
    rows, columns = height // _CELL, width // _CELL
    cells, sums = np.empty((3, rows * columns, 3)), np.empty((3, width), float32)
    for channel in range(3):
        for row in range(rows):
            for x in range(uint64(width)):
                sums[0, x] = sums[1, x] = sums[2, x] = 0
            for y in range(row * _CELL, (row + 1) * _CELL):
                for x in range(uint64(width)):
                    a, b = first[channel, y, x], second[channel, y, x]
                    sums[0, x] += a + b
                    sums[1, x] += (a + b) * (a + b)
                    sums[2, x] += a - b
            for column in range(columns):
                total = squares = gap = 0.0
                for x in range(uint64(column * _CELL), uint64((column + 1) * _CELL)):
                    total, squares, gap = total + sums[0, x], squares + sums[1, x], gap + sums[2, x]
                mean, at = total / (2 * _CELL**2), row * columns + column
                cells[channel, at, 0] = mean
                cells[channel, at, 1] = max(squares / (4 * _CELL**2) - mean * mean, 0.0)
                cells[channel, at, 2] = gap / _CELL**2
    return cells


@kernel
def tone_changes(first: Array, second: Array) -> Array:
    """(3, 2) for brightness, contrast and colour: the gain less 1, and what that is in shades.

    The gains are fitted between two float32 (3, row, column) YCbCr pictures by weighted least squares.
    """
    cells = _cells(first, second)
    count, middle, weights = cells.shape[1], 0.0, 1e-9
    for at in range(count):
        weight = 1 / (1 + cells[0, at, 1] / _BUSY)
        middle, weights = middle + weight * cells[0, at, 0], weights + weight
    sums = np.zeros((3, 3))  # of the weights, of their products with the gaps, and of their squares
    for at in range(count):
        shade, busy = cells[0, at, 0], cells[0, at, 1]
        colorful = cells[1, at, 1] + cells[2, at, 1] + busy / 8
        for term in range(4):
            kind, channel = min(term, 2), max(term - 1, 0)
            weight = 1 / (1 + (busy / _BUSY if kind < 2 else colorful / _BUSY_COLOR))
            weight *= 0.0 if kind == 0 and shade > _UNCLIPPED else 1.0
            value = cells[channel, at, 0] - (middle / weights if kind == 1 else 0.0)
            sums[kind, 0] += weight if term < 3 else 0.0
            sums[kind, 1] += weight * value * cells[channel, at, 2]
            sums[kind, 2] += weight * value * value
    changes = np.empty((3, 2))
    for kind in range(3):
        area = max(sums[kind, 0], _LEAST_WEIGHT * count / (1 + (kind != 1)), 1e-9)
        changes[kind, 0] = sums[kind, 1] / (sums[kind, 2] + 1e-9)
        changes[kind, 1] = changes[kind, 0] * math.sqrt(sums[kind, 2] / area)
    return changes
