"""Finding and judging pairs of stored files, in a way that does not depend on when each was stored.

A *file* here is a number: the place of a distinct digest in their order. The stored indexes follow the
order of writing and are approximate, so these files get indexes of their own.
"""

import tempfile
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from palettedb.collection.snapshot import Snapshot
from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.kernels.gathering import SEGMENT_ROWS
from palettedb.methods.copies import COPIES, COPY_FEATURE
from palettedb.methods.copies.aligning.candidates import align, candidates
from palettedb.methods.copies.describing.columns import KEYPOINTS, DescribedQuery
from palettedb.methods.copies.describing.feature import describe_query
from palettedb.methods.copies.judging import verdict
from palettedb.methods.copies.judging.inspection import inspect_candidate
from palettedb.methods.copies.judging.verifying import Effort, sums_of, verify
from palettedb.methods.copies.shortlisting.shortlist import by_keypoints, by_layout
from palettedb.pictures.decoding import decode_thumbnail
from palettedb.pictures.picture import Picture
from palettedb_core.cancellation import checkpoint

# A pair has two chances, one from each side, so each search can be shorter than a query's.
_BY_LAYOUT, _LAYOUT_BUDGET = 8, 8000
_BY_KEYPOINTS, _LOOKUPS = 16, 3000
_EFFORT = Effort(copies=12, misses=4, rejections=2)
_INDEXED_COLUMNS = ("copies.outline", "copies.codes", "copies.layout", "copies.frame")


class Link(NamedTuple):
    """Two files, of which a search for the first calls the second a copy."""

    file: int
    copy: int


class Relation(NamedTuple):
    """`margin` is the verdict's; `zoom` is how much larger the first file shows what the two share."""

    margin: float
    zoom: float


def _on_disk(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The same arrays in temporary files, so that a large collection's indexes need not fit in memory."""
    mapped: dict[str, Array] = {}
    for name, array in arrays.items():
        with tempfile.TemporaryFile() as file:
            file.write(array.data)  # unlike a write through the map, this reports a full disk
            file.flush()
            mapped[name] = np.memmap(file, array.dtype, "r", shape=array.shape)
    return mapped


def _examined(view: View, positions: Array, file: int) -> tuple[DescribedQuery, Array]:
    pixels = decode_thumbnail(view.thumbnail(int(positions[file])))
    return describe_query(Picture(pixels, b"", 0, 0, b""), KEYPOINTS + KEYPOINTS // 2), pixels


class Pairs:
    """Valid only inside its snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._view, self._weights = snapshot.view, snapshot.weights(COPIES.name)
        positions = np.flatnonzero(self._view.allowed)
        digests = self._view.segments.gather("identity.digest", positions)
        order = np.lexsort(digests.T)
        digests, self._positions = digests[order], positions[order]
        is_first = np.append(True, (digests[1:] != digests[:-1]).any(axis=1))
        self._bounds = np.append(np.flatnonzero(is_first), len(positions))
        self._firsts = self._positions[is_first]
        self.count = len(self._firsts)
        self._file_at = np.zeros(len(self._view.allowed), np.int32)
        self._file_at[self._firsts] = np.arange(self.count)
        self._index = self._indexed()
        self.examined = lru_cache(maxsize=16)(partial(_examined, self._view, self._firsts))

    def _indexed(self) -> View:
        parts = [self._firsts[start : start + SEGMENT_ROWS] for start in range(0, self.count, SEGMENT_ROWS)]
        arrays = []
        for part in parts:
            checkpoint()
            columns = {name: self._view.segments.gather(name, part) for name in _INDEXED_COLUMNS}
            arrays.append(_on_disk(COPY_FEATURE.build(columns, {})))
        segments = Segments(arrays, [len(part) for part in parts])
        return View(segments, np.ones(self.count, bool), self.count, self._view.thumbnail)

    def positions(self, file: int) -> list[int]:
        """Every row that holds the file."""
        rows: list[int] = self._positions[self._bounds[file] : self._bounds[file + 1]].tolist()
        return rows

    def repeated(self) -> list[int]:
        """The files that are stored more than once."""
        return [int(file) for file in np.flatnonzero(np.diff(self._bounds) > 1)]

    def _copies(self, file: int, index: View) -> list[int]:
        described, pixels = _examined(self._view, self._firsts, file)
        others = np.union1d(
            by_layout(described, index, _BY_LAYOUT + 1, _LAYOUT_BUDGET),
            by_keypoints(described, index, _BY_KEYPOINTS + 1, _LOOKUPS),
        )
        copies = verify(
            described, pixels, self._view, self._firsts[others[others != file]], self._weights, _EFFORT
        )
        return [int(self._file_at[copy.position]) for copy in copies]

    def links_from(self, files: Iterable[int]) -> list[Link]:
        return [Link(file, copy) for file in files for copy in self._copies(file, self._index)]

    def copies_beyond(self, file: int, known: Iterable[int]) -> list[int]:
        """Copies that a search did not reach because the known files filled its shortlist."""
        index = self._index.without(list(known))
        return self._copies(file, index) if index.count else []

    def relation(self, file: int, other: int) -> Relation | None:
        """None if the two do not line up at all."""
        checkpoint()
        described, pixels = self.examined(file)
        for candidate in candidates(described, self._view, self._firsts[other : other + 1], 0.0):
            aligned = align(described, self._view, candidate)
            inspected = aligned and inspect_candidate(described, pixels, self._view, aligned)
            if inspected and (sums := sums_of(inspected)) is not None:
                return Relation(verdict.margin(sums, self._weights), inspected.zoom)
        return None
