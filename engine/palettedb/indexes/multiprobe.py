"""Which words to look up (multi-probe, after Lv et al., 2007), and how near a signature must be in each.

A *cost* is the log of the odds against a probe's finding the keypoint. The weights are those of a logistic
regression, of true matches against clutter, on photographed pictures among real photos.
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.indexes.postings_kernels import (
    ALLOWANCE,
    CODE,
    FLIPS,
    KEYPOINT,
    LONGEST,
    LONGEST_LIST,
    MIRRORED,
    ONCE,
    SCORE_STEPS,
    SIGNATURE_BITS,
    TWICE,
    WORD_BITS,
)
from palettedb.kernels.compiling import Array, borrowing_kernel, kernel

# The log of the odds that a bit holds rises with its coefficient, and then levels off.
_ODDS_RISE, _ODDS_LEVELLING = 2.3, 0.2
_ODDS_A_WEIGHT = 1.2
_DOUBTFUL_BITS = 5  # a code's probes flip these, in every combination
_CLARITY_WORTH, _COST_WORTH, _PRIOR_WORTH = 0.97, 1.08, 0.9  # in distance
_SHORT_LIST = 192  # that the dearest probe may read
_COST_STEPS, _MOST_COST = 32, 24  # of the histogram that finds the cheapest probes
_BUCKET_BITS = 8
_TOP = uint64(63)


@kernel
def _odds(coefficients: Array) -> tuple[Array, Array]:
    """By bit: the log of the odds that it holds, and the inverse of its chance to."""
    odds, doubts = np.empty_like(coefficients), np.empty_like(coefficients)
    sizes, flat_odds, flat_doubts = coefficients.reshape(-1), odds.reshape(-1), doubts.reshape(-1)
    for i in range(len(sizes)):
        x = float32(_ODDS_RISE) * abs(sizes[i]) / (float32(1) + float32(_ODDS_LEVELLING) * abs(sizes[i]))
        power = float32(1) + x * (float32(1) + x * (float32(0.4) + x * float32(0.3)))  # about e to the x
        flat_odds[i], flat_doubts[i] = x, float32(1) + float32(1) / power
    return odds, doubts


@kernel
def _costs(odds: Array, doubts: Array, priors: Array) -> tuple[Array, Array]:
    """By code: its doubtful bits, and the cost of each combination of their flips."""
    doubtful = np.empty((len(priors), _DOUBTFUL_BITS), np.int64)
    costs, keys = np.empty((len(priors), 1 << _DOUBTFUL_BITS), float32), np.empty(WORD_BITS + 1, np.int32)
    for n in range(len(priors)):
        doubt = float32(1)
        for bit in range(WORD_BITS + 1):
            doubt *= doubts[n, bit]
            keys[bit] = np.int32(odds[n, bit] * float32(1024)) << 5 | bit
        costs[n, 0] = priors[n] + math.log(doubt)
        for round_ in range(_DOUBTFUL_BITS):
            least = keys[0]
            for bit in range(1, WORD_BITS + 1):
                least = min(least, keys[bit])
            weakest = least & 31
            doubtful[n, round_], keys[weakest] = 1 << 63 - weakest, 2**30
            for i in range(uint64(1 << round_)):
                costs[n, i + uint64(1 << round_)] = costs[n, i] + odds[n, weakest]
    return doubtful, costs


@borrowing_kernel
def _weights(odds: Array, doubts: Array) -> tuple[int, int, float]:
    """Of one code: the two masks of its bits' weights, and how much an equal signature would say."""
    once, twice, clarity = 0, 0, float32(1)
    for bit in range(len(odds)):
        weight = int(min(odds[bit] * float32(1 / _ODDS_A_WEIGHT) + float32(0.5), float32(3)))
        once, twice = once | (weight & 1) << 63 - bit, twice | (weight >> 1) << 63 - bit
    for bit in range(WORD_BITS + 1, WORD_BITS + 1 + SIGNATURE_BITS):
        clarity *= doubts[bit]
    return once, twice, SIGNATURE_BITS * math.log(2) - math.log(clarity)


@kernel
def probes_of(
    coefficients: Array, codes: Array, priors: Array, mirror_bits: np.uint64, most: int, slack: float
) -> Array:
    """int64 (probe, column): the `most` cheapest probes, in about the order of their words.

    `coefficients` (keypoint, bit) and `codes` are from `hamming.encode`, and `priors` are the keypoints' own
    costs.
    """
    odds, doubts = _odds(coefficients)
    doubtful, costs = _costs(odds, doubts, priors)
    tally = np.zeros(_COST_STEPS * _MOST_COST + 1, np.int64)
    for cost in costs.reshape(-1):
        tally[uint64(np.int32(min(cost, float32(_MOST_COST)) * float32(_COST_STEPS)))] += 1
    steps = count = 0
    while steps < len(tally) - 1 and count + tally[steps] <= max(most, tally[steps] * (count == 0)):
        steps, count = steps + 1, count + tally[steps]
    limit, size = float32(steps / _COST_STEPS), 0
    probes, places = np.empty((count, MIRRORED + 1), np.int64), np.zeros((1 << _BUCKET_BITS) + 1, np.int64)
    for n in range(len(codes)):
        if costs[n, 0] >= limit:
            continue
        once, twice, clarity = _weights(odds[n], doubts[n])
        for i in range(costs.shape[1]):
            if costs[n, i] >= limit:
                continue
            flips, probe, size = 0, probes[size], size + 1
            for round_ in range(_DOUBTFUL_BITS):
                flips |= doubtful[n, round_] * (i >> round_ & 1)
            code = codes[n] ^ uint64(flips)
            probe[KEYPOINT], probe[MIRRORED] = n, not code >> _TOP
            probe[CODE] = code if code >> _TOP else code ^ mirror_bits
            probe[FLIPS], probe[ONCE], probe[TWICE] = flips, once, twice
            allowance = _CLARITY_WORTH * clarity - _COST_WORTH * costs[n, i] - _PRIOR_WORTH * priors[n]
            probe[ALLOWANCE] = SCORE_STEPS * (allowance + slack)
            probe[LONGEST] = min(_SHORT_LIST * math.exp(limit - costs[n, i]), LONGEST_LIST)
            places[1 + _bucket(probe[CODE])] += 1
    for bucket in range(len(places) - 1):
        places[bucket + 1] += places[bucket]
    ordered = np.empty((size, MIRRORED + 1), np.int64)
    for p in range(size):
        bucket = _bucket(probes[p, CODE])
        for column in range(MIRRORED + 1):
            ordered[places[bucket], column] = probes[p, column]
        places[bucket] += 1
    return ordered


@kernel
def _bucket(code: int) -> int:
    return code >> 63 - _BUCKET_BITS & (1 << _BUCKET_BITS) - 1
