"""Merges the near shades of a summary."""

import numpy as np

from palettedb.kernels.cielab import to_lab
from palettedb.kernels.compiling import Array, strict_kernel
from palettedb.methods.colors.kernels.summary import ENTRIES

_GAP = 16.0  # entries nearer than this are reported as one colour


@strict_kernel
def merged_entries(summary: Array) -> Array:
    """uint8 (ENTRIES, RGB and share). Each colour gathers round the entry with the most left close by."""
    lab, left = to_lab(summary[:3]), summary[3].copy()
    pulls = np.empty((ENTRIES, ENTRIES))
    for i in range(ENTRIES):
        for j in range(ENTRIES):
            dx, dy, dz = lab[0, i] - lab[0, j], lab[1, i] - lab[1, j], lab[2, i] - lab[2, j]
            pulls[i, j] = max(1 - np.sqrt(dx * dx + dy * dy + dz * dz) / _GAP, 0)
    merged = np.zeros((ENTRIES, 4), np.uint8)
    for count in range(ENTRIES):
        centre = _most_pulled(pulls, left)
        if centre < 0:
            break
        sums, total = np.zeros(3), 0.0
        for entry in range(ENTRIES):
            if pulls[centre, entry] > 0:
                # Squared weights keep a flat colour from being tinted by its blurred edges.
                weight = float(left[entry]) ** 2
                for channel in range(3):
                    sums[channel] += weight * summary[channel, entry]
                total += weight
                merged[count, 3] += left[entry]
                left[entry] = 0
        for channel in range(3):
            merged[count, channel] = round(sums[channel] / total)
    return merged


@strict_kernel
def _most_pulled(pulls: Array, left: Array) -> int:
    """-1 when nothing is left."""
    centre, most = -1, 0.0
    for i in range(ENTRIES):
        pull = 0.0
        for j in range(ENTRIES):
            pull += pulls[i, j] * left[j]
        if left[i] and pull > most:
            centre, most = i, pull
    return centre
