"""The kernels of the postings: inverting codes, and reading the lists of some words."""

import math

import numpy as np
from numpy import float32, uint32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.intrinsics import carray, near_signatures, pointer, popcount, prefetch
from palettedb.kernels.widths import SIGNATURE_LANES

WORD_BITS, SIGNATURE_BITS = 16, 32  # a smaller segment has shorter words
ROW_MASK, MIRRORED_BIT, TAG_SHIFT = 2**15 - 1, 15, 16  # of a posting
# The columns of a probe. A bit's weight is its bit of ONCE, and two for its bit of TWICE.
CODE, FLIPS, ONCE, TWICE, ALLOWANCE, KEYPOINT, COST, MIRRORED, PROBE_COLUMNS = range(9)
# Of a read, which is one list for one probe. SOURCE is its segment, or -1 where each entry names a member.
PROBE, SOURCE, ADDRESS, LENGTH, ALLOWED_DISTANCE, WORD_SHIFT, READ_COLUMNS = range(7)
# Of a match. Its SIDE is -1 if one of the two is mirrored.
POSITION, QUERY_KEYPOINT, SIDE, TAG, SCORE, MATCH_COLUMNS = range(6)
SCORE_STEPS = 4  # to a unit of distance. A match's score is what it leaves of its read's allowance.
COST_STEPS = 32
LONGEST_LIST = 2048  # most longer ones are of plain corners and dots, which say little

_TOP = uint64(63)
_USUAL_LENGTH = 64  # of a full segment's lists
_POPULAR = 4  # near entries in a sample, if a list is long with the very keypoint that is sought
_MOST_SCORE = 255
_RUN = 64  # signatures whose nearness makes one mask
_AHEAD, _AHEAD_BYTES = 6, 2048  # reads between a prefetch and its use, and the most that it fetches
_WAITING = 512  # near entries, whose postings are fetched while the scan goes on


@kernel
def invert_codes(
    codes: Array, tags: Array, counts: Array, mirror_bits: np.uint64, bits: int
) -> tuple[Array, Array]:
    """Where each word's list starts, in keypoints, and the lists: first signatures, then their postings."""
    starts, filled = np.zeros((1 << bits) + 1, uint32), np.zeros(1 << bits, uint32)
    lists = np.zeros(2 * counts.sum() + SIGNATURE_LANES, uint32)  # a scan reads past a list's end
    for filling in (False, True):
        for row in range(len(codes)):
            for i in range(counts[row]):
                is_plain = codes[row, i] >> _TOP
                code = (codes[row, i] if is_plain else codes[row, i] ^ mirror_bits) << uint64(1)
                word = int(np.int64(code >> uint64(64 - bits)))
                if filling:
                    at, length = 2 * starts[word] + filled[word], starts[word + 1] - starts[word]
                    lists[at] = uint32(code >> uint64(32 - bits))
                    lists[at + length] = (
                        row | (0 if is_plain else 1 << MIRRORED_BIT) | tags[row, i] << TAG_SHIFT
                    )
                filled[word] += 1
        for word in range(0 if filling else len(filled)):
            starts[word + 1], filled[word] = starts[word] + filled[word], 0
    return starts, lists


@kernel
def _is_popular(address: int, length: int, signature: np.uint64, mask: np.uint64, farthest: int) -> bool:
    """Whether a long list is full of signatures near this one, going by its start, middle and end."""
    near = 0
    for part in range(3):
        first = part * (length - SIGNATURE_LANES) // 2
        near += popcount(near_signatures(address + 4 * first, signature, mask, farthest))
    return near >= _POPULAR


@borrowing_kernel
def allowance_for(probes: Array, p: int, crowding: float, length_cost: float) -> int:
    """A probe's allowance in a list that is so many times the mean length, where a match says less."""
    penalty = length_cost * math.log(float32(_USUAL_LENGTH * min(crowding, LONGEST_LIST / _USUAL_LENGTH) + 1))
    return int(probes[p, ALLOWANCE] - np.int64(SCORE_STEPS * penalty + 0.5))


@kernel
def list_reads(word_starts: Array, lists: Array, probes: Array, length_cost: float, most: Array) -> Array:
    """The reads of each segment's lists, for the `most` cheapest probes that its words tell apart.

    `word_starts` and `lists` are the tables of what `invert_codes` gave.
    """
    reads, size = np.empty((most.sum(), READ_COLUMNS), np.int64), 0
    for segment in range(len(lists)):
        ends = carray(pointer(word_starts[segment, 0]), word_starts[segment, 1], uint32)
        bits, scale, left = popcount(uint64(len(ends) - 2)), len(ends) / (ends[-1] + 1), most[segment]
        for p in range(len(probes)):
            if not left:
                break
            if probes[p, FLIPS] << (bits + 1):
                continue
            word, left = uint64(probes[p, CODE] << 1) >> uint64(64 - bits), left - 1
            first, length = np.int64(ends[word]), np.int64(ends[word + uint64(1)]) - np.int64(ends[word])
            if length:
                reads[size, PROBE], reads[size, SOURCE] = p, segment
                reads[size, ADDRESS], reads[size, LENGTH] = lists[segment, 0] + 8 * first, length
                reads[size, ALLOWED_DISTANCE] = allowance_for(probes, p, length * scale, length_cost)
                reads[size, WORD_SHIFT], size = SIGNATURE_BITS - 1 - bits, size + 1
    return reads[:size]


