"""Decides which pictures of a batch `skip_copies` leaves out.

The search runs outside the write lock. It runs again under the lock, where it looks only at what has
arrived since, and so the decision holds for the very state that the batch is committed to.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from palettedb.collection.collection import Collection, filter_of
from palettedb.collection.pending import Pending
from palettedb.collection.snapshot import Snapshot
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods import registry
from palettedb.methods.base import Query, view_of
from palettedb_core.api import Where
from palettedb_core.options import QueryOptions
from palettedb_core.records import Failure, Metadata, Skipped
from palettedb_core.relations import RELATIONS, Relation, admits
from palettedb_storage import Stored, terms


class _Original(NamedTuple):
    id: str
    digest: bytes
    relation: Relation


@dataclass(slots=True)
class _Search:
    """How far one picture has been compared, with the stored pictures and with the batch's earlier ones."""

    pending: Pending
    seen_in_batch: Array
    seen_serials: int = 0
    stored: _Original | None = None
    earlier: _Original | None = None


class CopyCheck:
    """No id occurs twice in `batch`. `settle` gives what an item would be stored as, over an old record."""

    def __init__(
        self,
        collection: Collection,
        level: Relation,
        among: Where | None,
        batch: Sequence[Pending],
        settle: Callable[[Pending, Stored | None], Stored | Failure],
    ) -> None:
        self._collection, self._among, self._settle = collection, among, settle
        self._options = QueryOptions(method="copies", level=level)
        self._searches = [_Search(pending, np.zeros(len(batch), bool)) for pending in batch]
        self._numbers = {pending.id: number for number, pending in enumerate(batch)}
        self._revision: int | None = None
        self._batch_view: tuple[int, View] | None = None  # with the basis that it was made under
        self.skipped: dict[str, Skipped] = {}

    def update(self) -> None:
        """Bring `skipped` up to the latest commit."""
        with self._collection.snapshot(self._among) as snapshot:
            if snapshot.revision == self._revision:
                return
            new, staying = self._new_pictures(snapshot)
            searches = [self._searches[number] for number in new]
            view = snapshot.view.only(staying)
            list(self._collection.map(lambda search: self._against_stored(search, snapshot, view), searches))
            self.skipped = self._decide(new, snapshot)
            self._revision = snapshot.revision

    def _new_pictures(self, snapshot: Snapshot) -> tuple[dict[int, Metadata], Array]:
        """The items that would add or replace a picture, and the rows that none of them would replace."""
        new, staying = {}, np.ones(len(snapshot.view.allowed), bool)
        for number, search in enumerate(self._searches):
            search.pending.move_to(snapshot.stored_generation)
            position = snapshot.position(search.pending.id)
            old = None if position is None else snapshot.record(position)
            record = self._settle(search.pending, old)
            if isinstance(record, Stored) and not (old and old.digest == record.digest):
                new[number] = record.metadata
                if position is not None:
                    staying[position] = False
        return new, staying

    def _against_stored(self, search: _Search, snapshot: Snapshot, view: View) -> None:
        if search.stored:
            at = snapshot.position(search.stored.id)
            if at is not None and view.allowed[at] and snapshot.record(at).digest == search.stored.digest:
                return
            search.seen_serials = 0  # its original has gone, and an older picture may be one too
        if search.seen_serials:
            view = view.only(snapshot.written_since(search.seen_serials))
        search.stored = self._original(search.pending.query(), view, snapshot, snapshot.record)
        search.seen_serials = snapshot.next_serial

    def _decide(self, new: dict[int, Metadata], snapshot: Snapshot) -> dict[str, Skipped]:
        skipped, kept = {}, np.zeros(len(self._searches), bool)
        for number, is_among in zip(new, self._are_among(list(new.values())), strict=True):
            search = self._searches[number]
            if original := search.stored or self._against_earlier(search, kept, snapshot):
                skipped[search.pending.id] = Skipped(search.pending.id, original.id, original.relation)
            else:
                kept[number] = is_among
        return skipped

    def _are_among(self, rows: list[Metadata]) -> Array:
        if (tree := filter_of(self._among)) is None or not rows:
            return np.ones(len(rows), bool)
        return terms.matcher(tree)(terms.build(rows).__getitem__, len(rows))

    def _against_earlier(self, search: _Search, kept: Array, snapshot: Snapshot) -> _Original | None:
        if search.earlier and not kept[self._numbers[search.earlier.id]]:
            search.earlier, search.seen_in_batch[:] = None, False
        if not search.earlier and (unseen := kept & ~search.seen_in_batch).any():
            view = self._view_of_batch(snapshot).only(unseen)
            search.earlier = self._original(
                search.pending.query(), view, snapshot, lambda at: self._searches[at].pending.entry.record
            )
            search.seen_in_batch |= unseen
        return search.earlier

    def _view_of_batch(self, snapshot: Snapshot) -> View:
        generation = snapshot.stored_generation
        if self._batch_view is None or self._batch_view[0] != generation.basis:
            entries = [search.pending.entry for search in self._searches]
            view = view_of(
                [generation.schema.unpack(entry.row) for entry in entries],
                registry.FEATURES,
                generation.palettes,
                lambda at: entries[at].thumbnail,
                lambda at: entries[at].extras,
            )
            self._batch_view = generation.basis, view
        return self._batch_view[1]

    def _original(
        self, query: Query, view: View, snapshot: Snapshot, record_at: Callable[[int], Stored]
    ) -> _Original | None:
        """The closest picture at the level."""
        options = self._options
        method, weights = registry.METHODS[options.method], snapshot.weights(options.method)
        if options.level == "related":  # which `copies` leaves out
            method, weights = registry.METHODS["auto"], snapshot.weights("auto")
        found = method.search(query, view, options.k, weights, options) if view.count else []
        best = min(
            (each for each in found if admits(options.level, each.relation)),
            key=lambda each: (RELATIONS.index(each.relation), -each.score, record_at(each.position).id),
            default=None,
        )
        if best is None:
            return None
        record = record_at(best.position)
        return _Original(record.id, record.digest, best.relation)
