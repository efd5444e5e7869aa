"""From matched keypoints to the rows that share the most of them, in one arrangement.

Each posting's tag holds its keypoint's place, size and direction, coarsely. So a match implies a zoom, a
turn and a shift, and only those of a row that agree on them add up (Jégou, Douze and Schmid, 2008).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from palettedb.indexes.postings_kernels import POSITION, QUERY_KEYPOINT, SCORE, SCORE_STEPS, SIDE, TAG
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

_RECENT = 24  # matches of a row that a new one is compared with
_KEYPOINT, _SIDE, _TURN, _ZOOM, _X, _Y, _EARLIER, _POSITION = range(8)  # what a match implies


class VoteWeights(NamedTuple):
    """Fitted constants."""

    least_score: float  # that any match has, in distance
    rare: float  # matches, up to which a keypoint keeps most of its weight
    mirrored_share: float  # few pictures are, and half of the clutter is
    turn_slack: float  # in 256ths of a turn
    zoom_slack: float  # in _ZOOM_STEPS
    place_slack: float  # squared stored pixels
    span_slack: float  # the part of two matches' squared distance apart
    overlap: float  # squared stored pixels; nearer keypoints show one thing, and agree anyway
    support: float  # what a match that agrees adds, against its own vote


@borrowing_kernel
def _agreement(implied: Array, i: int, j: np.uint64, keypoints: Array, weights: VoteWeights) -> float:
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
    agrees = (dx != 0 or dy != 0) and miss < weights.place_slack * zoom * zoom + weights.span_slack * span
    return span / (span + weights.overlap * zoom * zoom) if agrees else 0.0


@kernel
def most_voted(matches: Array, keypoints: Array, weights: VoteWeights, count: int) -> Array:
    """int64 keys of the `count` best rows, best first, each with its position in the low half.

    `matches` are from `postings.matches`, and `keypoints` are the query's rows of (x, y, sigma, angle).
    """
    rarity, shapes = np.zeros(len(keypoints), float32), np.empty((len(keypoints), 2), np.int32)
    for i in range(len(matches)):
        rarity[uint64(matches[i, QUERY_KEYPOINT])] += 1
    for keypoint in range(len(keypoints)):
        rarity[keypoint] = 1 / math.sqrt(1 + rarity[keypoint] / weights.rare)
        shapes[keypoint, 0] = round(keypoints[keypoint, 3] * 128 / math.pi)
        shapes[keypoint, 1] = round(_ZOOM_STEPS * math.log2(keypoints[keypoint, 2]))
    implied, votes = np.empty((len(matches), 8), np.int32), np.empty((len(matches), 2), float32)
    bits = 2 + int(math.log2(len(matches) + 1))
    lasts = np.zeros(1 << bits, np.int32)  # a hash table of each row's latest match, counted from 1
    turn_slack, zoom_slack = int(weights.turn_slack), int(weights.zoom_slack)
    for i in range(len(matches)):
        position, n, side = matches[i, POSITION], uint64(matches[i, QUERY_KEYPOINT]), matches[i, SIDE]
        tag, slot = matches[i, TAG], uint64(np.uint32(position * 0x9E3779B1)) >> uint64(32 - bits)
        turn = shapes[n, 0] - side * TAG_TURN * (tag & 31) & 255
        stored_size = TAG_SMALLEST + (tag >> 5 & 7) * TAG_SIZE + TAG_SIZE // 2
        zoom = shapes[n, 1] - stored_size // (SIZE_STEPS // _ZOOM_STEPS)
        implied[i, _KEYPOINT], implied[i, _SIDE], implied[i, _TURN], implied[i, _ZOOM] = n, side, turn, zoom
        implied[i, _X], implied[i, _Y], implied[i, _POSITION] = (
            tag >> 8 & 15,
            side * (tag >> 12 & 15),
            position,
        )
        score = weights.least_score + matches[i, SCORE] / SCORE_STEPS
        votes[i, 0] = votes[i, 1] = rarity[n] * score * (1 if side > 0 else weights.mirrored_share)
        while lasts[slot] and implied[uint64(lasts[slot] - 1), _POSITION] != position:
            slot = slot + uint64(1) & uint64(len(lasts) - 1)
        earlier = implied[i, _EARLIER] = lasts[slot] - 1
        lasts[slot] = i + 1
        for _ in range(_RECENT):
            if earlier < 0:
                break
            j, earlier = uint64(earlier), implied[uint64(earlier), _EARLIER]
            is_alike = (abs(np.int8(implied[j, _TURN] - turn)) <= turn_slack) & (implied[j, _SIDE] == side)
            if is_alike & (abs(implied[j, _ZOOM] - zoom) <= zoom_slack):
                share = weights.support * _agreement(implied, i, j, keypoints, weights)
                votes[i, 1] += share * votes[j, 0]
                votes[j, 1] += share * votes[i, 0]
    keys, size = np.empty(len(matches) + 1, np.int64), uint64(0)
    for i in range(len(matches) - 1, -1, -1):  # a row's best vote passes back to its first match
        earlier = implied[i, _EARLIER]
        j = uint64(earlier if earlier >= 0 else i)
        votes[j, 1] = max(votes[j, 1], votes[i, 1])
        keys[size] = 2**30 - np.int64(256 * votes[i, 1]) << 32 | implied[i, _POSITION]
        size += uint64(earlier < 0)
    return smallest(keys[:size], count)