@kernel
def _scan(reads: Array, first: int, probes: Array, near_ones: Array) -> tuple[int, int]:
    """Writes (read, entry, score) of near signatures until enough wait. It gives the next read, and how many.

    The time goes in waiting for memory and in wrongly guessed branches. So each step prefetches for a later
    one, and takes a whole run of signatures even where a list ends sooner.
    """
    count = 0
    for r in range(first, len(reads)):
        if count >= _WAITING:
            return r, count
        later = uint64(min(r + _AHEAD, len(reads) - 1))
        for line in range(0, min(4 * reads[later, LENGTH] + 63, _AHEAD_BYTES), 64):
            prefetch(reads[later, ADDRESS] + line)
        p, base, length, shift = (
            reads[r, PROBE],
            reads[r, ADDRESS],
            reads[r, LENGTH],
            uint64(reads[r, WORD_SHIFT]),
        )
        once, twice = uint32(probes[p, ONCE] >> shift), uint32(probes[p, TWICE] >> shift)
        signature, mask = uint64(uint32(probes[p, CODE] >> shift)), uint64(twice) << uint64(32) | once
        allowance, signatures = reads[r, ALLOWED_DISTANCE], carray(pointer(base), length, uint32)
        farthest = allowance // SCORE_STEPS
        if length > LONGEST_LIST and not _is_popular(base, length, signature, mask, farthest):
            continue
        for block in range(0, length, _RUN):
            near, lanes = uint64(0), min(length - block, _RUN)
            for lane in range(0, _RUN, SIGNATURE_LANES):
                at = block + (lane if lane < lanes else 0)
                near |= near_signatures(base + 4 * at, signature, mask, farthest) << uint64(lane)
            near &= ~uint64(0) >> uint64(_RUN - lanes)
            while near:
                at = block + popcount((near - uint64(1)) & ~near)
                near &= near - uint64(1)
                differing = uint64(signatures[uint64(at)]) ^ signature
                distance = popcount(differing & uint64(once)) + 2 * popcount(differing & uint64(twice))
                prefetch(base + 4 * (length + at))
                prefetch(base + (8 * length + 2 * at) * (reads[r, SOURCE] < 0))
                near_ones[uint64(count), 0], near_ones[uint64(count), 1] = r, at
                near_ones[uint64(count), 2] = min(allowance - SCORE_STEPS * distance, _MOST_SCORE)
                count += 1
    return len(reads), count


@kernel
def _thinned(found: Array, max_matches: int) -> int:
    """Moves the `max_matches` best of one read's matches to the front, and counts them."""
    tally = np.zeros(_MOST_SCORE + 1, np.int32)
    for i in range(len(found)):
        tally[found[i, SCORE]] += 1
    limit, level = _MOST_SCORE, max_matches
    while limit and tally[limit] < level:
        limit, level = limit - 1, level - tally[limit]
    kept = 0
    for i in range(len(found)):
        if found[i, SCORE] > limit or (found[i, SCORE] == limit and level > 0):
            level -= found[i, SCORE] == limit
            for column in range(MATCH_COLUMNS):
                found[kept, column] = found[i, column]
            kept += 1
    return kept


@kernel
def near_entries(reads: Array, probes: Array, extents: Array, allowed: Array, max_matches: int) -> Array:
    """The int32 (match, column) of some reads among the allowed rows.

    `extents` has the first position and the rows of each source. Lists may be unverified, so no row or member
    in one is trusted.
    """
    longest = room = 0
    for r in range(len(reads)):
        longest, room = max(longest, reads[r, LENGTH]), room + min(reads[r, LENGTH], max_matches)
    near_ones, found = (
        np.empty((_WAITING + longest, 3), np.int32),
        np.empty((room + longest + 1, MATCH_COLUMNS), np.int32),
    )
    following = size = before = 0
    while following < len(reads):
        following, count = _scan(reads, following, probes, near_ones)
        for i in range(count):
            read, at = uint64(near_ones[i, 0]), uint64(near_ones[i, 1])
            p, source, length = uint64(reads[read, PROBE]), reads[read, SOURCE], reads[read, LENGTH]
            posting = np.int64(carray(pointer(reads[read, ADDRESS] + 4 * length), length, uint32)[at])
            if source < 0:
                members = carray(pointer(reads[read, ADDRESS] + 8 * length), length, np.uint16)
                source = min(np.int64(members[at]), len(extents) - 1)
            row, start, rows = posting & ROW_MASK, extents[uint64(source), 0], extents[uint64(source), 1]
            match = uint64(size)
            found[match, POSITION], found[match, QUERY_KEYPOINT] = start + row, probes[p, KEYPOINT]
            found[match, SIDE] = 1 - 2 * (probes[p, MIRRORED] ^ posting >> MIRRORED_BIT & 1)
            found[match, TAG], found[match, SCORE] = posting >> TAG_SHIFT, near_ones[i, 2]
            size += (row < rows) & allowed[uint64(start + row * (row < rows))]
            if i + 1 == count or near_ones[i + 1, 0] != near_ones[i, 0]:
                if size - before > max_matches:
                    size = before + _thinned(found[before:size], max_matches)
                before = size
    return found[:size]
