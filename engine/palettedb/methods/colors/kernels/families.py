"""Measures the share of a summary that belongs to a family of colours."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer
from palettedb.methods.colors.kernels.summary import ENTRIES

SIDE = 64  # cells along each channel of a family's table
FULL = 255

# Like a shade at its three radii, a family is taken strictly, fairly and loosely. The three counts for each
# degree of belonging share one integer, so that one multiplication serves them all.
_RAMPS = [
    np.interp(np.arange(FULL + 1) / FULL, ramp, (0, FULL)) for ramp in ((0.6, 1), (0.3, 0.7), (0.1, 0.4))
]
_COUNTS = np.array([1, 1 << 16, 1 << 32]) @ np.rint(_RAMPS).astype(np.int64)


@kernel
def shares_within(addresses: Array, table: Array, first_entry: int, found: Array) -> None:
    """Fill `found[:3, i]` with the strict, fair and loose shares of the summary at each address."""
    # The cells are found in a loop of their own, which fills the lanes as the look-ups cannot.
    cells = np.empty((len(addresses), ENTRIES), np.uint32)
    for i in range(len(addresses)):
        row = carray(pointer(addresses[i]), 4 * ENTRIES, np.uint8)
        for j in range(ENTRIES):
            red, green, blue = row[j] >> 2, row[ENTRIES + j] >> 2, row[2 * ENTRIES + j] >> 2
            cells[i, j] = ((red * SIDE + green) * SIDE + blue) << 8 | row[3 * ENTRIES + j]
        if first_entry:
            cells[i, 0] = 0
    for i in range(len(addresses)):
        total = 0
        for j in range(ENTRIES):
            total += _COUNTS[table[np.uint64(cells[i, j] >> 8)]] * (cells[i, j] & 255)
        for place in range(3):
            found[place, i] = np.float32(total >> 16 * place & 0xFFFF) / np.float32(FULL)
