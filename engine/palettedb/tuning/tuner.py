"""One tune from start to end: split the labels, search on one part, judge on the other, and store."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random

from palettedb.collection.collection import Collection
from palettedb.collection.record_store import RecordStore
from palettedb.collection.schema import require_any
from palettedb.collection.snapshot import Snapshots
from palettedb.evaluation.cases import Case, embedded_cases, labelled_cases, made_cases, nothing_usable
from palettedb.evaluation.metrics import Outcome, summarise
from palettedb.evaluation.report import check_seed, current_weights, method_named, run
from palettedb.methods.base import Method, Weights
from palettedb.methods.registry import METHODS
from palettedb.progress import tell
from palettedb.tuning.cached_queries import CachedQueries
from palettedb.tuning.fitness import Grid, free_parameters, score_of
from palettedb.tuning.genetic import GeneticSearch
from palettedb.tuning.refit import fitted_palettes, trial_collections
from palettedb_core import limits
from palettedb_core.api import OnProgress
from palettedb_core.errors import BusyError, InvalidArgumentError
from palettedb_core.records import Failure, Progress
from palettedb_core.tuning import Label, Metrics, TuneResult
from palettedb_core.validation import check_count

MOST_TRAINING = 1000  # queries; each keeps its rivals in memory
_GUARD_EDITS = 200
_FEWEST_SUBJECTS = 40  # with fewer, the two halves would be unlike collections


@dataclass(frozen=True, slots=True)
class TuneOptions:
    """The arguments of the verb, checked."""

    method: str
    refit_palette: bool
    generations: int
    samples: int
    seed: int
    dry_run: bool

    def __post_init__(self) -> None:
        check_count(self.generations, "generations", limits.TUNE_GENERATIONS, least=0)
        check_count(self.samples, "samples", limits.TUNE_SAMPLES, least=2)
        check_seed(self.seed)
        if not method_named(self.method).parameters and not self.refit_palette:
            raise InvalidArgumentError(f"the method {self.method} has no parameters to tune")


def tune(
    collection: Collection, given: list[Label] | None, options: TuneOptions, progress: OnProgress | None
) -> TuneResult:
    """Search for better weights, and store them if they win on held-out queries.

    A refit that was asked for is made unless it loses first places there; new weights must win under it.
    """
    method, seed, dry_run = options.method, int(options.seed), options.dry_run
    chosen = method_named(method)
    current = current_weights(collection, method)
    if not (schema := collection.generation().schema).thumbnails:
        raise InvalidArgumentError("this collection keeps no thumbnails, and hashes have nothing to tune")
    if chosen.parameters:
        require_any(schema, [name for name in chosen.needs if name != "pdq"], f"tuning {method}")
    failed: list[Failure] = []
    training, held_out = _cases(collection, chosen, given, int(options.samples), seed, failed, progress)

    def judge(source: Snapshots, weights: Weights) -> _Verdict:
        outcomes = {}
        for case, outcome in run(source, chosen, weights, held_out):
            outcomes[id(case)] = case.made, outcome
            tell(progress, Progress("judging", len(outcomes), len(held_out)))
        return _Verdict(outcomes, chosen.verifies, reports_made=given is None)

    source: Snapshots = collection
    palettes = fitted_palettes(collection, seed, progress) if options.refit_palette else None
    if palettes is None:
        before = standing = judge(source, current)
    else:
        as_is, source = trial_collections(collection, palettes, training + held_out, seed, progress)
        before, standing = judge(as_is, current), judge(source, current)
        if not standing.shared_with(before).keeps_up_with(before.shared_with(standing)):
            palettes, source, standing = None, as_is, before

    grid = Grid(chosen, current, free_parameters(chosen, current, labelled=given is not None))
    weights, curve = _search(source, grid, training, int(options.generations), seed, progress)
    after = standing if weights == current else judge(source, weights)
    before, standing, after = (
        before.shared_with(after),
        standing.shared_with(after),
        after.shared_with(standing),
    )
    won = after.beats(standing)
    if palettes is not None and not won:
        weights, after = current, standing  # describe what is stored, since something is

    refitted = palettes is not None and not dry_run
    if refitted:
        collection.refit(palettes, {method: weights} if won else {}, progress, tuned_from=current)
    elif won and not dry_run:
        collection.store_weights(method, weights, tuned_from=current)
    applied = refitted or (won and not dry_run)
    return TuneResult(
        method, weights, before.metrics(), after.metrics(), applied, refitted, curve, tuple(failed)
    )


def reset(collection: RecordStore, method: str | None = None, progress: OnProgress | None = None) -> None:
    """Restore one method's default weights, or all of them and the built-in palettes."""
    if method is not None:
        collection.store_weights(method_named(method).name, None)
    else:
        collection.refit(None, dict.fromkeys(METHODS), progress)


