"""The kernels of the postings: inverting codes, and probing their words."""

import math

import numpy as np
from numpy import float32, uint32, uint64

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer, popcount, prefetch

WORD_BITS = 16  # at most
DOUBTFUL_BITS = 4  # the probes of a code flip these, in every combination
PROBE_BITS = DOUBTFUL_BITS + 1  # and each is tried mirrored too
POSITION, QUERY_KEYPOINT, STORED_KEYPOINT, MIRRORED, DISTANCE = range(5)  # the columns of a match

# A probe's cost is about the log of the odds against its finding the keypoint.
_RANK_COST = 1.1  # of the query's weakest keypoint
_DOUBT_COST, _DOUBT_FALL = 0.7, 3.0  # of a word's bit whose coefficient is near 0
_FLIP_COST = 2.5  # for each unit of the flipped coefficient
_TOP = uint64(63)
_MIRRORED_SPOT = 128  # added to a keypoint's number if its code was mirrored
_LONG_LIST = 512  # most such lists are of plain corners and dots, which say little
_SAMPLE, _POPULAR = 16, 4  # entries read in each of three places, and how many must be near
_AHEAD = 8  # probes between a prefetch and its use


@kernel
def invert_codes(
    codes: Array, counts: Array, mirror_bits: np.uint64, bits: int
) -> tuple[Array, Array, Array, Array]:
    """Where each word's entries start, and each entry's signature, row and keypoint."""
    ends, size = np.zeros((1 << bits) + 1, uint32), max(1, counts.sum())
    signatures, rows, spots = np.zeros(size, uint32), np.zeros(size, np.uint16), np.zeros(size, np.uint8)
    for filling in (False, True):
        for row in range(len(codes)):
            for i in range(counts[row]):
                is_plain = codes[row, i] >> _TOP
                code = (codes[row, i] if is_plain else codes[row, i] ^ mirror_bits) << uint64(1)
                slot = (code >> uint64(64 - bits)) + uint64(1)
                if filling:
                    signatures[ends[slot]], rows[ends[slot]] = uint32(code >> uint64(32 - bits)), row
                    spots[ends[slot]] = i if is_plain else i + _MIRRORED_SPOT
                ends[slot] += 1
        if not filling:
            total = 0
            for word in range(1, len(ends)):
                ends[word], total = total, total + ends[word]
    return ends, signatures, rows, spots


@kernel
def probes_of(coefficients: Array, codes: Array, mirror_bits: np.uint64) -> tuple[Array, Array, Array]:
    """Each code, plain and mirrored, with every flip of its doubtful bits: codes, flips and costs."""
    combinations = 1 << DOUBTFUL_BITS
    shape = (len(codes), 2, combinations)
    probes, flips, costs = np.empty(shape, uint64), np.empty(shape, uint64), np.empty(shape, float32)
    for n in range(len(codes)):
        flips[n, 0, 0], costs[n, 0, 0], taken = 0, _RANK_COST * n / len(codes), uint64(0)
        for bit in range(1, WORD_BITS + 1):
            costs[n, 0, 0] += _DOUBT_COST / (1 + _DOUBT_FALL * abs(coefficients[n, bit])) ** 2
        for round_ in range(DOUBTFUL_BITS):
            least, flip = math.inf, uint64(0)
            for bit in range(1, WORD_BITS + 1):
                place = uint64(1) << uint64(63 - bit)
                if not taken & place and abs(coefficients[n, bit]) < least:
                    least, flip = abs(coefficients[n, bit]), place
            taken |= flip
            for i in range(1 << round_):
                flips[n, 0, i + (1 << round_)] = flips[n, 0, i] | flip
                costs[n, 0, i + (1 << round_)] = costs[n, 0, i] + _FLIP_COST * least
        code = codes[n] if codes[n] >> _TOP else codes[n] ^ mirror_bits
        for i in range(combinations):
            flips[n, 1, i], costs[n, 1, i] = (
                flips[n, 0, i],
                costs[n, 0, i] + _FLIP_COST * abs(coefficients[n, 0]),
            )
            probes[n, 0, i], probes[n, 1, i] = code ^ flips[n, 0, i], code ^ mirror_bits ^ flips[n, 0, i]
    return probes.reshape(-1), flips.reshape(-1), costs.reshape(-1)


@kernel
def _distance(entry: np.uint32, signature: np.uint32, sure: np.uint32) -> int:
    differing = uint64(entry ^ signature)
    return popcount((differing << uint64(32)) | (differing & uint64(sure)))


