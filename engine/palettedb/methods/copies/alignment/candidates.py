"""From shortlisted rows to candidates, each with the transform that best lines it up with the query."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import Mips, mips_of
from palettedb.methods.copies.alignment.in_place import (
    TOO_SMALL_A_PART,
    fit_to_map,
    fit_to_plane,
    propose_for_rows,
    worth_aligning,
)
from palettedb.methods.copies.alignment.refinement import LEAST_FIT
from palettedb.methods.copies.features import hamming
from palettedb.methods.copies.features.columns import DescribedQuery
from palettedb.methods.copies.features.working_plane import working_plane
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb_core.cancellation import checkpoint

_CHUNK = 4096  # candidates between two chances to cancel


class Candidate(NamedTuple):
    """A stored picture, with hypotheses at the transform from it to the query."""

    position: int
    outline: Array
    hypotheses: Array
    confidence: Array
    keypoints: float  # about how many agree on one transform
    most_keypoints: float  # that could agree
    layout: float  # the confidence of the best layout, up to 10
    dropped: int = 0  # more promising rows, at a glance


@dataclass(frozen=True, slots=True)
class Alignment:
    """A candidate whose stored map lines up with the query."""

    candidate: Candidate
    transform: Array
    fit: float


def candidates(
    described: DescribedQuery,
    view: View,
    positions: Array,
    layout_weight: float,
    least_keypoints: float = 0.0,
    misses: float = math.inf,
) -> Iterator[Candidate]:
    """The rows that are `worth_aligning`, most promising first."""
    if not len(positions):
        return
    table, starts, mirror_bits = view.segments.table, view.segments.starts, hamming.basis().mirror_bits
    tables = table("copies.outline"), table("copies.layout"), table("copies.codes"), table("copies.spots")
    parts = []
    for start in range(0, len(positions), _CHUNK):
        checkpoint()
        chunk = positions[start : start + _CHUNK]
        parts.append(propose_for_rows(described, mirror_bits, tables, starts, chunk, layout_weight))
    whole = parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
    outlines, hypotheses, confidence, measures, _ = whole
    given = described.mips, described.boxes, float(least_keypoints), float(misses)
    for i, dropped in worth_aligning(table("copies.map"), starts, positions, whole, *given).tolist():
        keypoints, most, layout = measures[i].tolist()
        yield Candidate(
            positions.item(i), outlines[i], hypotheses[i], confidence[i], keypoints, most, layout, dropped
        )


def align(described: DescribedQuery, view: View, candidate: Candidate) -> Alignment | None:
    """Refine a candidate's hypotheses, or give None if none fits.

    They are fitted to the stored map or, where the query would cover too few of its cells, to the thumbnail.
    """
    if (aligned := aligned_to_map(described, view, candidate)).fit == TOO_SMALL_A_PART:
        plane = working_plane(decode_thumbnail(view.thumbnail(candidate.position)))
        aligned = Alignment(candidate, *fit_to_plane(mips_of(plane), *_to_fit(described, candidate)))
    return aligned if aligned.fit >= LEAST_FIT else None


def aligned_to_map(described: DescribedQuery, view: View, candidate: Candidate) -> Alignment:
    """However badly it fits. The fit is TOO_SMALL_A_PART where only the thumbnail can tell."""
    maps, starts, given = (
        view.segments.table("copies.map"),
        view.segments.starts,
        _to_fit(described, candidate),
    )
    return Alignment(candidate, *fit_to_map(maps, starts, candidate.position, *given))


def _to_fit(described: DescribedQuery, candidate: Candidate) -> tuple[Array, Mips, Array, Array, Array]:
    return candidate.outline, described.mips, described.boxes, candidate.hypotheses, candidate.confidence
