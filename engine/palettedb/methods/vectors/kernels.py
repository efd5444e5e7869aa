"""The kernels of vectors: their two stored forms, and their cosines."""

import math

import numpy as np

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel, strict_kernel
from palettedb.kernels.intrinsics import carray, pointer, prefetch
from palettedb.kernels.segments import segment_of
from palettedb.kernels.widths import BYTE_LANES

UNIT = 32_767  # the length of a stored vector, so that a product of two fits 32 bits
_CODE_SPREAD = 30.0  # the standard deviation of a code's numbers, which leaves room for four of it
_AHEAD = 4  # rows between a prefetch and its use


@strict_kernel
def scaled(vector: Array) -> Array:
    """int16 of length UNIT, from float64."""
    largest, squares, unit = 0.0, 0.0, np.empty(len(vector), np.int16)
    for value in vector:
        largest = max(largest, abs(value))
    for value in vector:
        squares += (value / largest) ** 2
    for i in range(len(vector)):
        unit[i] = np.rint(vector[i] / largest * (UNIT / math.sqrt(squares)))
    return unit


@borrowing_kernel
def _turn(values: Array, start: int, size: int, seed: int) -> None:
    """Rotates a power of two of the values: fixed random signs, and then Hadamard's transform."""
    scale, half = np.float32(1 / math.sqrt(size)), 1
    for i in range(size):
        mixed = (i + seed) * 0x9E3779B1 & 0xFFFFFFFF
        values[start + i] *= scale if (mixed ^ mixed >> 15) * 0x2C1B3C6D >> 20 & 1 else -scale
    while half < size:
        for block in range(start, start + size, 2 * half):
            for i in range(np.uint64(block), np.uint64(block + half)):
                a, b = values[i], values[i + np.uint64(half)]
                values[i], values[i + np.uint64(half)] = a + b, a - b
        half *= 2


@kernel
def codes_of(units: Array) -> Array:
    """int8 (row, padded length) of int16 (row, length), at the same distances but for a factor.

    A rotation evens out the numbers first, since some models put much of a vector's length in a few. Any
    part of a code is then a fair sample of it.
    """
    width = -(-units.shape[1] // BYTE_LANES) * BYTE_LANES
    codes, values, size = np.empty((len(units), width), np.int8), np.empty(width, np.float32), BYTE_LANES
    while 2 * size <= width:
        size *= 2
    scale = np.float32(_CODE_SPREAD * math.sqrt(width) / UNIT)
    for row in range(len(units)):
        for i in range(width):
            values[i] = units[row, i] * scale if i < units.shape[1] else 0
        for turn in range(3):  # one alone would leave a pattern in a vector of few numbers
            _turn(values, (width - size) * (turn % 2), size, turn * size)
        for i in range(width):
            codes[row, i] = min(max(np.rint(values[i]), -127), 127)
    return codes


@kernel
def cosines_at(table: Array, starts: Array, positions: Array, unit: Array) -> Array:
    """Of a vector with the rows at some positions in a column, which is empty where a segment has none."""
    length, own = len(unit), 0
    addresses, cosines = np.zeros(len(positions), np.int64), np.full(len(positions), -1.0)
    for i in range(length):
        own += np.int64(unit[i]) * unit[i]
    for n in range(len(positions)):
        segment = segment_of(starts, positions[n])
        row = positions[n] - starts[segment]
        if row < table[segment, 1]:
            addresses[n] = table[segment, 0] + row * 2 * length
    for n in range(-_AHEAD, len(positions)):
        if n + _AHEAD < len(positions):
            for offset in range(0, 2 * length, 64):
                prefetch(addresses[n + _AHEAD] + offset)
        if n >= 0 and addresses[n]:
            stored, product, its = carray(pointer(addresses[n]), length, np.int16), np.int32(0), np.int32(0)
            for i in range(length):
                product = np.int32(product + stored[i] * unit[i])
                its = np.int32(its + stored[i] * stored[i])
            if its > 0:
                cosines[n] = min(max(product / math.sqrt(np.float64(own) * its), -1.0), 1.0)
    return cosines
