"""From matched keypoints to the rows that share the most of them, in one arrangement."""

import math

import numpy as np
from numpy import float32

from palettedb.indexes.postings_kernels import DISTANCE, MIRRORED, POSITION, QUERY_KEYPOINT, STORED_KEYPOINT
from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.gathering import SEGMENT_ROWS, segment_of
from palettedb.kernels.intrinsics import carray, pointer, prefetch
from palettedb.methods.copies.aligning.ransac import PAIR_COLUMNS, WEIGHT, agrees, write_pair
from palettedb.methods.copies.describing.columns import KEYPOINTS

_WEIGHTLESS = 16.0  # the distance at which a match would count for nothing
_RARE = 8.0  # matches, up to which a keypoint keeps most of its weight
_COMMONNESS = 0.3  # the power by which more matches lower it
_MOST_PAIRS = 96  # of one row
_SEEDS = 12


@kernel
def count_votes(matches: Array, keypoints: int) -> tuple[Array, Array, Array, Array, Array]:
    """By row: its position, its votes, and its last match. By match: its weight, and the row's one before.

    A keypoint votes once for a row, and less if it matches many.
    """
    rarity = np.zeros(keypoints, float32)
    for i in range(len(matches)):
        rarity[matches[i, QUERY_KEYPOINT]] += 1
    for i in range(keypoints):
        rarity[i] = math.pow(1 + rarity[i] / _RARE, -_COMMONNESS)
    slots, count = np.full(2 * SEGMENT_ROWS, -1, np.int32), 0
    positions, votes = np.empty(len(matches), np.int64), np.zeros(len(matches), float32)
    lasts, earlier = np.full(len(matches), -1, np.int32), np.empty(len(matches), np.int32)
    weights = np.empty(len(matches), float32)
    for i in range(len(matches)):
        position, keypoint = matches[i, POSITION], matches[i, QUERY_KEYPOINT]
        slot = slots[position % len(slots)]
        if slot < 0 or positions[slot] != position:
            slot = slots[position % len(slots)] = count
            positions[count] = position
            count += 1
        weights[i] = rarity[keypoint] * (1 - matches[i, DISTANCE] / _WEIGHTLESS) ** 2
        if lasts[slot] < 0 or matches[lasts[slot], QUERY_KEYPOINT] != keypoint:
            votes[slot] += weights[i]
        earlier[i], lasts[slot] = lasts[slot], i
    return positions[:count], votes[:count], lasts[:count], weights, earlier


@kernel
def agreeing_votes(
    matches: Array, lasts: Array, weights: Array, earlier: Array, spots: Array, table: Array, starts: Array
) -> Array:
    """For the rows of some last matches: the most weight that agrees on one zoom, turn and shift."""
    scores, addresses = np.zeros(len(lasts), float32), np.empty(len(lasts), np.int64)
    for row in range(len(lasts)):
        position, i = matches[lasts[row], POSITION], lasts[row]
        segment = segment_of(starts, position)
        addresses[row] = table[segment, 0] + (position - starts[segment]) * 4 * KEYPOINTS
        while i >= 0:
            prefetch(addresses[row] + 4 * matches[i, STORED_KEYPOINT])
            i = earlier[i]
    pairs, owners = np.empty((_MOST_PAIRS, PAIR_COLUMNS)), np.empty(_MOST_PAIRS, np.int64)
    counted, stored = np.full(KEYPOINTS, -1, np.int64), np.empty(4, np.uint8)
    for row in range(len(lasts)):
        count, i = 0, lasts[row]
        while i >= 0 and count < _MOST_PAIRS:
            owners[count] = matches[i, STORED_KEYPOINT]
            source = carray(pointer(addresses[row] + 4 * owners[count]), 4, np.uint8)
            for j in range(4):
                stored[j] = source[j]
            query, mirrored = spots[matches[i, QUERY_KEYPOINT]], matches[i, MIRRORED] & 1
            write_pair(pairs[count], stored, query, mirrored, np.float64(weights[i]))
            count, i = count + 1, earlier[i]
        for seed in range(0, count, 1 + count // (2 * _SEEDS)):
            total, stamp = 0.0, row * _MOST_PAIRS + seed
            for other in range(count):
                if counted[owners[other]] != stamp and agrees(pairs, seed, other):
                    total, counted[owners[other]] = total + pairs[other, WEIGHT], stamp
            scores[row] = max(scores[row], total)
    return scores
