"""The inputs and results of `tune` and `evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from palettedb_core.records import Failure, ImageInput


@dataclass(frozen=True, slots=True)
class Label:
    """A query and the stored ids that it should find.

    The query is a picture (`image`) or a stored id (`like`), which is then left out of its own results.
    `group` is a name under which `evaluate` also reports the query.
    """

    relevant: Sequence[str]
    image: ImageInput | None = None
    like: str | None = None
    group: str = ""


@dataclass(frozen=True, slots=True)
class Metrics:
    """Retrieval quality, each from 0 to 1. Lower is better for `anmrr` alone."""

    queries: int
    acc_at_1: float
    acc_at_10: float
    anmrr: float
    mean_average_precision: float


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Quality over all queries and by group. Without labels, the groups are kinds of edit.

    `levels` says how many of `sampled` stored pictures have another at each level. `relations` says, by
    group, how many queries found their relevant picture at each relation.
    """

    method: str
    overall: Metrics
    groups: Mapping[str, Metrics] = field(default_factory=dict)
    failed: tuple[Failure, ...] = ()
    sampled: int = 0
    levels: Mapping[str, int] = field(default_factory=dict)
    relations: Mapping[str, Mapping[str, int]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class TuneResult:
    """The best parameters found, with quality on held-out labels, and whether they were stored."""

    method: str
    parameters: Mapping[str, float]
    before: Metrics
    after: Metrics
    applied: bool
    palette_refitted: bool = False
    fitness: tuple[float, ...] = ()  # the best of each generation
    failed: tuple[Failure, ...] = ()
