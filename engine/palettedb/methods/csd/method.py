"""Ranking by colour shares s and one spatial measure v:

    distance = sum over colours of |s - s'| ** r1 + weight * (min(s, s') * unlike) ** r2
    unlike = sum |v - v'| / sum (v + v'), from 0 to 1

So the spatial term counts the area that both pictures give to a colour but arrange differently. It is
never negative, which makes the share term an exact filter.
"""

from collections.abc import Callable, Mapping

import numpy as np

from palettedb.indexes.lower_bounds import REHEARSAL_ROWS, contenders, powers
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.raster import COLORS
from palettedb.methods.base import USUAL, Found, Method, Parameter, QueryFrame, Weights, best
from palettedb.methods.csd.feature import CSD
from palettedb.methods.csd.kernels import PIXELS, add_terms, compare, fill_share_terms
from palettedb_core.options import QueryOptions


class CsdMethod(Method):
    needs = ("csd",)

    def __init__(self, name: str, column: str, r1: float, r2: float, weight: float) -> None:
        self.name, self.column = name, column
        self.parameters = (
            Parameter("r1", r1, 0.0, 2.0),
            Parameter("r2", r2, 0.0, 2.0),
            Parameter("weight", weight, 0.0, 2.0),
        )

    def accepts(self, weights: Weights) -> bool:
        return weights["r1"] > 0 and weights["r2"] > 0

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        row = query.described(CSD)
        positions, distances = contenders(
            share_terms(row, view, weights),
            k,
            lambda positions: self.distances(row, view, positions, weights),
        )
        return best(positions, _scores(distances, weights), k)

    def rehearse(self, query: QueryFrame, view: View, k: int) -> Callable[[Weights], list[Found]]:
        if view.count > REHEARSAL_ROWS:
            return super().rehearse(query, view, k)
        positions = np.flatnonzero(view.allowed)
        terms = self._terms(query.described(CSD), view, positions)
        return lambda weights: best(positions, _scores(_distances(*terms, weights), weights), k)

    def distances(self, row: Mapping[str, Array], view: View, positions: Array, weights: Weights) -> Array:
        """The full distance from a described picture to each of the positions."""
        return _distances(*self._terms(row, view, positions), weights)

    def _terms(self, row: Mapping[str, Array], view: View, positions: Array) -> tuple[Array, Array]:
        return compare(
            row["csd.count"].astype(np.int32),
            row[self.column].astype(np.int32),
            view.segments.gather("csd.count", positions).astype(np.int32),
            view.segments.gather(self.column, positions).astype(np.int32),
        )


CSD_METHODS = (
    CsdMethod("csd1", "csd.spread", r1=0.4, r2=0.6, weight=1.5),
    CsdMethod("csd2", "csd.scatter", r1=0.4, r2=0.6, weight=1.25),
    CsdMethod("csd3", "csd.profile", r1=0.4, r2=0.6, weight=1.0),
)


def share_terms(row: Mapping[str, Array], view: View, weights: Weights) -> Array:
    """The fast filter: the share term of each position, or infinity where it is not allowed."""
    bounds = np.empty(len(view.allowed), np.float32)
    table, starts = view.segments.table("csd.count"), view.segments.starts
    own = row["csd.count"].astype(np.int32)
    fill_share_terms(table, starts, view.allowed, own, powers(PIXELS, weights["r1"])[1], bounds)
    return bounds


def _distances(gaps: Array, rearranged: Array, weights: Weights) -> Array:
    shares = powers(PIXELS, weights["r1"])[0]
    return add_terms(gaps, rearranged, shares, float(weights["r2"]), float(weights["weight"]))


def _scores(distances: Array, weights: Weights) -> Array:
    """One half is the score of a difference of a sixteenth in every share, under any weights."""
    scores: Array = 1 / (1 + distances / COLORS ** (1 - weights["r1"]))
    return scores
