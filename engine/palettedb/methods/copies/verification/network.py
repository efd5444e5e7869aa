"""The arithmetic of the verdict: one hidden layer, whose terms come in groups that are scaled apart."""

import math

import numpy as np

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel

GROUPS = 4


@kernel
def weighted_sums(rows: Array, values: Array, caps: Array, groups: Array, weights: Array) -> Array:
    """(group, unit): what some terms add. `rows` are their places in the last three, which are by term."""
    sums = np.zeros((GROUPS, weights.shape[1]))
    for i in range(len(rows)):
        row = rows[i]
        value, group = min(values[i], caps[row]), groups[row]
        for unit in range(weights.shape[1] if value else 0):
            sums[group, unit] += value * weights[row, unit]
    return sums


@borrowing_kernel
def network_output(sums: Array, output: Array, first: float, second: float, third: float) -> float:
    """With the later three groups scaled. The units are rectified by squareplus (Barron, 2021)."""
    total = 0.0
    for unit in range(len(output)):
        level = sums[0, unit] + first * sums[1, unit] + second * sums[2, unit] + third * sums[3, unit]
        total += output[unit] * (level + math.sqrt(level * level + 1)) / 2
    return total
