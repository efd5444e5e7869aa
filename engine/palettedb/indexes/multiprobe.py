"""Which words to look up (multi-probe, after Lv et al., 2007), and how near a signature must be in each.

A *cost* is the log of the odds against a probe's finding the keypoint.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from palettedb.indexes.postings_kernels import (
    ALLOWANCE,
    CODE,
    COST,
    COST_STEPS,
    FLIPS,
    KEYPOINT,
    MIRRORED,
    ONCE,
    PROBE_COLUMNS,
    SCORE_STEPS,
    SIGNATURE_BITS,
    TWICE,
    WORD_BITS,
)
from palettedb.kernels.compiling import Array, borrowing_kernel, kernel

_DOUBTFUL_BITS = 5  # a code's probes flip these, in every combination
_MOST_COST = 24
_TOP = uint64(63)


class ProbeWeights(NamedTuple):
    """Fitted constants. A *worth* is in a signature's distance."""

    odds_rise: float  # of the log of the odds that a bit holds, with its coefficient
    odds_levelling: float
    odds_a_weight: float  # for each unit that a differing bit counts
    prior_cost: float
    depth_cost: float  # of each halving of a word's list into leaves
    clarity_worth: float
    cost_worth: float
    prior_worth: float
    length_cost: float  # for each unit of the log of a list's length


class Probes(NamedTuple):
    table: Array  # int64 (probe, column), cheapest first
    odds: Array  # by keypoint and bit: the log of the odds that it holds
    doubts: Array  # and the inverse of its chance to
    dearest: float  # they all cost less


@kernel
def _odds(coefficients: Array, rise: float, levelling: float) -> tuple[Array, Array]:
    """By bit: the log of the odds that it holds, and the inverse of its chance to."""
    odds, doubts = np.empty_like(coefficients), np.empty_like(coefficients)
    sizes, flat_odds, flat_doubts = coefficients.reshape(-1), odds.reshape(-1), doubts.reshape(-1)
    for i in range(len(sizes)):
        x = float32(rise) * abs(sizes[i]) / (float32(1) + float32(levelling) * abs(sizes[i]))
        power = float32(1) + x * (float32(1) + x * (float32(0.4) + x * float32(0.3)))  # about e to the x
        flat_odds[i], flat_doubts[i] = x, float32(1) + float32(1) / power
    return odds, doubts


@kernel
def _costs(odds: Array, doubts: Array, priors: Array, prior_cost: float) -> tuple[Array, Array]:
    """By code: its doubtful bits, and the cost of each combination of their flips."""
    doubtful = np.empty((len(priors), _DOUBTFUL_BITS), np.int64)
    costs, keys = np.empty((len(priors), 1 << _DOUBTFUL_BITS), float32), np.empty(WORD_BITS + 1, np.int32)
    for n in range(len(priors)):
        doubt = float32(1)
        for bit in range(WORD_BITS + 1):
            doubt *= doubts[n, bit]
            keys[bit] = np.int32(odds[n, bit] * float32(1024)) << 5 | bit
        costs[n, 0] = prior_cost * priors[n] + math.log(doubt)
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
def _weights(odds: Array, doubts: Array, odds_a_weight: float) -> tuple[int, int, float]:
    """Of one code: the two masks of its bits' weights, and how much an equal signature would say."""
    once, twice, clarity = 0, 0, float32(1)
    for bit in range(len(odds)):
        weight = int(min(odds[bit] * float32(1 / odds_a_weight) + float32(0.5), float32(3)))
        once, twice = once | (weight & 1) << 63 - bit, twice | (weight >> 1) << 63 - bit
    for bit in range(WORD_BITS + 1, WORD_BITS + 1 + SIGNATURE_BITS):
        clarity *= doubts[bit]
    return once, twice, SIGNATURE_BITS * math.log(2) - math.log(clarity)


@kernel
def cheapest(costs: Array, most: int) -> tuple[float, int]:
    """A cost that up to `most` of some float32 costs are under, or more that tie, and how many are."""
    tally = np.zeros(COST_STEPS * _MOST_COST + 1, np.int64)
    for cost in costs:
        tally[uint64(np.int32(min(max(cost, float32(0)), float32(_MOST_COST)) * float32(COST_STEPS)))] += 1
    steps = count = 0
    while steps < len(tally) - 1 and count + tally[steps] <= max(most, tally[steps] * (count == 0)):
        steps, count = steps + 1, count + tally[steps]
    return steps / COST_STEPS, count


@kernel
def probes_of(
    coefficients: Array,
    codes: Array,
    priors: Array,
    mirror_bits: np.uint64,
    weights: ProbeWeights,
    most: int,
    slack: float,
) -> Probes:
    """The `most` cheapest probes.

    `coefficients` (keypoint, bit) and `codes` are from `hamming.encode`, and `priors` are the keypoints' own
    costs.
    """
    odds, doubts = _odds(coefficients, weights.odds_rise, weights.odds_levelling)
    doubtful, costs = _costs(odds, doubts, priors, weights.prior_cost)
    (limit, count), size = cheapest(costs.reshape(-1), most), 0
    probes, places = (
        np.empty((count, PROBE_COLUMNS), np.int64),
        np.zeros(COST_STEPS * _MOST_COST + 1, np.int64),
    )
    for n in range(len(codes)):
        if costs[n, 0] >= limit:
            continue
        once, twice, clarity = _weights(odds[n], doubts[n], weights.odds_a_weight)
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
            probe[COST] = COST_STEPS * max(costs[n, i], 0)
            allowance = (
                weights.clarity_worth * clarity
                - weights.cost_worth * costs[n, i]
                - weights.prior_worth * priors[n]
            )
            probe[ALLOWANCE] = SCORE_STEPS * (allowance + slack)
            places[1 + probe[COST]] += 1
    for bucket in range(len(places) - 1):
        places[bucket + 1] += places[bucket]
    ordered = np.empty((size, PROBE_COLUMNS), np.int64)
    for p in range(size):
        bucket = probes[p, COST]
        for column in range(PROBE_COLUMNS):
            ordered[places[bucket], column] = probes[p, column]
        places[bucket] += 1
    return Probes(ordered, odds, doubts, limit)