@dataclass(frozen=True)
class _Verdict:
    """Held-out results by case. Edits made only to guard a labelled tune stay out of the metrics."""

    outcomes: dict[int, tuple[bool, Outcome]]
    verifies: bool
    reports_made: bool

    def answerable(self) -> list[Outcome]:
        return [o for made, o in self.outcomes.values() if o.relevant and made == self.reports_made]

    def metrics(self) -> Metrics:
        if not self.answerable():
            raise _deleted()
        return summarise(self.answerable())

    def shared_with(self, other: "_Verdict") -> "_Verdict":
        """Without the cases whose pictures were deleted between the two."""
        return replace(
            self, outcomes={key: both for key, both in self.outcomes.items() if key in other.outcomes}
        )

    def beats(self, other: "_Verdict") -> bool:
        """Better by one measure and worse by none."""
        ours, theirs = self._measures(), other._measures()
        return ours != theirs and all(a >= b for a, b in zip(ours, theirs, strict=True))

    def keeps_up_with(self, other: "_Verdict") -> bool:
        """No worse in first places and verdicts. Any change of palette shuffles the lower ranks."""
        return all(a >= b for a, b in zip(self._measures()[:-1], other._measures()[:-1], strict=True))

    def _measures(self) -> tuple[float, ...]:
        metrics, outcomes = self.metrics(), list(self.outcomes.values())
        false_copies = sum(outcome.false_copy for _, outcome in outcomes)
        return (
            score_of(outcomes, self.verifies)[0],
            metrics.acc_at_1,
            -false_copies,
            metrics.mean_average_precision,
        )


def _deleted() -> BusyError:
    return BusyError("the pictures chosen for tuning were deleted meanwhile; try again")


def _search(
    source: Snapshots,
    grid: Grid,
    training: Sequence[Case],
    generations: int,
    seed: int,
    progress: OnProgress | None,
) -> tuple[dict[str, float], tuple[float, ...]]:
    """The fittest weights, and the best fitness of each generation."""
    weights, curve = dict(grid.current), []
    if grid.free and generations:
        queries = CachedQueries(source, grid, training, seed, progress)
        if not any(trial.relevant for trial in queries.trials):
            raise _deleted()
        for steps, fitness in GeneticSearch(grid.fitness(queries.measure), grid.start, seed).run(generations):
            weights = grid.weights(steps)
            curve.append(max(fitness[0], 0.0))
            tell(progress, Progress("searching", len(curve), generations, curve[-1], weights))
    return weights, tuple(curve)


def _cases(
    collection: Collection,
    method: Method,
    labels: list[Label] | None,
    samples: int,
    seed: int,
    failed: list[Failure],
    progress: OnProgress | None,
) -> tuple[list[Case], list[Case]]:
    """The training cases and the held-out ones."""

    def gathered(total: int, cases: Iterable[Case]) -> tuple[list[Case], list[Case]]:
        found = []
        for case in embedded_cases(collection, method, cases):
            found.append(case)
            tell(progress, Progress("sampling", len(found), total))
        if len(found) < 2:
            raise nothing_usable(failed)
        return split(found, seed)

    training: list[Case] = []
    held_out: list[Case] = []
    if labels is not None:
        if len(labels) < 2:
            raise InvalidArgumentError(
                "tuning needs at least two labels: one to search on and one to judge on"
            )
        picked = sorted(Random(seed).sample(range(len(labels)), min(samples, len(labels))))
        training, held_out = gathered(
            len(picked), labelled_cases(collection, [labels[i] for i in picked], failed)
        )
    if labels is None or method.verifies:
        # Labels do not say which pictures are copies, so on their own they would let the verdict decay.
        count = samples if labels is None else min(samples, _GUARD_EDITS)
        for side, edits in zip(
            (training, held_out), gathered(*made_cases(collection, count, seed)), strict=True
        ):
            side += edits
            side += [case.without_original() for case in edits if method.verifies]
    return training, held_out


def split(cases: Sequence[Case], seed: int) -> tuple[list[Case], list[Case]]:
    """Two halves of at least one case each. Queries for one subject stay together if subjects are many."""
    subjects: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        subjects[min(case.relevant if case.like is None else case.relevant | {case.like})].append(case)
    bundles = list(subjects.values()) if len(subjects) >= _FEWEST_SUBJECTS else [[case] for case in cases]
    Random(seed).shuffle(bundles)
    training: list[Case] = []
    held_out: list[Case] = []
    for bundle in bundles:
        has_room = len(training) + len(bundle) <= MOST_TRAINING or not training
        (training if len(training) <= len(held_out) and has_room else held_out).extend(bundle)
    return training, held_out
