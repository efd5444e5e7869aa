"""Which candidates get an inspection, and how those that pass are scored."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice, repeat

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Found, Weights
from palettedb.methods.copies.aligning.candidates import Aligned, Candidate, align, candidates
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.judging import verdict
from palettedb.methods.copies.judging.inspection import Inspected, inspect_candidate
from palettedb.methods.copies.judging.matches import match_of
from palettedb_core.cancellation import checkpoint
from palettedb_core.results import Match

LEAST_SCORE = 0.8  # of a copy; in `auto`, lookalikes stay below it
LAYOUT_WEIGHT = 0.3  # of a layout's confidence against that of keypoints, in ordering candidates
_ROUND = 4  # candidates aligned before the best of them are inspected
_CONVINCING_KEYPOINTS = 3.0
_CONVINCING_LAYOUT = 6.0


@dataclass(frozen=True, slots=True)
class Effort:
    """When to stop. Each copy found earns one more miss and one more failed inspected."""

    copies: float
    misses: float  # candidates that come to nothing
    rejections: float  # those of them that got as far as an inspection


EXHAUSTIVE = Effort(math.inf, math.inf, math.inf)


@dataclass(frozen=True, slots=True)
class Judged:
    """A pair, as far as it can be judged without the weights. Only an aligned one has sums."""

    position: int
    sums: Array | None
    match: Match
    strain: float = 0.0

    def found(self, weights: Weights) -> Found | None:
        if self.match.identical:
            return Found(self.position, 1.0, "identical", self.match)
        if self.sums is None:
            return Found(self.position, 0.999 - 0.008 * self.strain, "same", self.match)
        margin = verdict.margin(self.sums, weights)
        if margin <= 0:
            return None
        return Found(self.position, LEAST_SCORE + 0.19 * math.tanh(margin / 10), "edited", self.match)


def found_among(results: Iterable[Judged], weights: Weights) -> list[Found]:
    return [found for result in results if (found := result.found(weights))]


def worth_inspecting(aligned: Aligned) -> bool:
    """Fewer than one copy in a thousand fits this loosely with so few keypoints, and most other pairs do."""
    return aligned.fit + 0.04 * aligned.candidate.keypoints > 0.72


def _is_convincing(candidate: Candidate) -> bool:
    """Worth trying even though a copy has been found."""
    return candidate.keypoints > _CONVINCING_KEYPOINTS or candidate.layout > _CONVINCING_LAYOUT


def sums_of(inspected: Inspected | None) -> Array | None:
    terms = inspected and verdict.terms(inspected)
    return verdict.sums(terms) if terms else None


def verify(
    described: DescribedQuery,
    pixels: Array,
    view: View,
    positions: Array,
    weights: Weights,
    effort: Effort,
    known: int = 0,
) -> list[Judged]:
    """The rows that are copies under these weights, given that `known` others are."""
    waiting = candidates(described, view, positions, LAYOUT_WEIGHT)
    results: list[Judged] = []
    misses = rejections = 0
    for size in chain([1], repeat(_ROUND)):
        checkpoint()
        copies = known + len(results)
        choosy = copies and effort is not EXHAUSTIVE
        batch = list(islice(filter(_is_convincing, waiting) if choosy else waiting, size))
        if not batch or copies >= effort.copies or misses >= effort.misses + copies:
            break
        aligned = [each for candidate in batch if (each := align(described, view, candidate))]
        misses += len(batch)
        for each in sorted(filter(worth_inspecting, aligned), key=lambda each: -each.fit):
            inspected = inspect_candidate(described, pixels, view, each)
            sums = sums_of(inspected)
            if inspected and sums is not None and verdict.margin(sums, weights) > 0:
                results.append(Judged(each.candidate.position, sums, match_of(described, inspected)))
                misses -= 1
            elif (rejections := rejections + 1) >= effort.rejections + known + len(results):
                return results
    return results
