"""An inverted file of keypoints with Hamming embedding (Jégou, Douze and Schmid, 2008).

A code is first mirrored, if need be, so that its top bit is set. The next bits are its *word*, more of
them in a larger segment, and the 32 after those are its *signature*. Its *posting* is its row, whether it
was mirrored, and a tag of 16 bits. A query probes some words, and matches near signatures.
"""

from typing import NamedTuple

import numpy as np

from palettedb.indexes.postings_kernels import WORD_BITS, invert_codes, near_entries
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array

_ENTRIES_PER_WORD = 24
_STARTS, _LISTS = "copies.word_starts", "copies.word_lists"


class ProbeLimits(NamedTuple):
    """How many words a search looks up, and how many matches it takes from each."""

    probes: int  # words looked up in each segment
    slack: float  # in the distance at which a signature matches
    max_matches: int  # matches of one probe in one segment, past which only the nearest are kept


def build(codes: Array, tags: Array, counts: Array, mirror_bits: np.uint64) -> dict[str, Array]:
    """A segment's index, from uint64 codes and uint16 tags (row, keypoint) and each row's count of them."""
    counts = counts.astype(np.int64)
    bits = min(WORD_BITS, max(4, (int(counts.sum()) // _ENTRIES_PER_WORD).bit_length()))
    starts, lists = invert_codes(np.require(codes, requirements=["C", "W"]), tags, counts, mirror_bits, bits)
    return {_STARTS: starts, _LISTS: lists}


def matches(view: View, probes: Array, max_matches: int) -> tuple[Array, Array]:
    """The int64 matches of some probes among the allowed rows, and where each segment's begin."""
    table = view.segments.table
    return near_entries(
        table(_STARTS), table(_LISTS), view.segments.starts, view.allowed, probes, max_matches
    )
