"""Which candidates get an inspection, and when to stop."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat

from palettedb.methods.base import Weights
from palettedb.methods.copies.alignment.candidates import Alignment, Candidate, align
from palettedb.methods.copies.features.columns import DescribedQuery
from palettedb.methods.copies.verification import verdict
from palettedb.methods.copies.verification.decoded_picture import DecodedPictures
from palettedb.methods.copies.verification.inspection import Inspection, PicturePlanes, inspect_candidate
from palettedb.methods.copies.verification.judgement import Judgement
from palettedb.methods.copies.verification.matches import match_of
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import LOOKALIKE, RELATED

LAYOUT_WEIGHT = 0.3  # of a layout's confidence against that of keypoints, in ordering candidates
REGION_LAYOUT_WEIGHT = 0.1  # a region's layout is not its picture's
_ROUND = 4  # candidates aligned before the best of them are inspected
CONVINCING_KEYPOINTS, _CONVINCING_LAYOUT = 4.0, 6.0
_FIT_A_KEYPOINT, _WORTH_INSPECTING = 0.04, 0.72


@dataclass(frozen=True, slots=True)
class SearchLimits:
    """When a search stops inspecting. Each copy found earns one more miss and one more rejection."""

    copies: float
    misses: float  # rows that are no copy, with those that were dropped at a glance
    rejections: float  # those of them that got as far as an inspection
    room: float = 1  # in the answer; once copies fill it, only convincing candidates are tried


EXHAUSTIVE = SearchLimits(math.inf, math.inf, math.inf, math.inf)


def worth_inspecting(aligned: Alignment) -> bool:
    """Whether an alignment fits well enough for its keypoints. Under one copy in a thousand does not."""
    return aligned.fit + _FIT_A_KEYPOINT * aligned.candidate.keypoints > _WORTH_INSPECTING


def _is_convincing(candidate: Candidate) -> bool:
    """Whether a candidate is worth trying even though the answer is full."""
    return candidate.keypoints > CONVINCING_KEYPOINTS or candidate.layout > _CONVINCING_LAYOUT


@dataclass(frozen=True, slots=True)
class Verification:
    """What came of one inspection. There is no `judged` for a pair that is further than was asked for."""

    inspected: Inspection
    is_copy: bool
    judged: Judgement | None


def verify(
    described: DescribedQuery,
    query: PicturePlanes,
    stored: DecodedPictures,
    ranked: Iterable[Candidate],
    weights: Weights,
    limits: SearchLimits,
    wants_related: bool,
    copies: int = 0,
) -> Iterator[Verification]:
    """Inspects the first candidates, given that so many `copies` are known already."""
    waiting, misses, rejections = iter(ranked), 0, 0
    for size in chain([1], repeat(_ROUND)):
        checkpoint()
        batch = list(islice(filter(_is_convincing, waiting) if copies >= limits.room else waiting, size))
        batch = [each for n, each in enumerate(batch, misses) if n + each.dropped <= limits.misses + copies]
        if not batch or copies >= limits.copies:
            return
        aligned = [each for candidate in batch if (each := align(described, stored.view, candidate))]
        misses += len(batch)
        for each in sorted(filter(worth_inspecting, aligned), key=lambda each: -each.fit):
            inspected = inspect_candidate(query, stored[each.candidate.position], each)
            verified = inspected and _judge(described, inspected, weights, wants_related)
            if verified:
                yield verified
            if verified and verified.is_copy:
                copies, misses = copies + 1, misses - 1
            elif (rejections := rejections + 1) >= limits.rejections + copies:
                return


def _judge(
    described: DescribedQuery, inspected: Inspection, weights: Weights, wants_related: bool
) -> Verification:
    is_related = verdict.line_up(inspected)
    sums = verdict.sums_of(inspected, weights, is_related and wants_related)
    is_copy = sums is not None and verdict.margin(sums, weights) > 0
    if not (is_copy or (is_related and wants_related)):
        return Verification(inspected, False, None)
    position, match = inspected.candidate.position, match_of(described, inspected)
    return Verification(
        inspected, is_copy, Judgement(position, RELATED if is_related else LOOKALIKE, match, sums)
    )