@kernel
def _is_popular(entries: Array, signature: np.uint32, sure: np.uint32, farthest: int) -> bool:
    """Whether a long list is long with this very keypoint, going by its start, its middle and its end."""
    near = 0
    for part in range(3):
        first = part * (len(entries) - _SAMPLE) // 2
        for i in range(first, first + _SAMPLE):
            near += _distance(entries[i], signature, sure) <= farthest
    return near >= _POPULAR


@kernel
def _doubled(found: Array) -> Array:
    larger = np.empty((2 * len(found), found.shape[1]), np.int32)
    source, target = found.reshape(-1), larger.reshape(-1)
    for i in range(len(source)):
        target[i] = source[i]
    return larger


@kernel
def _thinned(found: Array, first: int, count: int, owners: Array, allowed: Array, crowd: int) -> int:
    """Keeps the `crowd` nearest of one probe's allowed entries, and gives the new count."""
    tally = np.zeros(65, np.int64)
    for i in range(first, count):
        tally[found[i, DISTANCE]] += allowed[owners[found[i, POSITION]]]
    limit, level = 0, crowd
    while limit < 64 and tally[limit] < level:
        limit, level = limit + 1, level - tally[limit]
    kept = first
    for i in range(first, count):
        distance = found[i, DISTANCE]
        if allowed[owners[found[i, POSITION]]] and (distance < limit or (distance == limit and level > 0)):
            level -= distance == limit
            found[kept, POSITION], found[kept, DISTANCE] = found[i, POSITION], distance
            kept += 1
    return kept


@kernel
def near_entries(
    tables: tuple[Array, ...],
    starts: Array,
    allowed: Array,
    asked: tuple[Array, Array, Array, Array],
    codes: Array,
    farthest: int,
    crowd: int,
) -> Array:
    """The matches, by segment and then by probe."""
    (word_starts, signatures, rows, spots), (probes, flips, sure, numbers) = tables, asked
    found, count, spans = np.empty((1 << 13, 5), np.int32), 0, np.empty((len(probes), 2), np.int64)
    for segment in range(len(word_starts)):
        bits, first_match = popcount(uint64(word_starts[segment, 1] - 2)), count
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
            spans[p, 0], spans[p, 1] = ends[word], 0 if repeated else length
        for p in range(-_AHEAD, len(probes)):
            if p + _AHEAD < len(probes):
                for offset in range(0, min(spans[p + _AHEAD, 1], 128), 16):
                    prefetch(signatures[segment, 0] + 4 * (spans[p + _AHEAD, 0] + offset))
            if p < 0:
                continue
            entries = carray(pointer(signatures[segment, 0] + 4 * spans[p, 0]), spans[p, 1], uint32)
            signature, weighty = uint32(probes[p] >> uint64(31 - bits)), uint32(sure[p] >> uint64(31 - bits))
            if len(entries) > _LONG_LIST and not _is_popular(entries, signature, weighty, farthest):
                continue
            near = 0
            for i in range(len(entries)):
                near += _distance(entries[i], signature, weighty) <= farthest
            if not near:
                continue
            while count + near >= len(found):
                found = _doubled(found)
            first = count
            for i in range(len(entries)):
                distance = _distance(entries[i], signature, weighty)
                found[count, POSITION], found[count, DISTANCE] = spans[p, 0] + i, distance
                count += distance <= farthest
            if near > crowd:
                count = _thinned(found, first, count, owners, allowed[starts[segment] :], crowd)
            for i in range(first, count):
                found[i, QUERY_KEYPOINT] = numbers[p]
                prefetch(rows[segment, 0] + 2 * found[i, POSITION])
                prefetch(spots[segment, 0] + found[i, POSITION])
        numbered = carray(pointer(spots[segment, 0]), spots[segment, 1], np.uint8)
        last_match, count = count, first_match
        for i in range(first_match, last_match):
            entry, probe, distance = found[i, POSITION], found[i, QUERY_KEYPOINT], found[i, DISTANCE]
            position, keypoint, spot = starts[segment] + owners[entry], probe >> PROBE_BITS, numbered[entry]
            turns = 1 - np.int64(codes[keypoint] >> _TOP) + (probe >> DOUBTFUL_BITS) + spot // _MIRRORED_SPOT
            found[count, POSITION], found[count, QUERY_KEYPOINT] = position, keypoint
            found[count, STORED_KEYPOINT], found[count, MIRRORED] = spot % _MIRRORED_SPOT, turns % 2
            found[count, DISTANCE] = distance
            count += allowed[position]
    return found[:count]
