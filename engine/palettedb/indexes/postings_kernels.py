"""The kernels of the postings: inverting codes, and reading the lists of some words."""

import math

import numpy as np
from numpy import uint32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.intrinsics import carray, near_signatures, pointer, popcount, prefetch
from palettedb.kernels.widths import SIGNATURE_LANES

WORD_BITS, SIGNATURE_BITS = 16, 32  # a smaller segment has shorter words
ROW_MASK, MIRRORED_BIT, TAG_SHIFT = 2**15 - 1, 15, 16  # of a posting
PROBE_SHIFT, SCORE_SHIFT = 32, 55  # a match is a posting, with these above it
# The columns of a probe. A bit's weight is its bit of ONCE, and two for its bit of TWICE.
CODE, FLIPS, ONCE, TWICE, ALLOWANCE, LONGEST, KEYPOINT, MIRRORED = range(8)
SCORE_STEPS = 4  # to a unit of distance. A match's score is what it leaves of its probe's allowance.
LONGEST_LIST = 2048  # most longer ones are of plain corners and dots, which say little

_TOP = uint64(63)
_USUAL_LENGTH = 64  # of a full segment's lists
_LENGTH_COST = 0.95 * SCORE_STEPS  # for each unit of the log of a list's length
_LENGTH_COSTS = np.rint(_LENGTH_COST * np.log1p(np.arange(LONGEST_LIST + 1))).astype(np.uint8)
_POPULAR = 4  # near entries in a sample, if a list is long with the very keypoint that is sought
_MOST_SCORE = 255
_RUN = 64  # signatures whose nearness makes one mask
_AHEAD = 8  # probes between a prefetch and its use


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


@kernel
def _doubled(found: Array) -> Array:
    larger = np.empty(2 * len(found), np.int64)
    for i in range(len(found)):
        larger[i] = found[i]
    return larger


@borrowing_kernel
def _is_allowed(posting: np.int64, allowed: Array) -> bool:
    """Whether a posting's row is allowed. The lists may be unverified, so it may be past the end."""
    row = int(posting & ROW_MASK)
    return bool(allowed[uint64(min(row, len(allowed) - 1))] & (row < len(allowed)))


@kernel
def _thinned(found: Array, entries: Array, allowed: Array, max_matches: int) -> int:
    """Moves the `max_matches` best of one probe's allowed matches to the front, and counts them."""
    tally = np.zeros(_MOST_SCORE + 1, np.int32)
    for match in found:
        tally[match >> SCORE_SHIFT] += _is_allowed(np.int64(entries[uint32(match)]), allowed)
    limit, level = _MOST_SCORE, max_matches
    while limit and tally[limit] < level:
        limit, level = limit - 1, level - tally[limit]
    kept = 0
    for match in found:
        score = match >> SCORE_SHIFT
        if _is_allowed(np.int64(entries[uint32(match)]), allowed) and (
            score > limit or (score == limit and level > 0)
        ):
            level -= score == limit
            found[kept], kept = match, kept + 1
    return kept


@borrowing_kernel
def _listed(ends: Array, bits: int, probes: Array, waiting: Array) -> int:
    """Writes the probe, the start and the length of each list that is worth reading, and counts them."""
    size = uint64(0)
    for p in range(uint64(len(probes))):
        word = uint64(probes[p, CODE] << 1) >> uint64(64 - bits)
        first, length = np.int64(ends[word]), np.int64(ends[word + uint64(1)]) - np.int64(ends[word])
        waiting[size, 0], waiting[size, 1], waiting[size, 2] = p, 2 * first, length
        is_new = probes[p, FLIPS] << (bits + 1) == 0  # it flips no bit past this segment's words
        size += uint64(is_new & (length > 0) & (min(length, LONGEST_LIST) <= probes[p, LONGEST]))
    return int(np.int64(size))


