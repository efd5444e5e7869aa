"""Ranking by equation 3.4.

Distances here are the paper's divided by 3 * 4 ** (1 / r2) * BLOCKS ** (r1 + 1) / 8. That is the same for
every pair, and puts any weights on one scale: a colour that covers one picture and is absent from the
other adds about 1.
"""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from palettedb.compiled import Array, carray, kernel, pointer, strict_kernel
from palettedb.methods.base import Found, Method, Parameter, Query, Weights, best
from palettedb.methods.gmrf.feature import BLOCKS, ENVELOPE_STEPS, GMRF
from palettedb.methods.pruning import REHEARSAL_ROWS, contenders, powers
from palettedb.methods.rgb import COLORS
from palettedb.view import View

_FULL_THETA = 3 * BLOCKS / 8  # one direction of a flat picture, over the three channels
_BITS_OF_ONE = 0x3F800000  # as a float32
_MOST_OVERSHOOT = 1.062  # of 1 + f over 2 ** f, for f from 0 to 1


class GmrfMethod(Method):
    name = "gmrf"
    parameters = (Parameter("r1", 1.65, 0.0, 2.0), Parameter("r2", 0.5, 0.0, 2.0))

    def accepts(self, weights: Weights) -> bool:
        return weights["r2"] > 0

    def search(self, query: Query, view: View, k: int, weights: Weights, exact: bool) -> list[Found]:
        row = query.described(GMRF)

        def measure(positions: Array) -> Array:
            gaps, own, others = _compared(row, view, positions)
            return _distances(gaps, _textures(gaps, own, others, float(weights["r2"])), weights["r1"])

        positions, distances = contenders(lower_bounds(row, view, weights), k, measure)
        return best(positions, _scores(distances, weights["r1"]), k)

    def rehearse(self, query: Query, view: View, k: int) -> Callable[[Weights], list[Found]]:
        if view.count > REHEARSAL_ROWS:
            return super().rehearse(query, view, k)
        row, positions = query.described(GMRF), np.flatnonzero(view.allowed)
        gaps, own, others = _compared(row, view, positions)

        @cache
        def textures(r2: float) -> Array:
            return _textures(gaps, own, others, float(r2)).astype(np.float32)

        def search(weights: Weights) -> list[Found]:
            distances = _distances(gaps, textures(weights["r2"]), weights["r1"])
            return best(positions, _scores(distances, weights["r1"]), k)

        return search


def lower_bounds(row: Mapping[str, Array], view: View, weights: Weights) -> Array:
    """At most the distance to each position, or infinity where it is not allowed."""
    bounds = np.empty(len(view.allowed), np.float32)
    table, starts = view.segments.table("gmrf.outline"), view.segments.starts
    own = row["gmrf.outline"].astype(np.int32)
    _bound(table, starts, view.allowed, own, np.float32(weights["r1"]), bounds)
    return bounds


def _compared(row: Mapping[str, Array], view: View, positions: Array) -> tuple[Array, Array, Array]:
    """|A - A'| as (row, colour), the query's theta as float64, and that of each position."""
    counts = view.segments.gather("gmrf.outline", positions)[:, 0].astype(np.int16)
    gaps = np.abs(counts - row["gmrf.outline"][0].astype(np.int16))
    return gaps, row["gmrf.theta"].astype(np.float64), view.segments.gather("gmrf.theta", positions)


def _distances(gaps: Array, textures: Array, r1: float) -> Array:
    distances: Array = (powers(BLOCKS, r1)[0][gaps] * textures).sum(axis=1)
    return distances


def _scores(distances: Array, r1: float) -> Array:
    """The root turns a distance into a length in shares of the picture; a quarter scores one half."""
    scores: Array = 1 / (1 + 4 * distances ** (1 / (r1 + 1)))
    return scores


@strict_kernel
def _textures(gaps: Array, own: Array, others: Array, r2: float) -> Array:
    """(row, colour): the sum over channels of (mean over directions of |difference| ** r2) ** (1 / r2)."""
    out = np.zeros(gaps.shape)
    for row in range(len(gaps)):
        for color in range(COLORS):
            if gaps[row, color] == 0:
                continue
            for channel in range(3):
                total = 0.0
                for direction in range(4):
                    difference = abs(others[row, color, channel, direction] - own[color, channel, direction])
                    total += np.sqrt(difference) if r2 == 0.5 else difference**r2
                mean = total / 4
                out[row, color] += (mean * mean if r2 == 0.5 else mean ** (1 / r2)) / _FULL_THETA
    return out


@kernel
def _rough_power(share: np.float32, exponent: np.float32) -> np.float32:
    """At most _MOST_OVERSHOOT * share ** exponent. Unlike a table, this vectorises without a gather.

    A float's bits, read as an integer, are a logarithm drawn in chords under the true curve.
    """
    logarithm = np.float32(np.int32(np.float32(share).view(np.int32) - _BITS_OF_ONE))
    return np.int32(np.int32(logarithm * exponent) + _BITS_OF_ONE).view(np.float32)


@kernel
def _bound(table: Array, starts: Array, allowed: Array, own: Array, r1: np.float32, out: Array) -> None:
    """A power mean is at least its least term, and that is at least the gap between the two envelopes."""
    scale = np.float32(1 / (ENVELOPE_STEPS * _FULL_THETA * _MOST_OVERSHOOT))
    counts, least, greatest = own[0], own[1], own[2]
    for segment in range(len(table)):
        outlines = carray(pointer(table[segment, 0]), (table[segment, 1], 3, COLORS), np.uint16)
        wanted, bounds = allowed[starts[segment] :], out[starts[segment] :]
        for row in range(len(outlines)):
            if not wanted[row]:
                bounds[row] = np.inf
                continue
            total = np.float32(0)
            for color in range(len(counts)):
                above = np.int32(outlines[row, 1, color] - greatest[color])
                below = np.int32(least[color] - outlines[row, 2, color])
                gap = np.float32(max(above, below, np.int32(0)))
                blocks = abs(np.float32(np.int32(outlines[row, 0, color] - counts[color])))
                power = _rough_power(max(blocks, np.float32(1)) * np.float32(1 / BLOCKS), r1)
                total += gap * power * min(blocks, np.float32(1))
            bounds[row] = total * scale
