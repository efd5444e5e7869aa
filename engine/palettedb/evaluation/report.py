"""Running cases against a collection as a user's query would, and reporting by group."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from palettedb.collection.collection import Collection
from palettedb.collection.schema import require_any
from palettedb.collection.searcher import search_for
from palettedb.collection.snapshot import Snapshots
from palettedb.evaluation.cases import Case, embedded_cases, labelled_cases, made_cases, nothing_usable
from palettedb.evaluation.levels import matches_by_level
from palettedb.evaluation.metrics import Outcome, summarise
from palettedb.methods.base import Method, Weights
from palettedb.methods.copies import COPIES
from palettedb.methods.identity import same_file
from palettedb.methods.registry import METHODS
from palettedb.progress import tell
from palettedb.threads import ordered_map
from palettedb_core import limits
from palettedb_core.api import OnProgress
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.options import QueryOptions
from palettedb_core.records import Failure, Progress
from palettedb_core.relations import RELATIONS
from palettedb_core.tuning import Evaluation, Label
from palettedb_core.validation import check_count, check_method

DEPTH = 100  # or four times the number of relevant pictures, which is as far as ANMRR looks


def evaluate(
    collection: Collection,
    method: Method,
    labels: Sequence[Label] | None,
    samples: int,
    seed: int,
    progress: OnProgress | None,
) -> Evaluation:
    """Measure a method with its current weights on every label, or on `samples` edited thumbnails."""
    weights = current_weights(collection, method.name)
    failed: list[Failure] = []
    cases: Iterable[Case]
    if labels is None:
        total, cases = made_cases(collection, samples, seed)
    else:
        total, cases = len(labels), labelled_cases(collection, labels, failed)

    cases = embedded_cases(collection, method, cases)
    groups: dict[str, list[Outcome]] = defaultdict(list)
    for done, (case, outcome) in enumerate(run(collection, method, weights, cases), 1):
        groups[case.group].append(outcome)
        tell(progress, Progress("evaluating", done, total))
    if not groups:
        raise nothing_usable(failed)
    overall = summarise([outcome for outcomes in groups.values() for outcome in outcomes])
    by_group = {name: summarise(groups[name]) for name in sorted(groups) if name}
    if not (method.verifies and collection.generation().schema.features.keys() & COPIES.needs):
        return Evaluation(method.name, overall, by_group, tuple(failed))
    relations = {name: _tally(groups[name]) for name in sorted(groups)}
    sampled, levels = matches_by_level(collection, samples, seed, progress)
    return Evaluation(method.name, overall, by_group, tuple(failed), sampled, levels, relations)


def _tally(outcomes: Iterable[Outcome]) -> dict[str, int]:
    counts = Counter(outcome.relation for outcome in outcomes)
    return {relation: counts[relation] for relation in RELATIONS if counts[relation]}


def run(
    source: Snapshots, method: Method, weights: Weights, cases: Iterable[Case]
) -> Iterator[tuple[Case, Outcome]]:
    """Search `source` on every core. A case whose pictures were deleted is passed over."""
    searched = ordered_map(lambda case: (case, _search(source, method, weights, case)), cases)
    return ((case, outcome) for case, outcome in searched if outcome)


def _search(source: Snapshots, method: Method, weights: Weights, case: Case) -> Outcome | None:
    relevant = case.relevant - case.hidden
    depth = min(max(DEPTH, 4 * len(relevant)), limits.K)
    with source.snapshot() as reader:
        query, view = case.query(reader), reader.view.without(reader.positions(case.hidden))
        if query is None or (relevant and all(reader.position(id) is None for id in relevant)):
            return None
        search = search_for(reader, query, QueryOptions(method=method.name), weights)
        found = search(view, depth) if view.count else []
        hits = sorted((-hit.score, reader.id(hit.position), hit.relation, hit.position) for hit in found)
        if hits and case.like is None:
            # A query file that is itself stored does not count against the label, as with `like`.
            itself = same_file(view, np.array([hit[3] for hit in hits]), query.pictures[0].digest)
            hits = [hit for hit, same in zip(hits, itself, strict=True) if not same or hit[1] in relevant]
    return Outcome.of([(id in relevant, relation) for _, id, relation, _ in hits[:depth]], len(relevant))


def current_weights(collection: Collection, method: str) -> dict[str, float]:
    """The method's weights in a collection that has enough pictures to measure anything."""
    with collection.snapshot() as snapshot:
        require_any(snapshot.generation.schema, METHODS[method].needs, f"the method {method}")
        if (count := snapshot.view.heads().count) < 2:
            held = "holds only one picture" if count else "is empty"
            raise InvalidArgumentError(f"the database {held}: index at least two to measure or tune a search")
        return dict(snapshot.weights(method))


def method_named(name: str) -> Method:
    return METHODS[check_method(name, METHODS)]


def check_seed(seed: int) -> int:
    return check_count(seed, "seed", 2**63 - 1, least=0)