@borrowing_kernel
def _scan(
    ends: Array, entries: Array, allowed: Array, probes: Array, max_matches: int, waiting: Array, found: Array
) -> int:
    """Writes one segment's matches, with their postings' places, and counts them. -1 if they do not fit.

    The time goes in waiting for memory and in wrongly guessed branches. So each step prefetches for a later
    one, and takes a whole run of signatures even where a list ends sooner.
    """
    bits, base, count = popcount(uint64(len(ends) - 2)), np.int64(entries.ctypes.data), 0
    fullness = round(_LENGTH_COST * math.log((ends[-1] + 1) / (len(ends) * _USUAL_LENGTH)))
    shift = uint64(SIGNATURE_BITS - 1 - bits)
    for turn in range(-_AHEAD, _listed(ends, bits, probes, waiting)):
        coming, length = base + 4 * waiting[uint64(turn + _AHEAD), 1], waiting[uint64(turn + _AHEAD), 2]
        end = coming + 4 * (length if length <= LONGEST_LIST else 1) + 60
        for run in range(coming, end, 4 * _RUN):
            for line in range(0, 4 * _RUN, 64):
                prefetch(min(run + line, end))
        if turn < 0:
            continue
        p, first, length = waiting[uint64(turn), 0], waiting[uint64(turn), 1], waiting[uint64(turn), 2]
        once, twice = uint32(probes[p, ONCE] >> shift), uint32(probes[p, TWICE] >> shift)
        signature, mask = uint64(uint32(probes[p, CODE] >> shift)), uint64(twice) << uint64(32) | once
        allowance = probes[p, ALLOWANCE] + fullness - _LENGTH_COSTS[uint64(min(length, LONGEST_LIST))]
        farthest, before = allowance // SCORE_STEPS, count
        if length > LONGEST_LIST and not _is_popular(base + 4 * first, length, signature, mask, farthest):
            continue
        if count + length > len(found):
            return -1
        for block in range(first, first + length, _RUN):
            near, lanes = uint64(0), min(first + length - block, _RUN)
            for lane in range(0, _RUN, SIGNATURE_LANES):
                at = block + (lane if lane < lanes else 0)
                near |= near_signatures(base + 4 * at, signature, mask, farthest) << uint64(lane)
            near &= ~uint64(0) >> uint64(_RUN - lanes)
            while near:
                at = block + popcount((near - uint64(1)) & ~near)
                near &= near - uint64(1)
                differing = uint64(entries[uint64(at)]) ^ signature
                distance = popcount(differing & uint64(once)) + 2 * popcount(differing & uint64(twice))
                score = min(allowance - SCORE_STEPS * distance, _MOST_SCORE)
                prefetch(base + 4 * (at + length))
                found[uint64(count)] = score << SCORE_SHIFT | p << PROBE_SHIFT | at + length
                count += 1
        if count - before > max_matches:
            count = before + _thinned(found[before:count], entries, allowed, max_matches)
    return count


@borrowing_kernel
def _with_postings(found: Array, entries: Array, allowed: Array) -> int:
    """Moves the allowed matches to the front, each with its posting in place of where that lies."""
    count = 0
    for match in found:
        posting = np.int64(entries[uint32(match)])
        found[uint64(count)] = match >> PROBE_SHIFT << PROBE_SHIFT | posting
        count += _is_allowed(posting, allowed)
    return count


@kernel
def near_entries(
    word_starts: Array, lists: Array, starts: Array, allowed: Array, probes: Array, max_matches: int
) -> tuple[Array, Array]:
    """The int64 matches of (probe, column) probes, and where each segment's begin.

    `word_starts` and `lists` are the `Segments.table` of what `invert_codes` gave.
    """
    found, bounds = np.empty(1 << 15, np.int64), np.zeros(len(lists) + 1, np.int64)
    waiting = np.zeros((len(probes) + _AHEAD + 1, 3), np.int64)
    for segment in range(len(lists)):
        ends = carray(pointer(word_starts[segment, 0]), word_starts[segment, 1], uint32)
        entries = carray(pointer(lists[segment, 0]), lists[segment, 1], uint32)
        own, first = allowed[starts[segment] : starts[segment + 1]], bounds[segment]
        count = _scan(ends, entries, own, probes, max_matches, waiting, found[first:])
        while count < 0:
            found = _doubled(found)
            count = _scan(ends, entries, own, probes, max_matches, waiting, found[first:])
        bounds[segment + 1] = first + _with_postings(found[first : first + count], entries, own)
    return found[: bounds[-1]], bounds
