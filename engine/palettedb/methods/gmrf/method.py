"""Ranking by equation 3.4.

Distances here are the paper's divided by 3 * 4 ** (1 / r2) * BLOCKS ** (r1 + 1) / 8. That is the same for
every pair, and puts any weights on one scale: a colour that covers one picture and is absent from the
other adds about 1.
"""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from palettedb.indexes.lower_bounds import REHEARSAL_ROWS, contenders, powers
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import USUAL, Found, Method, Parameter, QueryFrame, Weights, best
from palettedb.methods.gmrf.feature import GMRF
from palettedb.methods.gmrf.kernels import BLOCKS, fill_bounds, texture_gaps
from palettedb_core.options import QueryOptions


class GmrfMethod(Method):
    name = "gmrf"
    needs = ("gmrf",)
    parameters = (Parameter("r1", 1.65, 0.0, 2.0), Parameter("r2", 0.5, 0.0, 2.0))

    def accepts(self, weights: Weights) -> bool:
        return weights["r2"] > 0

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        row = query.described(GMRF)

        def measure(positions: Array) -> Array:
            gaps, own, others = _compared(row, view, positions)
            return _distances(gaps, texture_gaps(gaps, own, others, float(weights["r2"])), weights["r1"])

        positions, distances = contenders(lower_bounds(row, view, weights), k, measure)
        return best(positions, _scores(distances, weights["r1"]), k)

    def rehearse(self, query: QueryFrame, view: View, k: int) -> Callable[[Weights], list[Found]]:
        if view.count > REHEARSAL_ROWS:
            return super().rehearse(query, view, k)
        row, positions = query.described(GMRF), np.flatnonzero(view.allowed)
        gaps, own, others = _compared(row, view, positions)

        @cache
        def textures(r2: float) -> Array:
            return texture_gaps(gaps, own, others, float(r2)).astype(np.float32)

        def search(weights: Weights) -> list[Found]:
            distances = _distances(gaps, textures(weights["r2"]), weights["r1"])
            return best(positions, _scores(distances, weights["r1"]), k)

        return search


def lower_bounds(row: Mapping[str, Array], view: View, weights: Weights) -> Array:
    """At most the distance to each position, or infinity where it is not allowed."""
    bounds = np.empty(len(view.allowed), np.float32)
    table, starts = view.segments.table("gmrf.outline"), view.segments.starts
    own = row["gmrf.outline"].astype(np.int32)
    fill_bounds(table, starts, view.allowed, own, np.float32(weights["r1"]), bounds)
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
