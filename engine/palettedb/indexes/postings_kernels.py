"""The kernels of the postings: inverting codes, probing their words, and counting votes."""

import math

import numpy as np
from numpy import float32, uint32, uint64

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.gathering import SEGMENT_ROWS
from palettedb.kernels.intrinsics import carray, pointer, popcount, prefetch

WORD_BITS = 16  # at most
ENTRIES_PER_WORD = 24
DOUBTFUL_BITS = 4  # the probes of a code flip these, in every combination
_CROWDED = 10 * ENTRIES_PER_WORD  # a longer list is a plain corner or dot, which says little
_NEAR = 7  # differing bits in a signature, the sure ones counting twice
_TOP = uint64(63)


@kernel
def invert_codes(
    codes: Array, counts: Array, mirror_bits: np.uint64, bits: int
) -> tuple[Array, Array, Array]:
    ends = np.zeros((1 << bits) + 1, uint32)
    signatures, rows = np.empty(max(1, counts.sum()), uint32), np.empty(max(1, counts.sum()), np.uint16)
    signatures[0] = rows[0] = 0
    for filling in (False, True):
        for row in range(len(codes)):
            for i in range(counts[row]):
                code = codes[row, i]
                code = (code if code >> _TOP else code ^ mirror_bits) << uint64(1)
                slot = (code >> uint64(64 - bits)) + uint64(1)
                if filling:
                    signatures[ends[slot]], rows[ends[slot]] = uint32(code >> uint64(32 - bits)), row
                ends[slot] += 1
        if not filling:
            total = 0
            for word in range(1, len(ends)):
                ends[word], total = total, total + ends[word]
    return ends, signatures, rows


@kernel
def probes_of(coefficients: Array, codes: Array, mirror_bits: np.uint64) -> tuple[Array, Array, Array]:
    """Each code, plain and mirrored, with every flip of its doubtful bits: codes, flips and costs."""
    combinations = 1 << DOUBTFUL_BITS
    shape = (len(codes), 2, combinations)
    probes, flips, costs = np.empty(shape, uint64), np.empty(shape, uint64), np.empty(shape, float32)
    for n in range(len(codes)):
        flips[n, 0, 0], costs[n, 0, 0], taken = 0, 0.008 * n, uint64(0)
        for bit in range(1, WORD_BITS + 1):
            costs[n, 0, 0] += 0.7 / (1 + 3 * abs(coefficients[n, bit])) ** 2
        for round_ in range(DOUBTFUL_BITS):
            least, flip = math.inf, uint64(0)
            for bit in range(1, WORD_BITS + 1):
                place = uint64(1) << uint64(63 - bit)
                if not taken & place and abs(coefficients[n, bit]) < least:
                    least, flip = abs(coefficients[n, bit]), place
            taken |= flip
            for i in range(1 << round_):
                flips[n, 0, i + (1 << round_)] = flips[n, 0, i] | flip
                costs[n, 0, i + (1 << round_)] = costs[n, 0, i] + 2.5 * least
        code = codes[n] if codes[n] >> _TOP else codes[n] ^ mirror_bits
        for i in range(combinations):
            flips[n, 1, i], costs[n, 1, i] = flips[n, 0, i], costs[n, 0, i] + 2.5 * abs(coefficients[n, 0])
            probes[n, 0, i], probes[n, 1, i] = code ^ flips[n, 0, i], code ^ mirror_bits ^ flips[n, 0, i]
    return probes.reshape(-1), flips.reshape(-1), costs.reshape(-1)


@kernel
def near_entries(
    tables: tuple[Array, Array, Array],
    starts: Array,
    allowed: Array,
    probes: Array,
    flips: Array,
    sure: Array,
) -> Array:
    """Rows of (position, probe, distance), by segment and then by probe."""
    word_starts, signatures, rows = tables
    found, count = np.empty((1 << 15, 3), np.int32), 0
    spans, distances = np.empty((len(probes), 2), np.int64), np.empty(_CROWDED, np.uint8)
    for segment in range(len(word_starts)):
        bits, first_match = popcount(uint64(word_starts[segment, 1] - 2)), count
        room = (len(found) - count) // min(4, len(word_starts) - segment)
        ends = carray(pointer(word_starts[segment, 0]), word_starts[segment, 1], uint32)
        owners = carray(pointer(rows[segment, 0]), rows[segment, 1], np.uint16)
        # Three passes, each prefetching for the next: the time goes in waiting for memory.
        for p in range(len(probes)):
            spans[p, 0] = (probes[p] << uint64(1)) >> uint64(64 - bits)
            prefetch(word_starts[segment, 0] + 4 * spans[p, 0])
        for p in range(len(probes)):
            word = spans[p, 0]
            length = np.int64(ends[word + 1]) - np.int64(ends[word])
            repeated = flips[p] << uint64(bits + 1)  # it flips bits past this segment's words
            spans[p, 0], spans[p, 1] = ends[word], 0 if repeated or length > _CROWDED else length
        for p in range(-8, len(probes)):
            if p + 8 < len(probes):
                for offset in range(0, min(spans[p + 8, 1], 128), 16):
                    prefetch(signatures[segment, 0] + 4 * (spans[p + 8, 0] + offset))
            if p < 0:
                continue
            entries = carray(pointer(signatures[segment, 0] + 4 * spans[p, 0]), spans[p, 1], uint32)
            signature, weighty = uint32(probes[p] >> uint64(31 - bits)), uint32(sure[p] >> uint64(31 - bits))
            near = 0
            for i in range(len(entries)):
                differing = uint64(entries[i] ^ signature)
                distances[i] = popcount((differing << uint64(32)) | (differing & uint64(weighty)))
                near += distances[i] <= _NEAR
            if near:
                for i in range(len(entries)):
                    if distances[i] <= _NEAR and count - first_match < room:
                        found[count, 0], found[count, 1], found[count, 2] = spans[p, 0] + i, p, distances[i]
                        prefetch(rows[segment, 0] + 2 * (spans[p, 0] + i))
                        count += 1
        last_match, count = count, first_match
        for i in range(first_match, last_match):
            position = starts[segment] + owners[found[i, 0]]
            found[count, 0], found[count, 1], found[count, 2] = position, found[i, 1], found[i, 2]
            count += allowed[position]
    return found[:count]


@kernel
def count_votes(matches: Array, keypoint_of: Array, keypoints: int) -> tuple[Array, Array]:
    """Positions and their votes. A keypoint votes once for a row, and less if it matches many."""
    commonness = np.zeros(keypoints, float32)
    for i in range(len(matches)):
        commonness[keypoint_of[matches[i, 1]]] += 1
    slots = np.full(2 * SEGMENT_ROWS, -1, np.int32)
    positions, votes = np.empty(len(matches), np.int64), np.zeros(len(matches), float32)
    voters, count = np.full(len(matches), -1, np.int32), 0
    for i in range(len(matches)):
        position, keypoint = matches[i, 0], keypoint_of[matches[i, 1]]
        slot = slots[position % len(slots)]
        if slot < 0 or positions[slot] != position:
            slot = slots[position % len(slots)] = count
            positions[count] = position
            count += 1
        if voters[slot] != keypoint:
            voters[slot] = keypoint
            votes[slot] += (_NEAR + 5 - matches[i, 2]) / math.sqrt(4 + commonness[keypoint])
    return positions[:count], votes[:count]
