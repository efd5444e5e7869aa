"""How far a picture's colours are from those wanted.

The share of the picture near each colour is measured at three radii. Those three shares, and their mean,
are each compared with the share wanted. The best picture thus has the very colour, and is not flooded with
its neighbouring shades.
"""

import numpy as np

from palettedb.indexes.view import Segments
from palettedb.kernels.compiling import Array
from palettedb.methods.colors.kernels.scoring import (
    summary_addresses,
    summary_misses,
)
from palettedb.methods.colors.summary import SUMMARY
from palettedb.methods.colors.wanted import Wanted

_GAP_COST = 0.0005  # for each unit of distance to the nearest shade; orders pictures that lack a colour

# A miss is the highest of zero and two lines: (multiple of the share wanted, multiple of the share found).
# Too much of a colour is forgiven more than too little. Where no share was given, the first
# of a colour counts most, so that some of every colour beats plenty of one.
_ABOUT = np.array([(1, -1), (-0.8, 0.8)], np.float32)
_AT_LEAST = np.array([(1, -4), (0.5, -0.5)], np.float32)


def miss_lines(wanted: Wanted) -> Array:
    """float32 (colour, line, offset or slope), in the share found."""
    lines = np.where(wanted.at_least[:, None, None], _AT_LEAST, _ABOUT)
    lines[..., 0] *= wanted.shares[:, None]
    return lines


def scores(
    segments: Segments, positions: Array, wanted: Wanted, lines: Array, ignore_background: bool
) -> Array:
    """1 for just the shares wanted, and about 0.1 for none of the colours."""
    gap_costs = (_GAP_COST * wanted.shares).astype(np.float32)
    addresses = summary_addresses(segments.table(SUMMARY), segments.starts, positions)
    misses = summary_misses(addresses, wanted.lab, lines, gap_costs, int(ignore_background))
    found: Array = np.exp(misses.astype(float) * (np.log(0.1) / wanted.shares.sum()))
    return found
