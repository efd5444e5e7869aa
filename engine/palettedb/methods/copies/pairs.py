"""Finds and judges pairs among stored pictures, in a way that does not depend on when each was stored."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from palettedb.indexes import ivf
from palettedb.indexes.postings import ProbeLimits
from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.methods.base import Found, Weights
from palettedb.methods.copies import same
from palettedb.methods.copies.alignment.candidates import aligned_to_map, candidates
from palettedb.methods.copies.alignment.in_place import TOO_SMALL_A_PART
from palettedb.methods.copies.alignment.refinement import LEAST_FIT
from palettedb.methods.copies.features.feature import COPY_FEATURE
from palettedb.methods.copies.query_picture import QueryPicture
from palettedb.methods.copies.retrieval.shortlist import by_keypoints, by_layout
from palettedb.methods.copies.search import CopySearch
from palettedb.methods.copies.verification.judgement import found_among
from palettedb.methods.copies.verification.verify import (
    EXHAUSTIVE,
    LAYOUT_WEIGHT,
    SearchLimits,
    worth_inspecting,
)
from palettedb.pictures.picture import Picture
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import EDITED, Relation, admits

# A pair has two chances, one from each side, so each search can be shorter than a query's.
_BY_LAYOUT, _LAYOUT_BUDGET = 9, 8000
_BY_KEYPOINTS, _PROBES = 15, ProbeLimits(probes=600, slack=-1.0, max_matches=32)
_LIMITS = SearchLimits(copies=12, misses=4, rejections=2)
_FEW = 4  # rows, which are all judged to the end
SAME_COLUMNS = ("copies.frame", "size.pixels")
_EDITED_COLUMNS = ("copies.outline", "copies.codes", "copies.spots", "copies.layout")


@dataclass
class PairSearch:
    """Valid as long as its view. The stored indexes follow the order of writing, so it makes its own."""

    view: View
    weights: Weights
    level: Relation
    _last: QueryPicture | None = None

    def index(self, positions: Array) -> View:
        """Shortlists over these rows of the view. Its row i stands for `positions[i]`."""
        parts = [positions[start : start + SEGMENT_ROWS] for start in range(0, len(positions), SEGMENT_ROWS)]
        segments = Segments([_on_disk(self._arrays(part)) for part in parts], [len(part) for part in parts])
        return View.whole(segments)

    def _arrays(self, positions: Array) -> dict[str, Array]:
        checkpoint()
        return shortlist_arrays(lambda name: self.view.segments.gather(name, positions), self.level)

    def near_row(self, position: int, index: View) -> Array:
        """The rows of the index that could be `same` as a row of the view, which may itself be among them."""
        code, size = (self.view.segments.gather(name, np.array([position]))[0] for name in SAME_COLUMNS)
        return near_same(index, code, *size.tolist())

    def near(self, picture: Picture, index: View) -> Array:
        """The rows of the index that are worth judging at a level from `edited` on."""
        return _near(self._query(picture), index)

    def judge(self, picture: Picture, positions: Array) -> list[Found]:
        """Those of the view's rows that have a relation within the level, as a query would judge them."""
        limits, asked = EXHAUSTIVE if len(positions) <= _FEW else _LIMITS, set(positions.tolist())
        copy_search = CopySearch(self._query(picture), self.view, self.weights, self.level, limits)
        copy_search.look(positions)
        found = found_among(copy_search.results(), self.weights)
        return [each for each in found if each.position in asked and admits(self.level, each.relation)]

    def _query(self, picture: Picture) -> QueryPicture:
        last = self._last
        if last is None or last.picture is not picture:
            last = self._last = QueryPicture(picture)
        return last


def shortlist_arrays(column: Callable[[str], Array], level: Relation) -> dict[str, Array]:
    """One segment of an index that is searched at a level."""
    columns = {name: column(name) for name in SAME_COLUMNS}
    if admits(level, EDITED):
        return columns | COPY_FEATURE.build(columns | {name: column(name) for name in _EDITED_COLUMNS}, {})
    return columns | ivf.build("copies.frame_cells", columns["copies.frame"])


def near_same(index: View, code: Array, width: int, height: int) -> Array:
    """The rows that could be `same` as a picture of this whole layout and size."""
    return same.could_be_same(index, same.near_layouts(index, code, same.CANDIDATES), code, width, height)


def _near(query: QueryPicture, index: View) -> Array:
    lists = [same.near_layouts(index, query.layout, same.CANDIDATES)]
    for each in filter(None, (query, query.on_other_ground)):
        lists.append(by_layout(each.described, index, _BY_LAYOUT, _LAYOUT_BUDGET))
        lists.append(by_keypoints(each.described, index, _BY_KEYPOINTS, _PROBES))
    return np.unique(np.concatenate(lists))


def promising(picture: Picture, index: View, is_other: Callable[[Array], Array]) -> list[int]:
    """The rows that `judge` would inspect, as far as an index with all the columns but no thumbnail tells.

    `is_other` says which of some rows are not the picture's own.
    """
    query, found = QueryPicture(picture), list[int]()
    rows = (rows := _near(query, index))[is_other(rows)]
    for described in (each.described for each in (query, query.on_other_ground) if each):
        misses, most = 0, len(found) + _LIMITS.copies
        for candidate in candidates(described, index, rows, LAYOUT_WEIGHT, misses=_LIMITS.misses):
            if misses + candidate.dropped > _LIMITS.misses + len(found) or len(found) == most:
                break
            aligned = aligned_to_map(described, index, candidate)
            if aligned.fit == TOO_SMALL_A_PART or (aligned.fit >= LEAST_FIT and worth_inspecting(aligned)):
                found.append(candidate.position)
            else:
                misses += 1
    return found


def _on_disk(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The same arrays in temporary files, so that a large collection's indexes need not fit in memory."""
    mapped: dict[str, Array] = {}
    for name, array in arrays.items():
        with tempfile.TemporaryFile() as file:
            file.write(array.data)  # unlike a write through the map, this reports a full disk
            file.flush()
            mapped[name] = np.memmap(file, array.dtype, "r", shape=array.shape).view(np.ndarray)
    return mapped
