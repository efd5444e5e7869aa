"""Decides which pictures of a batch `skip_copies` leaves out.

The search runs outside the write lock. It runs again under the lock, where it looks only at what has
arrived since, and so the decision holds for the very state that the batch is committed to.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from palettedb.collection.collection import Collection, filter_of
from palettedb.collection.pending import Pending
from palettedb.collection.snapshot import Snapshot
from palettedb.collection.weights import weights_of
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.library import facts
from palettedb.methods import registry
from palettedb.methods.base import QueryFrame, view_of
from palettedb_core.api import Where
from palettedb_core.options import QueryOptions
from palettedb_core.records import Failure, Metadata, Skipped
from palettedb_core.relations import RELATIONS, Relation, admits
from palettedb_storage import Generation, Stored, terms

Settle: TypeAlias = Callable[[Pending, Stored | None], Stored | Failure]
"""What an item would be stored as, over an old record."""


class ClosestCopy(NamedTuple):
    id: str
    digest: bytes
    relation: Relation
    score: float

    def distance(self) -> tuple[int, float, str]:
        return RELATIONS.index(self.relation), -self.score, self.id


@dataclass(slots=True)
class Search:
    """How far one picture has been compared, with the stored pictures and with the batch's earlier ones."""

    pending: Pending
    seen_in_batch: Array
    seen_serials: int = 0
    stored: ClosestCopy | None = None
    earlier: ClosestCopy | None = None


def closest(
    query: QueryFrame, view: View, generation: Generation, level: Relation, record_at: Callable[[int], Stored]
) -> ClosestCopy | None:
    """The closest picture at the level. One whose file is missing makes no other a copy."""
    options = QueryOptions(method="copies", level=level)
    name = "auto" if level == "related" else options.method  # which `copies` leaves out
    method, weights = registry.METHODS[name], weights_of(generation, name)
    found = method.search(query, view, options.k, weights, options) if view.count else []
    admitted = ((record_at(each.position), each) for each in found if admits(level, each.relation))
    originals = (
        ClosestCopy(it.id, it.digest, each.relation, float(each.score))
        for it, each in admitted
        if not facts.is_missing(it)
    )
    return min(originals, key=ClosestCopy.distance, default=None)


class BatchCheck(ABC):
    """No id occurs twice in `batch`. A subclass compares it with the stored pictures."""

    def __init__(
        self, level: Relation, among: Where | None, batch: Sequence[Pending], settle: Settle
    ) -> None:
        self.level, self.among, self._settle = level, among, settle
        self.searches = [Search(pending, np.zeros(len(batch), bool)) for pending in batch]
        self._numbers = {pending.id: number for number, pending in enumerate(batch)}
        self._batch_view: tuple[int, View] | None = None  # with the basis that it was made under
        self.skipped: dict[str, Skipped] = {}

    @abstractmethod
    def update(self) -> None:
        """Bring `skipped` up to the latest commit."""

    def new_pictures(
        self, generation: Generation, find: Callable[[str], Stored | None]
    ) -> dict[int, Metadata]:
        """By their numbers, the items that would add or replace a picture."""
        new = {}
        for number, search in enumerate(self.searches):
            search.pending.move_to(generation)
            record = self._settle(search.pending, old := find(search.pending.id))
            if isinstance(record, Stored) and not (old and old.digest == record.digest):
                new[number] = record.metadata
        return new

    def decide(self, new: dict[int, Metadata], generation: Generation) -> None:
        """Call it once the search of each new picture has its `stored`."""
        self.skipped, kept = {}, np.zeros(len(self.searches), bool)
        for number, is_among in zip(new, self._are_among(list(new.values())), strict=True):
            search = self.searches[number]
            if original := search.stored or self._against_earlier(search, kept, generation):
                self.skipped[search.pending.id] = Skipped(search.pending.id, original.id, original.relation)
            else:
                kept[number] = is_among

    def _are_among(self, rows: list[Metadata]) -> Array:
        if (tree := filter_of(self.among)) is None or not rows:
            return np.ones(len(rows), bool)
        return terms.matcher(tree)(terms.build(rows).__getitem__, len(rows))

    def _against_earlier(self, search: Search, kept: Array, generation: Generation) -> ClosestCopy | None:
        if search.earlier and not kept[self._numbers[search.earlier.id]]:
            search.earlier, search.seen_in_batch[:] = None, False
        if not search.earlier and (unseen := kept & ~search.seen_in_batch).any():
            view = self._view_of_batch(generation).only(unseen)
            search.earlier = closest(search.pending.query(), view, generation, self.level, self._record_at)
            search.seen_in_batch |= unseen
        return search.earlier

    def _record_at(self, number: int) -> Stored:
        return self.searches[number].pending.entry.record

    def _view_of_batch(self, generation: Generation) -> View:
        if self._batch_view is None or self._batch_view[0] != generation.basis:
            entries = [search.pending.entry for search in self.searches]
            view = view_of(
                [generation.schema.unpack(entry.row) for entry in entries],
                registry.FEATURES,
                generation.palettes,
                lambda at: entries[at].thumbnail,
                lambda at: entries[at].extras,
            )
            self._batch_view = generation.basis, view
        return self._batch_view[1]


class CopyCheck(BatchCheck):
    def __init__(
        self,
        collection: Collection,
        level: Relation,
        among: Where | None,
        batch: Sequence[Pending],
        settle: Settle,
    ) -> None:
        super().__init__(level, among, batch, settle)
        self._collection = collection
        self._revision: int | None = None

    def update(self) -> None:
        with self._collection.snapshot(self.among) as snapshot:
            if snapshot.revision == self._revision:
                return
            new = self.new_pictures(snapshot.stored_generation, partial(_find, snapshot))
            searches = [self.searches[number] for number in new]
            replaced = (snapshot.position(search.pending.id) for search in searches)
            view = snapshot.view.without([at for at in replaced if at is not None])
            list(self._collection.map(lambda search: self._against_stored(search, snapshot, view), searches))
            self.decide(new, snapshot.stored_generation)
            self._revision = snapshot.revision

    def _against_stored(self, search: Search, snapshot: Snapshot, view: View) -> None:
        if search.stored:
            at = snapshot.position(search.stored.id)
            if at is not None and view.allowed[at] and snapshot.record(at).digest == search.stored.digest:
                return
            search.seen_serials = 0  # its original has gone, and an older picture may be one too
        if search.seen_serials:
            view = view.only(snapshot.written_since(search.seen_serials))
        query, generation = search.pending.query(), snapshot.stored_generation
        search.stored = closest(query, view, generation, self.level, snapshot.record)
        search.seen_serials = snapshot.next_serial


def _find(snapshot: Snapshot, id: str) -> Stored | None:
    return None if (position := snapshot.position(id)) is None else snapshot.record(position)
