"""An inverted file of keypoints with Hamming embedding (Jégou, Douze and Schmid, 2008).

A code is first mirrored, if need be, so that its top bit is set. The next bits are its *word*, more of
them in a larger segment, and the 32 after those are its *signature*. Its *posting* is its row, whether it
was mirrored, and a tag of 16 bits. A query probes some words, and matches near signatures.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from palettedb.indexes.joint_postings import merged
from palettedb.indexes.joint_postings_kernels import leaf_reads
from palettedb.indexes.multiprobe import Probes, ProbeWeights
from palettedb.indexes.postings_kernels import WORD_BITS, invert_codes, list_reads, near_entries
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb_storage import Members

GROWTH = 0.25
"""The probes that give one recall grow with this power of an index's rows, as its words lengthen."""
_ENTRIES_PER_WORD = 24
_JOINED_ROWS = (
    4096  # a larger segment may be a member of a joint index, whose words are its members' shortest
)
STARTS, LISTS, WORDS, LEAVES = (f"copies.{name}" for name in ("word_starts", "word_lists", "words", "leaves"))


class ProbeLimits(NamedTuple):
    """How many lists a search reads, and how many matches it takes from each."""

    probes: int  # words or leaves looked up in the largest index. A smaller one gets fewer
    slack: float  # in the distance at which a signature matches
    max_matches: int  # in one list, past which only the nearest are kept


def build(codes: Array, tags: Array, counts: Array, mirror_bits: np.uint64) -> dict[str, Array]:
    """A segment's index, from uint64 codes and uint16 tags (row, keypoint) and each row's count of them."""
    counts = counts.astype(np.int64)
    bits = min(WORD_BITS, max(4, (int(counts.sum()) // _ENTRIES_PER_WORD).bit_length()))
    bits = WORD_BITS if len(counts) > _JOINED_ROWS else bits
    starts, lists = invert_codes(np.require(codes, requirements=["C", "W"]), tags, counts, mirror_bits, bits)
    return {STARTS: starts, LISTS: lists}


def join(members: Members) -> Iterator[tuple[str, Array]]:
    return ((WORDS if is_last else LEAVES, chunk) for is_last, chunk in merged(members, STARTS, LISTS))


def matches(view: View, probes: Probes, weights: ProbeWeights, limits: ProbeLimits) -> Array:
    """int32 (match, column), among the allowed rows."""
    segments, found, rows = view.segments, [], view.segments.loose_extents[:, 1]
    largest = segments.joint[0].rows if segments.joint else int(rows.max())
    for joint in segments.joint:
        most = round(limits.probes * (joint.rows / largest) ** GROWTH)
        reads = leaf_reads(joint.table(WORDS), joint.table(LEAVES), probes, weights, most)
        found.append(near_entries(reads, probes.table, joint.extents, view.allowed, limits.max_matches))
    tables, each = (segments.loose_table(STARTS), segments.loose_table(LISTS)), (rows / largest) ** GROWTH
    reads = list_reads(
        *tables, probes.table, weights.length_cost, np.ceil(limits.probes * each).astype(np.int64)
    )
    found.append(near_entries(reads, probes.table, segments.loose_extents, view.allowed, limits.max_matches))
    return np.concatenate(found)
