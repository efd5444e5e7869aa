"""The kernels of a joint index's postings: merging its members' lists, and choosing which leaves to read.

A word's list is split by the first bits of its signatures, into as many *leaves* as keep them short. So a
probe reads about as much in a collection of any size. A chunk is uint32: for each of its words, where each
leaf begins and where the last ends; and then the leaves. A leaf has its signatures, then their postings,
and then a uint16 member for each.
"""

import math

import numpy as np
from numpy import float32, uint32, uint64

from palettedb.indexes.multiprobe import Probes, ProbeWeights, cheapest
from palettedb.indexes.postings_kernels import (
    ADDRESS,
    ALLOWED_DISTANCE,
    CODE,
    COST,
    COST_STEPS,
    FLIPS,
    KEYPOINT,
    LENGTH,
    PROBE,
    READ_COLUMNS,
    SIGNATURE_BITS,
    SOURCE,
    WORD_SHIFT,
    allowance_for,
)
from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer, popcount, prefetch
from palettedb.kernels.widths import SIGNATURE_LANES

CHUNK, FIRST_LEAF, DEPTH = range(3)  # the columns of the directory, which has a row for each word
_MOST_LEAVES, _DEAREST_FLIPS = 32, 4.0  # of one probe
_HEADROOM = 1.0  # by which a leaf may cost more than the dearest word


@kernel
def _list_of(starts: Array, lists: Array, member: int, word: int) -> tuple[int, int]:
    """The address and the length of a list, in a member's slices. `word` counts from their first."""
    ends = carray(pointer(starts[member, 0]), starts[member, 1], uint32)
    first, start, stop = np.int64(ends[0]), np.int64(ends[word]), np.int64(ends[word + 1])
    return int(lists[member, 0] + 8 * (start - first)), int(stop - start)


@kernel
def merge_lists(
    starts: Array, lists: Array, extra_bits: Array, first_word: int, longest: int, directory: Array, size: int
) -> Array:
    """The chunk of the words in some rows of the directory, whose FIRST_LEAF it sets.

    `starts` and `lists` have the address and the length of a slice of each member's, in which those words
    begin at `first_word`. A member's words may have `extra_bits`, which go back into its signatures. It
    gives up to `longest` entries of a word, and the chunk takes at most `size`.
    """
    chunk, end, most = np.zeros(size + SIGNATURE_LANES, uint32), 0, 1  # a scan reads past a leaf's end
    halves = chunk.view(np.uint16)
    for word in range(len(directory)):
        directory[word, FIRST_LEAF] = end
        end, most = end + (1 << directory[word, DEPTH]) + 1, max(most, 1 << directory[word, DEPTH])
    lengths, filled, begins = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    for word in range(len(directory)):
        depth, slot = np.int64(directory[word, DEPTH]), np.int64(directory[word, FIRST_LEAF])
        for leaf in range(1 << depth):
            lengths[leaf] = filled[leaf] = 0
        for filling in (False, True):
            for member in range(len(starts)):
                extra, room = extra_bits[member], longest
                for part in range(1 << extra):
                    address, length = _list_of(starts, lists, member, (first_word + word << extra) + part)
                    entries = carray(pointer(address), 2 * length, uint32)
                    for i in range(uint64(min(length, room))):
                        signature = (part << SIGNATURE_BITS | np.int64(entries[i])) >> extra
                        own = uint64(signature >> SIGNATURE_BITS - depth)
                        if filling:
                            at, count = begins[own] + filled[own], lengths[own]
                            chunk[uint64(at)], chunk[uint64(at + count)] = (
                                signature,
                                entries[i + uint64(length)],
                            )
                            halves[uint64(at + begins[own] + 4 * count)] = member
                            filled[own] += 1
                        else:
                            lengths[own] += 1
                    room = max(room - length, 0)
            for leaf in range(0 if filling else 1 << depth):
                chunk[slot + leaf] = begins[leaf] = end
                end += (5 * lengths[leaf] + 1) // 2
        chunk[slot + (1 << depth)] = end
    return chunk[: end + SIGNATURE_LANES]


