"""What `similar` stores, and how it shortlists and scores."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from palettedb.indexes import ivf, joint_ivf
from palettedb.indexes.postings import GROWTH
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import (
    USUAL,
    Feature,
    Found,
    Method,
    Palettes,
    Parameter,
    QueryFrame,
    Weights,
    best,
)
from palettedb.methods.similar import vector
from palettedb.methods.similar.fit import fitted_arrays
from palettedb.methods.similar.histograms import histograms
from palettedb.methods.similar.kernels.projection import (
    DIMS,
    codes_of,
    part_distances,
    part_scores,
)
from palettedb.methods.similar.vector import PART_WEIGHTS
from palettedb.pictures.picture import Picture
from palettedb_core.options import QueryOptions
from palettedb_storage import Members

VECTOR = "similar.vector"
CELLS = "similar.cells"

EXACT_ROWS = 4096  # up to this many allowed rows, every full vector is read
BUDGET = 64  # codes compared in a larger collection, times the square root of its rows
_MANY_ROWS = 1_000_000  # past which that grows as slowly as the keypoints' probes do
SHORTLIST = 300  # full vectors read after that, besides two for each hit asked for

_SCATTERED_ROWS = 24_000


class SimilarFeature(Feature):
    name = "similar"
    version = 2
    columns: ClassVar = {VECTOR: ("i1", (DIMS,))}
    unverified = (VECTOR, f"{CELLS}.vectors", f"{CELLS}.entries")
    uses_palettes = is_joined = True

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {VECTOR: vector.vector_of(histograms(picture.pixels, palettes[vector.PALETTE]), palettes)}

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        vectors = np.require(columns[VECTOR], requirements=("C", "W"))
        return ivf.build(CELLS, codes_of(vectors, vector.STORED_STRETCH, palettes[vector.CODE_AXES]))

    def join(self, members: Members) -> Iterator[tuple[str, Array]]:
        return joint_ivf.join(CELLS, members)

    def fit(self, pictures: Sequence[Picture], seed: int) -> dict[str, Array]:
        return fitted_arrays([picture.pixels for picture in pictures], seed)


SIMILAR_FEATURE = SimilarFeature()


class Similar(Method):
    """The score is ((1 + c) / 2)², where c is the weighted mean of the three parts' cosines."""

    name = "similar"
    needs = ("similar",)
    parameters = (  # against colour, which weighs 1
        Parameter("texture", PART_WEIGHTS[1], 0.0, 2.0),
        Parameter("layout", PART_WEIGHTS[2], 0.0, 1.0),
    )

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        parts = _part_weights(weights)
        if options.exact or view.count <= EXACT_ROWS:
            positions = np.flatnonzero(view.allowed)
        else:
            positions = shortlist(query, view, k, parts)
        return best(positions, part_scores(_distances(query, view, positions), parts), k)

    def scorer(self, query: QueryFrame, view: View, positions: Array) -> Callable[[Weights], Array]:
        """The scores of some rows, under any weights."""
        distances = _distances(query, view, positions)
        return lambda weights: part_scores(distances, _part_weights(weights))

    def rehearse(self, query: QueryFrame, view: View, k: int) -> Callable[[Weights], list[Found]]:
        if view.count <= EXACT_ROWS:
            positions = np.flatnonzero(view.allowed)
        else:
            corners = [(1, 0, 0), (1, 2, 0), (1, 0, 1), (1, 2, 1), PART_WEIGHTS]
            positions = np.unique(np.hstack([shortlist(query, view, k, np.array(c)) for c in corners]))
        distances = _distances(query, view, positions)
        # A row that k others beat in every part cannot be a hit under any weights.
        leaders = distances[np.argsort(distances.sum(axis=1))[:k]]
        possible = (distances <= leaders.max(axis=0)).any(axis=1)
        positions, distances = positions[possible], distances[possible]
        return lambda weights: best(positions, part_scores(distances, _part_weights(weights)), k)


SIMILAR = Similar()


def _part_weights(weights: Weights) -> Array:
    return np.array([1.0, weights["texture"], weights["layout"]])


def _own_vector(query: QueryFrame) -> Array:
    return np.array(query.described(SIMILAR_FEATURE)[VECTOR])  # a stored row is read-only


def shortlist(query: QueryFrame, view: View, k: int, parts: Array) -> Array:
    code = codes_of(
        _own_vector(query)[None], vector.stretch(*parts.tolist()), query.palettes[vector.CODE_AXES]
    )
    rows = len(view.allowed)
    most = round(BUDGET * math.isqrt(min(rows, _MANY_ROWS)) * max(rows / _MANY_ROWS, 1) ** GROWTH)
    # Reading scattered rows is slow, so only a filter that leaves few of them skips the cells.
    budget = min(most, max(view.count * 3 // 4, _SCATTERED_ROWS)) + 50 * k
    return ivf.nearest(view, CELLS, code, SHORTLIST + 2 * k, budget)[0]


def _distances(query: QueryFrame, view: View, positions: Array) -> Array:
    return part_distances(view.segments.table(VECTOR), view.segments.starts, positions, _own_vector(query))
