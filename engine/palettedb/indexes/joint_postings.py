"""Merges the postings of a joint index's members, a range of words at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from palettedb.indexes.joint_postings_kernels import CHUNK, DEPTH, merge_lists
from palettedb.indexes.view import table_of
from palettedb.kernels.compiling import Array
from palettedb_storage import Members

LEAF_ENTRIES = 128  # at most, on average over a word's leaves. A shorter one costs as much to find
_DEEPEST = 15
_CHUNK_ENTRIES = 400_000  # of 10 bytes
_BATCH = 8  # chunks whose sources are read together


def merged(members: Members, starts_name: str, lists_name: str) -> Iterator[tuple[bool, Array]]:
    """The chunks of the leaves and then the directory, each with whether it is the directory."""
    numbers = range(len(members.rows))
    own_bits = np.array([(len(members.read(n, starts_name)) - 2).bit_length() for n in numbers])
    bits, longest = int(own_bits.min()), _CHUNK_ENTRIES // len(numbers)  # so that any word fits a chunk
    extra_bits, lengths = own_bits - bits, np.zeros(1 << bits, np.int64)
    for n in numbers:
        lengths += np.minimum(np.diff(members.read(n, starts_name)[:: 1 << extra_bits[n]]), longest)
    directory = np.zeros((1 << bits, 3), np.uint32)
    directory[:, DEPTH] = np.ceil(np.log2(np.maximum(lengths / LEAF_ENTRIES, 1))).clip(max=_DEEPEST)
    directory[:, CHUNK] = np.unique(np.cumsum(lengths) // _CHUNK_ENTRIES, return_inverse=True)[1]
    sizes = (5 * lengths + 1) // 2 + (2 << directory[:, DEPTH].astype(np.int64)) + 1
    edges = np.searchsorted(directory[:, CHUNK], np.arange(directory[-1, CHUNK] + 2)).tolist()
    for first in range(0, len(edges) - 1, _BATCH):
        batch = edges[first : first + _BATCH + 1]
        starts = [
            members.read(n, starts_name, batch[0] << extra_bits[n], (batch[-1] << extra_bits[n]) + 1)
            for n in numbers
        ]
        lists = [members.read(n, lists_name, 2 * int(starts[n][0]), 2 * int(starts[n][-1])) for n in numbers]
        sources = table_of(starts), table_of(lists), extra_bits
        for low, high in pairwise(batch):
            yield (
                False,
                merge_lists(*sources, low - batch[0], longest, directory[low:high], sizes[low:high].sum()),
            )
    yield True, directory
