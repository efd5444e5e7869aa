"""A picture's main colours: the entries of its summary, with near shades merged."""

from collections.abc import Mapping

import numpy as np

from palettedb.compiled import Array, strict_kernel
from palettedb.methods.cielab import to_lab
from palettedb.methods.colors.summary import ENTRIES, SUMMARY, WHOLE
from palettedb_core.records import ColorShare

_GAP = 16.0  # entries nearer than this are reported as one colour
_LEAST_SHARE = 0.01
_MOST_COLORS = 8


def main_colors(row: Mapping[str, Array]) -> tuple[ColorShare, ...]:
    """A described picture's main colours, largest share first."""
    merged = sorted(_merged(row[SUMMARY]).tolist(), key=lambda entry: -entry[3])
    return tuple(
        ColorShare(f"#{bytes(rgb).hex()}", round(size / WHOLE, 3))
        for *rgb, size in merged[:_MOST_COLORS]
        if size >= _LEAST_SHARE * WHOLE
    )


@strict_kernel
def _merged(summary: Array) -> Array:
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
