"""From shortlisted rows to candidates, each with the transform that best lines it up with the query."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.geometry import local_shape
from palettedb.kernels.planes import mips_of
from palettedb.methods.copies.aligning.ransac import KEYPOINT_HYPOTHESES, PAIRS, propose
from palettedb.methods.copies.aligning.refinement import HOPELESS, LEAST_FIT, Side, best_fit, mapped_side
from palettedb.methods.copies.describing import hamming
from palettedb.methods.copies.describing.columns import KEYPOINT_COUNT, DescribedQuery
from palettedb.methods.copies.describing.frames import working_plane
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb_core.cancellation import checkpoint

_UNMOVED = np.eye(3)
_LEAST_MAPPED_SHARE = 0.3
_CHUNK = 4096  # candidates whose columns are copied at once


class Candidate(NamedTuple):
    """A stored picture, with hypotheses at the transform from it to the query."""

    position: int
    outline: Array
    hypotheses: Array
    confidence: Array
    keypoints: float  # about how many agree on one transform
    most_keypoints: float  # that could agree
    layout: float  # the confidence of the best layout, up to 10


@dataclass(frozen=True, slots=True)
class Aligned:
    """A candidate whose stored map lines up with the query."""

    candidate: Candidate
    transform: Array
    fit: float


def candidates(
    described: DescribedQuery, view: View, positions: Array, layout_weight: float
) -> Iterator[Candidate]:
    """The rows for which there is any hypothesis, most promising first."""
    gather, mirror_bits = view.segments.gather, hamming.basis().mirror_bits
    parts = []
    for start in range(0, len(positions), _CHUNK):
        checkpoint()
        chunk = positions[start : start + _CHUNK]
        outlines = gather("copies.outline", chunk)
        columns = (gather(f"copies.{name}", chunk) for name in ("layout", "codes", "spots"))
        parts.append((outlines, *propose(described, mirror_bits, outlines, *columns)))
    if not parts:
        return
    outlines, hypotheses, confidence = (np.concatenate(part) for part in zip(*parts, strict=True))
    keypoints, layouts = confidence[:, :KEYPOINT_HYPOTHESES].max(axis=1), confidence[:, KEYPOINT_HYPOTHESES]
    # A query's spot may count twice, for two directions.
    most = np.minimum(outlines[:, KEYPOINT_COUNT], min(0.75 * len(described.codes), PAIRS))
    order = np.argsort(-keypoints - layout_weight * layouts, kind="stable")
    order = order[np.maximum(keypoints, layouts)[order] >= HOPELESS]
    numbers = (column[order].tolist() for column in (positions, keypoints, most, layouts))
    for i, position, *measures in zip(order.tolist(), *numbers, strict=True):
        yield Candidate(position, outlines[i], hypotheses[i], confidence[i], *measures)


def align(described: DescribedQuery, view: View, candidate: Candidate) -> Aligned | None:
    """Against the stored map or, where the query would cover too few of its cells, the thumbnail."""
    outline, query = candidate.outline, Side(described.mips, _UNMOVED, described.boxes[-1])
    if _covered_share(candidate, query.box) < _LEAST_MAPPED_SHARE:
        plane = working_plane(decode_thumbnail(view.thumbnail(candidate.position)))
        stored = Side(mips_of(plane), _UNMOVED, outline[:4].astype(np.float64))
    else:
        stored = mapped_side(outline, view.segments.gather("copies.map", np.array([candidate.position]))[0])
    transform, fit = best_fit(stored, query, candidate.hypotheses, candidate.confidence)
    return Aligned(candidate, transform, fit) if fit >= LEAST_FIT else None


def _covered_share(candidate: Candidate, query_box: Array) -> float:
    """About how much of the stored content the query shows, by the best hypothesis."""
    left, top, right, bottom = candidate.outline[:4].tolist()
    hypothesis = candidate.hypotheses[candidate.confidence.argmax()]
    zoom = local_shape(hypothesis, (left + right) / 2, (top + bottom) / 2)[0]
    width, height = (query_box[2:] - query_box[:2]).tolist()
    return float(width * height / max(zoom**2 * (right - left) * (bottom - top), 1))
