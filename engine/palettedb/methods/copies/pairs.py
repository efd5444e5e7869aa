"""Finds and judges pairs among stored pictures, in a way that does not depend on when each was stored."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from palettedb.indexes import ivf
from palettedb.indexes.postings import ProbeLimits
from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.methods.base import Found, Weights
from palettedb.methods.copies import same
from palettedb.methods.copies.features.feature import COPY_FEATURE
from palettedb.methods.copies.query_picture import QueryPicture
from palettedb.methods.copies.retrieval.shortlist import by_keypoints, by_layout
from palettedb.methods.copies.search import CopySearch
from palettedb.methods.copies.verification.judgement import found_among
from palettedb.methods.copies.verification.verify import EXHAUSTIVE, SearchLimits
from palettedb.pictures.picture import Picture
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import EDITED, Relation, admits

# A pair has two chances, one from each side, so each search can be shorter than a query's.
_BY_LAYOUT, _LAYOUT_BUDGET = 9, 8000
_BY_KEYPOINTS, _PROBES = 15, ProbeLimits(probes=600, slack=-1.0, max_matches=32)
_LIMITS = SearchLimits(copies=12, misses=4, rejections=2)
_FEW = 4  # rows, which are all judged to the end
_SAME_COLUMNS = ("copies.frame", "size.pixels")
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
        return View(segments, np.ones(len(positions), bool), len(positions), self.view.thumbnail)

    def _arrays(self, positions: Array) -> dict[str, Array]:
        checkpoint()
        gather = self.view.segments.gather
        columns = {name: gather(name, positions) for name in _SAME_COLUMNS}
        if admits(self.level, EDITED):
            others = {name: gather(name, positions) for name in _EDITED_COLUMNS}
            return columns | COPY_FEATURE.build(columns | others, {})
        return columns | ivf.build("copies.frame_cells", columns["copies.frame"])

    def near_row(self, position: int, index: View) -> Array:
        """The rows of the index that could be `same` as a row of the view, which may itself be among them."""
        code, size = (self.view.segments.gather(name, np.array([position]))[0] for name in _SAME_COLUMNS)
        return same.could_be_same(
            index, same.near_layouts(index, code, same.CANDIDATES), code, *size.tolist()
        )

    def near(self, picture: Picture, index: View) -> Array:
        """The rows of the index that are worth judging at the level."""
        query = self._query(picture)
        rows = same.near_layouts(index, query.layout, same.CANDIDATES)
        if not admits(self.level, EDITED):
            return same.could_be_same(index, rows, query.layout, picture.width, picture.height)
        lists = [rows]
        for each in filter(None, (query, query.on_other_ground)):
            lists.append(by_layout(each.described, index, _BY_LAYOUT, _LAYOUT_BUDGET))
            lists.append(by_keypoints(each.described, index, _BY_KEYPOINTS, _PROBES))
        return np.unique(np.concatenate(lists))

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


def _on_disk(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The same arrays in temporary files, so that a large collection's indexes need not fit in memory."""
    mapped: dict[str, Array] = {}
    for name, array in arrays.items():
        with tempfile.TemporaryFile() as file:
            file.write(array.data)  # unlike a write through the map, this reports a full disk
            file.flush()
            mapped[name] = np.memmap(file, array.dtype, "r", shape=array.shape).view(np.ndarray)
    return mapped
