"""`copies`: which candidates get a close look, and how those that pass are scored."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from palettedb.compiled import Array
from palettedb.methods.base import Found, Method, Query, Weights, leading
from palettedb.methods.copies import search, verdict
from palettedb.methods.copies.feature import Sought, examine
from palettedb.methods.copies.matches import IDENTICAL, match_of
from palettedb.methods.identity import same_file
from palettedb.methods.similar import SIMILAR
from palettedb.view import View
from palettedb_core.cancellation import checkpoint
from palettedb_core.results import Match

LEAST_SCORE = 0.8  # of a copy; in `auto`, lookalikes stay below it
LOOKALIKES = 16  # of `similar`'s best are candidates too

LAYOUT_BUDGET = 24_000  # layouts compared
LOOKUPS = 12_000  # of keypoint words
BY_LAYOUT = 16
BY_KEYPOINTS = 32
ROUND = 4  # candidates aligned before the best of them are inspected
PATIENCE = 12  # candidates that may come to nothing while no copy is known
LOOKS = 4  # close looks that may come to nothing
CONVINCING = 4.0  # agreeing keypoints, for which a candidate is tried even after that


@dataclass(frozen=True, slots=True)
class Judged:
    """A candidate, as far as it can be judged without the weights. An identical file has no sums."""

    position: int
    sums: Array | None
    match: Match

    def found(self, weights: Weights) -> Found | None:
        if self.sums is None:
            return Found(self.position, 1.0, True, self.match)
        margin = verdict.margin(self.sums, weights)
        if margin <= 0:
            return None
        return Found(self.position, LEAST_SCORE + 0.19 * math.tanh(margin / 10), True, self.match)


def judge(sought: Sought, look: search.Inspected | None) -> Judged | None:
    terms = look and verdict.terms(look.evidence, look.fit, look.candidate.keypoints)
    if look is None or terms is None:
        return None
    return Judged(look.candidate.position, verdict.sums(terms), match_of(sought, look))


def judged(
    query: Query, view: View, k: int, weights: Weights, exact: bool, lookalikes: Sequence[Found]
) -> list[Judged]:
    """Every candidate that got a close look. The search goes on for as long as it keeps finding copies."""
    sought, k = examine(query.picture), max(k, 10)
    if exact or view.count <= BY_KEYPOINTS:
        positions = np.flatnonzero(view.allowed)
    else:
        shortlists = (
            search.by_layout(sought, view, BY_LAYOUT + k - 10, LAYOUT_BUDGET + 20 * k),
            search.by_keypoints(sought, view, BY_KEYPOINTS + 2 * (k - 10), LOOKUPS),
            np.array([hit.position for hit in lookalikes], np.int64),
        )
        positions = np.unique(np.concatenate(shortlists))
    identical = same_file(view, positions, query.picture.digest)
    results = [Judged(position, None, IDENTICAL) for position in positions[identical].tolist()]
    candidates = search.candidates(sought, view, positions[~identical], 0.3)
    copies, misses, failed_looks = len(results), 0, 0
    for batch in _rounds(candidates):
        checkpoint()
        if not exact:
            if copies >= 2 * k or failed_looks >= LOOKS + copies or misses >= PATIENCE + copies:
                break
            if copies and misses:
                batch = [candidate for candidate in batch if candidate.keypoints > CONVINCING]
                if not batch:
                    break
        aligned = [each for candidate in batch if (each := search.align(sought, view, candidate))]
        misses += len(batch)
        for each in sorted(aligned, key=lambda each: -each.fit):
            if not exact and copies and each.fit < 0.6 and each.candidate.keypoints < CONVINCING:
                continue
            result = judge(sought, search.look_closely(sought, query.picture.pixels, view, each))
            results += [result] if result else []
            if result and result.found(weights):
                copies, misses = copies + 1, misses - 1
            else:
                failed_looks += 1
    return results


def _rounds(candidates: Iterator[search.Candidate]) -> Iterator[list[search.Candidate]]:
    while batch := list(islice(candidates, ROUND)):
        yield batch


def copies_among(results: Sequence[Judged], weights: Weights) -> list[Found]:
    return [found for result in results if (found := result.found(weights))]


def lenient(weights: Weights) -> Weights:
    """Weights under which a search looks at whatever other weights might call a copy."""
    return {**weights, "strictness": -4.0}


class Copies(Method):
    name = "copies"
    parameters = verdict.PARAMETERS
    verifies = True

    def search(self, query: Query, view: View, k: int, weights: Weights, exact: bool) -> list[Found]:
        return leading(copies_among(self._judged(query, view, k, weights, exact), weights), k)

    def rehearse(self, query: Query, view: View, k: int) -> Callable[[Weights], list[Found]]:
        results = self._judged(query, view, k, lenient(self.defaults()), False)
        return lambda weights: leading(copies_among(results, weights), k)

    def _judged(self, query: Query, view: View, k: int, weights: Weights, exact: bool) -> list[Judged]:
        lookalikes = SIMILAR.search(query, view, max(k, LOOKALIKES), SIMILAR.defaults(), False)
        return judged(query, view, k, weights, exact, lookalikes)


COPIES = Copies()
