"""An inverted index from keypoint codes to rows, to find pictures that share only a part.

A code is first mirrored, if need be, so that its top bit is set. The next bits are its *word*, more of
them in a larger segment, and the 32 after those are its *signature*. A query probes the words that its
own codes are likeliest to have had, and near signatures vote for their rows.
"""

import numpy as np

from palettedb.indexes.postings_kernels import (
    DOUBTFUL_BITS,
    ENTRIES_PER_WORD,
    WORD_BITS,
    count_votes,
    invert_codes,
    near_entries,
    probes_of,
)
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.gathering import SEGMENT_ROWS


def build(codes: Array, counts: Array, mirror_bits: np.uint64) -> dict[str, Array]:
    counts = counts.astype(np.int64)
    bits = min(WORD_BITS, max(4, (int(counts.sum()) // ENTRIES_PER_WORD).bit_length()))
    starts, signatures, rows = invert_codes(
        np.require(codes, requirements=["C", "W"]), counts, mirror_bits, bits
    )
    return {"copies.word_starts": starts, "copies.signatures": signatures, "copies.word_rows": rows}


def search(
    view: View,
    coefficients: Array,
    codes: Array,
    sure: Array,
    mirror_bits: np.uint64,
    count: int,
    lookups: int,
) -> Array:
    """Up to `count` positions with the most votes, after about `lookups` reads of a word's list."""
    probes, flips, costs = probes_of(coefficients, codes, mirror_bits)
    affordable = int(lookups / max(1.0, len(view.allowed) / SEGMENT_ROWS + len(view.segments.arrays) / 8))
    chosen = np.arange(len(costs))
    if affordable < len(costs):
        chosen = np.flatnonzero(costs < np.partition(costs, affordable)[affordable])
    keypoint_of = chosen >> (DOUBTFUL_BITS + 1)
    table = view.segments.table
    tables = table("copies.word_starts"), table("copies.signatures"), table("copies.word_rows")
    matches = near_entries(
        tables, view.segments.starts, view.allowed, probes[chosen], flips[chosen], sure[keypoint_of]
    )
    positions, votes = count_votes(matches, keypoint_of, len(codes))
    return positions if len(votes) <= count else positions[np.argpartition(votes, -count)[-count:]]
