"""An inverted file of keypoints with Hamming embedding (Jégou, Douze and Schmid, 2008).

A code is first mirrored, if need be, so that its top bit is set. The next bits are its *word*, more of
them in a larger segment, and the 32 after those are its *signature*. A query probes the words that its
own codes are likeliest to have had (multi-probe, after Lv et al., 2007), and matches near signatures.
"""

from typing import NamedTuple

import numpy as np

from palettedb.indexes.postings_kernels import PROBE_BITS, WORD_BITS, invert_codes, near_entries, probes_of
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array

_ENTRIES_PER_WORD = 24
_ARRAYS = ("copies.word_starts", "copies.signatures", "copies.word_rows", "copies.word_spots")


class Reach(NamedTuple):
    """How far a search goes."""

    probes: int  # words looked up in each segment
    distance: int  # differing bits in a signature, the sure ones counting twice
    crowd: int  # matches of one probe in one segment, past which only the nearest are kept


def build(codes: Array, counts: Array, mirror_bits: np.uint64) -> dict[str, Array]:
    counts = counts.astype(np.int64)
    bits = min(WORD_BITS, max(4, (int(counts.sum()) // _ENTRIES_PER_WORD).bit_length()))
    arrays = invert_codes(np.require(codes, requirements=["C", "W"]), counts, mirror_bits, bits)
    return dict(zip(_ARRAYS, arrays, strict=True))


def matches(
    view: View, coefficients: Array, codes: Array, sure: Array, mirror_bits: np.uint64, reach: Reach
) -> Array:
    """int32 rows of (position, query's keypoint, stored keypoint, mirrored, distance), by segment."""
    probes, flips, costs = probes_of(coefficients, codes, mirror_bits)
    chosen = np.arange(len(costs))
    if reach.probes < len(costs):
        chosen = np.flatnonzero(costs < np.partition(costs, reach.probes)[reach.probes])
    tables, segments = tuple(map(view.segments.table, _ARRAYS)), view.segments
    asked = probes[chosen], flips[chosen], sure[chosen >> PROBE_BITS], chosen
    return near_entries(tables, segments.starts, view.allowed, asked, codes, reach.distance, reach.crowd)
