"""Compares the query with an aligned candidate's thumbnail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.geometry import local_shape
from palettedb.methods.copies.aligning.candidates import Aligned, Candidate
from palettedb.methods.copies.aligning.ransac import KEYPOINT_HYPOTHESES
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.frames import working_size
from palettedb.methods.copies.judging.evidence import Evidence, measure_pair
from palettedb.pictures.decoding import decode_thumbnail

_SAME_LAYOUT = 3.0  # a confidence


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


def inspect_candidate(
    described: DescribedQuery, pixels: Array, view: View, aligned: Aligned
) -> Inspected | None:
    candidate = aligned.candidate
    stored = decode_thumbnail(view.thumbnail(candidate.position))
    content = candidate.outline[:4].astype(np.float64)
    starts = [aligned.transform]
    if candidate.layout > _SAME_LAYOUT:  # a coarse map can lead thin outlines astray
        starts.append(candidate.hypotheses[KEYPOINT_HYPOTHESES])
    transform, evidence = inspect(stored, content, pixels, described.boxes[-1], starts)
    return Inspected(candidate, transform, aligned.fit, stored, evidence) if evidence else None


def inspect(
    stored: Array, stored_box: Array, query: Array, query_box: Array, starts: Sequence[Array]
) -> tuple[Array, Evidence | None]:
    """From pixels, content boxes and rough transforms: a finer transform, and evidence if they overlap."""
    sizes = *working_size(*stored.shape[:2]), *working_size(*query.shape[:2])
    transforms = np.array(starts)
    evidence = measure_pair((stored, query), (stored_box, query_box), sizes, transforms)
    return transforms[0], evidence