@kernel
def _leaves(directory: Array, bits: int, probes: Probes, weights: ProbeWeights) -> tuple[Array, Array]:
    """The leaves that the probes' words lead to, with some bits flipped: (probe, word, leaf) and costs."""
    table, odds, doubts = probes.table, probes.odds, probes.doubts
    leaves = np.empty((len(table) * _MOST_LEAVES, 3), np.int32)
    costs, size = np.empty(len(leaves), float32), 0
    for p in range(len(table)):
        if table[p, FLIPS] << (bits + 1):  # it flips a bit past these words
            continue
        word, n = np.int64(uint64(table[p, CODE] << 1) >> uint64(64 - bits)), table[p, KEYPOINT]
        depth, doubt, first = np.int64(directory[word, DEPTH]), float32(1), size
        for bit in range(bits + 1, bits + 1 + depth):
            doubt *= doubts[n, bit]
        cost = table[p, COST] / COST_STEPS + math.log(doubt)
        room = min(probes.dearest + _HEADROOM - cost, _DEAREST_FLIPS)
        leaves[size, 0], leaves[size, 1] = p, word
        leaves[size, 2] = table[p, CODE] >> 63 - bits - depth & (1 << depth) - 1
        costs[size], size = cost + weights.depth_cost * depth, size + 1
        for level in range(depth):
            flip = odds[n, bits + 1 + level]
            for i in range(first, size if flip < room else first):
                if costs[i] + flip < costs[first] + room and size - first < _MOST_LEAVES:
                    leaves[size, 0], leaves[size, 1] = p, word
                    leaves[size, 2], costs[size] = leaves[i, 2] ^ 1 << depth - 1 - level, costs[i] + flip
                    size += 1
    return leaves[:size], costs[:size]


@kernel
def leaf_reads(words: Array, chunks: Array, probes: Probes, weights: ProbeWeights, most: int) -> Array:
    """The reads of the `most` cheapest leaves.

    `words` and `chunks` are the index's tables. A chunk may be unverified, so no leaf may leave it.
    """
    directory = carray(pointer(words[0, 0]), (words[0, 1], 3), uint32)
    bits, entries = popcount(uint64(len(directory) - 1)), 0.0
    for chunk in range(len(chunks)):
        entries += 0.4 * chunks[chunk, 1]
    leaves, costs = _leaves(directory, bits, probes, weights)
    limit, count = cheapest(costs, most)
    reads, size = np.empty((count, READ_COLUMNS), np.int64), 0
    for i in range(len(costs)):
        if costs[i] < limit:
            word = leaves[i, 1]
            slot = np.int64(directory[word, FIRST_LEAF]) + leaves[i, 2]
            reads[size, PROBE], reads[size, SOURCE] = leaves[i, 0], word
            reads[size, ADDRESS], size = chunks[directory[word, CHUNK], 0] + 4 * slot, size + 1
    kept = 0
    for i in range(size):
        prefetch(reads[min(i + 16, size - 1), ADDRESS])
        p, word, ends = reads[i, PROBE], reads[i, SOURCE], carray(pointer(reads[i, ADDRESS]), 2, uint32)
        chunk, begin, end = directory[word, CHUNK], np.int64(ends[0]), np.int64(ends[1])
        length = 2 * (end - begin) // 5
        if length > 0 and end + SIGNATURE_LANES <= chunks[chunk, 1]:
            crowding = (length << bits + np.int64(directory[word, DEPTH])) / entries
            reads[kept, PROBE], reads[kept, SOURCE] = p, -1
            reads[kept, ADDRESS], reads[kept, LENGTH] = chunks[chunk, 0] + 4 * begin, length
            reads[kept, ALLOWED_DISTANCE] = allowance_for(probes.table, p, crowding, weights.length_cost)
            reads[kept, WORD_SHIFT], kept = SIGNATURE_BITS - 1 - bits, kept + 1
    return reads[:kept]
