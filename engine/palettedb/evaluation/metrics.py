"""Retrieval measures, from the ranks at which each query found its relevant pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from palettedb_core.relations import Relation, is_copy
from palettedb_core.tuning import Metrics


@dataclass(frozen=True, slots=True)
class Outcome:
    """What one query found. `ranks` rise from 1, and are fewer than `relevant` if some were missed."""

    ranks: Sequence[int]
    relevant: int
    recognised: bool = False  # a relevant hit was called a copy
    false_copy: bool = False  # another hit was
    relation: Relation | None = None  # of the first relevant hit

    @classmethod
    def of(cls, hits: Sequence[tuple[bool, Relation]], relevant: int) -> "Outcome":
        """From whether each hit, best first, is relevant, and its relation. A related one claims no copy."""
        ranks = [rank for rank, (right, _) in enumerate(hits, 1) if right]
        copies = {right for right, relation in hits if is_copy(relation)}
        return cls(ranks, relevant, True in copies, False in copies, hits[ranks[0] - 1][1] if ranks else None)

    def found_within(self, depth: int) -> bool:
        return bool(self.ranks) and self.ranks[0] <= depth

    @property
    def average_precision(self) -> float:
        return sum(found / rank for found, rank in enumerate(self.ranks, 1)) / self.relevant

    def nmrr(self, most_relevant: int) -> float:
        """Equations 2.3 and 2.4 of Tsai et al.: whatever ranks past K, or not at all, ranks K + 1."""
        limit = min(4 * self.relevant, 2 * most_relevant)
        missed = self.relevant - len(self.ranks)
        mean_rank = (sum(min(rank, limit + 1) for rank in self.ranks) + missed * (limit + 1)) / self.relevant
        return (mean_rank - 0.5 - self.relevant / 2) / (limit + 0.5 - self.relevant / 2)


def summarise(outcomes: Sequence[Outcome]) -> Metrics:
    most_relevant = max(outcome.relevant for outcome in outcomes)
    return Metrics(
        queries=len(outcomes),
        acc_at_1=fmean(outcome.found_within(1) for outcome in outcomes),
        acc_at_10=fmean(outcome.found_within(10) for outcome in outcomes),
        anmrr=fmean(outcome.nmrr(most_relevant) for outcome in outcomes),
        mean_average_precision=fmean(outcome.average_precision for outcome in outcomes),
    )
