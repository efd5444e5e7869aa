"""From matched keypoints to the rows that share the most of them, in one arrangement.

Each posting's tag holds its keypoint's place, size and direction, coarsely. So a match implies a zoom, a
turn and a shift, and only those of a row that agree on them add up (Jégou, Douze and Schmid, 2008).
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.indexes.postings_kernels import (
    KEYPOINT,
    MIRRORED,
    MIRRORED_BIT,
    PROBE_SHIFT,
    ROW_MASK,
    SCORE_SHIFT,
    SCORE_STEPS,
    TAG_SHIFT,
)
from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.heaps import smallest
from palettedb.methods.copies.features.columns import (
    PLACE_STEPS,
    SIZE_STEPS,
    TAG_PLACE,
    TAG_SIZE,
    TAG_SMALLEST,
    TAG_TURN,
)

_CELL = TAG_PLACE / PLACE_STEPS  # pixels
_ZOOM_STEPS = 16  # to a doubling
_TURNS = np.exp(2j * np.pi * np.arange(256) / 256).astype(np.complex64)
_ZOOMS = (2 ** ((np.arange(256) - 128) / _ZOOM_STEPS)).astype(float32)

_LEAST_SCORE = 6.0  # that any match has, in distance
_RARE = 8.0  # matches, up to which a keypoint keeps most of its weight
_MIRRORED_SHARE = 0.75  # few pictures are, and half of the clutter is
_TURN_SLACK, _ZOOM_SLACK = 28, 12
_PLACE_SLACK, _SPAN_SLACK = 60.0, 0.07  # squared stored pixels, and the part of their squared distance apart
_OVERLAP = 100.0  # squared stored pixels; nearer keypoints show one thing, and agree anyway
_RECENT = 24  # matches of a row that a new one is compared with
_PROBE_MASK = (1 << SCORE_SHIFT - PROBE_SHIFT) - 1
_KEYPOINT, _SIDE, _TURN, _ZOOM, _X, _Y, _EARLIER = range(7)  # what a match implies


@borrowing_kernel
def _agreement(implied: Array, i: int, j: np.uint64, keypoints: Array) -> float:
    """From 0 to 1, how well two matches of about one zoom and turn agree on a shift."""
    zoom = _ZOOMS[(implied[i, _ZOOM] + implied[j, _ZOOM]) // 2 + 128 & 255]
    turn = _TURNS[implied[i, _TURN] + np.int8(implied[j, _TURN] - implied[i, _TURN]) // 2 & 255]
    dx, dy = (
        (implied[j, _X] - implied[i, _X]) * _CELL * zoom,
        (implied[j, _Y] - implied[i, _Y]) * _CELL * zoom,
    )
    first, second = uint64(implied[i, _KEYPOINT]), uint64(implied[j, _KEYPOINT])
    x, y = keypoints[second, 0] - keypoints[first, 0], keypoints[second, 1] - keypoints[first, 1]
    miss = (turn.real * dx - turn.imag * dy - x) ** 2 + (turn.imag * dx + turn.real * dy - y) ** 2
    span = x * x + y * y
    agrees = (dx != 0 or dy != 0) and miss < _PLACE_SLACK * zoom * zoom + _SPAN_SLACK * span
    return span / (span + _OVERLAP * zoom * zoom) if agrees else 0.0


@kernel
def most_voted(
    matches: Array, bounds: Array, starts: Array, probes: Array, keypoints: Array, count: int
) -> Array:
    """int64 keys of the `count` best rows, best first, each with its position in the low half.

    `matches` and `bounds` are from `postings.matches`, and `keypoints` are the query's rows of (x, y, sigma,
    angle).
    """
    rarity, shapes = np.zeros(len(keypoints), float32), np.empty((len(keypoints), 2), np.int32)
    for match in matches:
        rarity[probes[uint64(match >> PROBE_SHIFT & _PROBE_MASK), KEYPOINT]] += 1
    for keypoint in range(len(keypoints)):
        rarity[keypoint] = 1 / math.sqrt(1 + rarity[keypoint] / _RARE)
        shapes[keypoint, 0] = round(keypoints[keypoint, 3] * 128 / math.pi)
        shapes[keypoint, 1] = round(_ZOOM_STEPS * math.log2(keypoints[keypoint, 2]))
    longest = 0
    for segment in range(len(bounds) - 1):
        longest = max(longest, bounds[segment + 1] - bounds[segment])
    implied, votes = np.empty((longest, 8), np.int32), np.empty((longest, 2), float32)
    lasts, keys, size = np.zeros(ROW_MASK + 1, np.int32), np.empty(len(matches) + 1, np.int64), uint64(0)
    for segment in range(len(bounds) - 1):
        first = bounds[segment]
        for i in range(uint64(bounds[segment + 1] - first)):
            match = matches[uint64(first) + i]
            probe, row, tag = (
                uint64(match >> PROBE_SHIFT & _PROBE_MASK),
                uint64(match & ROW_MASK),
                match >> TAG_SHIFT,
            )
            n, side = (
                uint64(probes[probe, KEYPOINT]),
                1 - 2 * (probes[probe, MIRRORED] ^ match >> MIRRORED_BIT & 1),
            )
            turn = shapes[n, 0] - side * TAG_TURN * (tag & 31) & 255
            stored_size = TAG_SMALLEST + (tag >> 5 & 7) * TAG_SIZE + TAG_SIZE // 2
            zoom = shapes[n, 1] - stored_size // (SIZE_STEPS // _ZOOM_STEPS)
            implied[i, _KEYPOINT], implied[i, _SIDE], implied[i, _TURN], implied[i, _ZOOM] = (
                n,
                side,
                turn,
                zoom,
            )
            implied[i, _X], implied[i, _Y] = tag >> 8 & 15, side * (tag >> 12 & 15)
            score = _LEAST_SCORE + (match >> SCORE_SHIFT) / SCORE_STEPS
            votes[i, 0] = votes[i, 1] = rarity[n] * score * (1 if side > 0 else _MIRRORED_SHARE)
            earlier = implied[i, _EARLIER] = lasts[row] - first - 1  # negative if it is an earlier segment's
            lasts[row] = first + np.int64(i) + 1
            for _ in range(_RECENT):
                if earlier < 0:
                    break
                j, earlier = uint64(earlier), implied[uint64(earlier), _EARLIER]
                is_alike = (abs(np.int8(implied[j, _TURN] - turn)) <= _TURN_SLACK) & (
                    implied[j, _SIDE] == side
                )
                if is_alike & (abs(implied[j, _ZOOM] - zoom) <= _ZOOM_SLACK):
                    share = _agreement(implied, i, j, keypoints)
                    votes[i, 1] += share * votes[j, 0]
                    votes[j, 1] += share * votes[i, 0]
        for i in range(uint64(bounds[segment + 1] - first)):
            earlier, row = implied[i, _EARLIER], matches[uint64(first) + i] & ROW_MASK
            votes[i, 1] = max(votes[i, 1], votes[uint64(earlier) if earlier >= 0 else i, 1])
            keys[size] = 2**30 - np.int64(256 * votes[i, 1]) << 32 | starts[segment] + row
            size += uint64(lasts[uint64(row)] == first + np.int64(i) + 1)
    return smallest(keys[:size], count)
