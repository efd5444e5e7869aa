"""How far a picture's colours are from those wanted.

The share of the picture near each colour is measured at three radii. Those three shares, and their mean,
are each compared with the share wanted. The best picture thus has the very colour, and is not flooded with
its neighbouring shades. The colour that misses worst counts most, so that some of each beats plenty of one.
"""

import numpy as np

from palettedb.indexes.view import Segments
from palettedb.kernels.compiling import Array
from palettedb.methods.colors import families
from palettedb.methods.colors.kernels.families import SIDE
from palettedb.methods.colors.kernels.misses import summary_addresses, summary_misses
from palettedb.methods.colors.summary import SUMMARY
from palettedb.methods.colors.wanted import Wanted

NONE_OF_THEM = 0.1
_EXCESS_COST = 0.8  # too much of a colour is forgiven more than too little


def miss_terms(wanted: Wanted) -> Array:
    """float32 by colour: its share, the total wanted over that, and the cost of an excess."""
    terms = wanted.shares, wanted.shares.sum() / wanted.shares, np.where(wanted.at_least, 0, _EXCESS_COST)
    return np.stack(terms, axis=1, dtype=np.float32)


def family_tables(wanted: Wanted) -> Array:
    return np.array([families.table(word) for word in wanted.words], np.uint8).reshape(-1, SIDE**3)


def scores(segments: Segments, positions: Array, wanted: Wanted, ignore_background: bool) -> Array:
    """1 for just the shares wanted, and about NONE_OF_THEM for none of the colours."""
    addresses = summary_addresses(segments.table(SUMMARY), segments.starts, positions)
    misses = summary_misses(
        addresses, wanted.lab, family_tables(wanted), miss_terms(wanted), int(ignore_background)
    )
    found: Array = np.exp(misses.astype(float) * (np.log(NONE_OF_THEM) / wanted.shares.sum()))
    return found
