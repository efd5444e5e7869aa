"""From a query to inspected candidates: each stage is dearer than the last, and sees fewer rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from palettedb.compiled import Array
from palettedb.decoding import decode_thumbnail
from palettedb.methods import cells
from palettedb.methods.copies import codes, postings
from palettedb.methods.copies.alignment import HOPELESS, LEAST_FIT, align_map
from palettedb.methods.copies.feature import KEYPOINT_COUNT, Sought
from palettedb.methods.copies.geometry import local_shape
from palettedb.methods.copies.inspection import Evidence, inspect
from palettedb.methods.copies.proposals import KEYPOINT_GUESSES, PAIRS, propose
from palettedb.view import View
from palettedb_core.cancellation import checkpoint

_SAME_LAYOUT = 3.0  # a promise
_CHUNK = 4096  # candidates whose columns are copied at once


class Candidate(NamedTuple):
    """A stored picture, with guesses at the transform from it to the query."""

    position: int
    outline: Array
    guesses: Array
    promise: Array
    keypoints: float  # about how many agree on one transform
    most_keypoints: float  # that could agree
    layout: float  # the promise of the best layout, up to 10


@dataclass(frozen=True, slots=True)
class Aligned:
    """A candidate whose stored map lines up with the query."""

    candidate: Candidate
    transform: Array
    fit: float


@dataclass(frozen=True, slots=True)
class Inspected:
    """An aligned candidate whose thumbnail has been compared with the query."""

    candidate: Candidate
    transform: Array
    fit: float
    pixels: Array
    evidence: Evidence

    @property
    def zoom(self) -> float:
        """How much larger the query shows the middle of the stored picture."""
        left, top, right, bottom = self.candidate.outline[:4].tolist()
        return local_shape(self.transform, (left + right) / 2, (top + bottom) / 2)[0]


def by_layout(sought: Sought, view: View, count: int, budget: int) -> Array:
    """Rows with about the layout of the query, or of what is inside its margins, in any orientation."""
    return cells.nearest(view, "copies.layout_cells", sought.layouts[: cells.MAX_QUERIES], count, budget)[0]


def by_keypoints(sought: Sought, view: View, count: int, lookups: int) -> Array:
    """Rows that share the most keypoints with the query."""
    mirror_bits = codes.basis().mirror_bits
    return postings.search(view, sought.coefficients, sought.codes, sought.sure, mirror_bits, count, lookups)


def candidates(sought: Sought, view: View, positions: Array, layout_weight: float) -> Iterator[Candidate]:
    """The rows for which there is any guess, most promising first."""
    gather, mirror_bits = view.segments.gather, codes.basis().mirror_bits
    parts = []
    for start in range(0, len(positions), _CHUNK):
        checkpoint()
        chunk = positions[start : start + _CHUNK]
        outlines = gather("copies.outline", chunk)
        columns = (gather(f"copies.{name}", chunk) for name in ("layout", "codes", "spots"))
        parts.append((outlines, *propose(sought, mirror_bits, outlines, *columns)))
    if not parts:
        return
    outlines, guesses, promise = (np.concatenate(part) for part in zip(*parts, strict=True))
    keypoints, layouts = promise[:, :KEYPOINT_GUESSES].max(axis=1), promise[:, KEYPOINT_GUESSES]
    # A query's spot may count twice, for two directions.
    most = np.minimum(outlines[:, KEYPOINT_COUNT], min(0.75 * len(sought.codes), PAIRS))
    order = np.argsort(-keypoints - layout_weight * layouts, kind="stable")
    order = order[np.maximum(keypoints, layouts)[order] >= HOPELESS]
    numbers = (column[order].tolist() for column in (positions, keypoints, most, layouts))
    for i, position, *measures in zip(order.tolist(), *numbers, strict=True):
        yield Candidate(position, outlines[i], guesses[i], promise[i], *measures)


def align(sought: Sought, view: View, candidate: Candidate) -> Aligned | None:
    shades = view.segments.gather("copies.map", np.array([candidate.position]))[0]
    transform, fit = align_map(
        sought.mips, sought.boxes[-1], candidate.outline, shades, candidate.guesses, candidate.promise
    )
    return Aligned(candidate, transform, fit) if fit >= LEAST_FIT else None


def look_closely(sought: Sought, pixels: Array, view: View, aligned: Aligned) -> Inspected | None:
    candidate = aligned.candidate
    stored = decode_thumbnail(view.thumbnail(candidate.position))
    content = candidate.outline[:4].astype(np.float64)
    starts = [aligned.transform]
    if candidate.layout > _SAME_LAYOUT:  # a coarse map can lead thin outlines astray
        starts.append(candidate.guesses[KEYPOINT_GUESSES])
    transform, evidence = inspect(stored, content, pixels, sought.boxes[-1], starts)
    return Inspected(candidate, transform, aligned.fit, stored, evidence) if evidence else None
