"""Training queries, each with the few rows that could change its result, searched under many weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from palettedb.collection.ranking import seen_by
from palettedb.collection.snapshot import EntrySet, Searchable, Snapshots
from palettedb.evaluation.cases import Case
from palettedb.evaluation.metrics import Outcome
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Found, QueryFrame, Weights
from palettedb.methods.identity import same_file
from palettedb.methods.meaning import COLUMN, MEANING
from palettedb.methods.registry import METHODS
from palettedb.progress import tell
from palettedb.threads import ordered_map
from palettedb.tuning.excerpt import first_frames
from palettedb.tuning.fitness import Grid, score_of
from palettedb.tuning.genetic import BITS
from palettedb_core.api import OnProgress
from palettedb_core.cancellation import checkpoint
from palettedb_core.records import Progress
from palettedb_storage import Entry

WHOLE_COLLECTION = 128  # up to here every query meets every row
_RIVALS = 20  # under each probe
_KEPT_RELEVANT = 20


@dataclass(frozen=True, slots=True)
class Trial:
    search: Callable[[Weights], list[Found]]
    relevant: frozenset[int]
    made: bool

    def outcome(self, weights: Weights) -> Outcome:
        """A tie counts against the relevant picture, so that weights gain nothing by scoring all alike."""
        hits = sorted(
            (-hit.score, hit.position in self.relevant, hit.relation) for hit in self.search(weights)
        )
        return Outcome.of([hit[1:] for hit in hits], len(self.relevant))


class CachedQueries:
    """Holds no snapshot, and costs the same per set of weights whatever the size of the collection."""

    def __init__(
        self,
        source: Snapshots,
        grid: Grid,
        cases: Sequence[Case],
        seed: int,
        progress: OnProgress | None,
    ) -> None:
        self._method, self._probes = grid.method, _probes(grid, seed)
        self._rows: dict[str, Entry] = {}  # shared by the trials that meet them
        with source.snapshot() as reader:
            heads = reader.view.heads()
            self._whole = heads.count <= WHOLE_COLLECTION
            if self._whole:
                source = EntrySet(first_frames(reader, np.flatnonzero(heads.allowed)), reader.generation)
        self._source = source
        self.trials: list[Trial] = []
        for done, trial in enumerate(ordered_map(self._prepare, cases), 1):
            self.trials += [trial] if trial else []
            tell(progress, Progress("preparing", done, len(cases)))

    def measure(self, weights: Weights) -> tuple[float, float]:
        checkpoint()
        return score_of(
            [(trial.made, trial.outcome(weights)) for trial in self.trials], self._method.verifies
        )

    def _prepare(self, case: Case) -> Trial | None:
        with self._source.snapshot() as reader:
            view = seen_by(self._method, reader.view.heads().without(reader.positions(case.hidden)))
            whole, relevant = case.query(reader), reader.positions(sorted(case.relevant - case.hidden))
            if (
                whole is None
                or view is None
                or not (query := whole.frames(reader.generation)[0]).picture.source
            ):
                return None
            if self._method is MEANING and COLUMN not in query.row:  # it is not embedded yet
                return None
            if not len(relevant := relevant[view.allowed[relevant]]) and case.relevant:
                return None
            if self._whole:
                contenders = np.flatnonzero(view.allowed)
            else:
                contenders = np.union1d(self._rivals(query, view), relevant[:_KEPT_RELEVANT])
            if len(contenders) and case.like is None:
                contenders = contenders[
                    np.isin(contenders, relevant) | ~same_file(view, contenders, query.picture.digest)
                ]
            if not len(contenders):
                return None
            if self._whole:
                view = view.without(np.setdiff1d(np.flatnonzero(view.allowed), contenders))
            else:
                view, relevant = (
                    self._copied(reader, contenders),
                    np.flatnonzero(np.isin(contenders, relevant)),
                )
        search = self._method.rehearse(query, view, min(max(10, 2 * len(relevant)), 50))
        return Trial(search, frozenset(relevant.tolist()), case.made)

    def _rivals(self, query: QueryFrame, view: View) -> Array:
        search = self._method.rehearse(query, view, _RIVALS)
        results = [search(weights) for weights in self._probes]
        if self._method.verifies and view.having("similar"):
            # Lookalikes are what other weights would most likely mistake for copies.
            similar = METHODS["similar"]
            results.append(similar.search(query, view, _RIVALS, similar.defaults()))
        leading = (sorted(found, key=lambda hit: -hit.score)[:_RIVALS] for found in results)
        return np.array([hit.position for found in leading for hit in found], np.int64)

    def _copied(self, reader: Searchable, positions: Array) -> View:
        rows = [self._rows.setdefault(each.record.id, each) for each in first_frames(reader, positions)]
        return EntrySet(rows, reader.generation).view


def _probes(grid: Grid, seed: int) -> list[Weights]:
    """The current weights, and others from near the ends of the ranges, which bring up other rivals."""
    random, low, high = Random(seed), BITS // 8, BITS - BITS // 8
    mixed = random.sample([(low, high)[i % 2] for i in range(len(grid.start))], len(grid.start))
    corners = [(low,) * len(mixed), (high,) * len(mixed), tuple(mixed), tuple(BITS - step for step in mixed)]
    probes = (grid.weights(steps) for steps in dict.fromkeys([grid.start, *corners]))
    return [weights for weights in probes if grid.method.accepts(weights)]
