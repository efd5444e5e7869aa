"""Decides which pictures of a batch `skip_copies` leaves out.

The collection is searched outside the write lock. Under the lock, the batch meets only the records that have
arrived since, in memory. So the decision holds for the very state that it is committed to, and the time
under the lock does not grow with the collection.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from palettedb.collection.pending import Pending
from palettedb.collection.query import Query
from palettedb.collection.record_store import RecordStore
from palettedb.collection.searcher import search_for
from palettedb.collection.snapshot import EntrySet, Searchable
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.library import facts
from palettedb.threads import ordered_map
from palettedb_core.filters import Filter
from palettedb_core.options import QueryOptions
from palettedb_core.progress import searching
from palettedb_core.records import Failure, Metadata, Skipped
from palettedb_core.relations import RELATED, RELATIONS, Relation, admits
from palettedb_core.validation import brief
from palettedb_storage import Entry, Generation, Stored, terms

Settle: TypeAlias = Callable[[Pending, Stored | None], Stored | Failure]
"""What an item would be stored as, over an old record."""

_LONG_FRAMES = 64


class ClosestCopy(NamedTuple):
    id: str
    digest: bytes
    relation: Relation
    score: float

    def distance(self) -> tuple[int, float, str]:
        return RELATIONS.index(self.relation), -self.score, self.id


def options_at(level: Relation) -> QueryOptions:
    return QueryOptions(method="auto" if level == RELATED else "copies", level=level)


def closest(records: Searchable, view: View, query: Query, level: Relation) -> ClosestCopy | None:
    """The closest record at the level. One whose file is missing makes no other a copy."""
    search = search_for(records, query, options_at(level))
    while view.count and (found := [each for each in search(view, 1) if admits(level, each.relation)]):
        copies = (
            ClosestCopy(record.id, record.digest, each.relation, float(each.score))
            for each in found
            if not facts.is_missing(record := records.record(each.position))
        )
        if best := min(copies, key=ClosestCopy.distance, default=None):
            return best
        view = view.without([each.position for each in found])
    return None


@dataclass(slots=True)
class _Candidate:
    """How far one item has been compared, with the stored records and with the batch's earlier items."""

    pending: Pending
    is_searched: bool = False  # as of the check's mark
    stored: ClosestCopy | None = None
    earlier: ClosestCopy | None = None
    seen_in_batch: set[str] = field(default_factory=set)
    _own: EntrySet | None = None

    @property
    def is_long(self) -> bool:
        return self.pending.entry.record.frames > _LONG_FRAMES

    def own(self, generation: Generation) -> EntrySet:
        """Its frames, to be searched."""
        if self._own is None or self._own.generation.digest != generation.digest:
            self._own = EntrySet([self.pending.entry_under(generation)], generation)
        return self._own

    def may_copy_any(self, records: list[Entry], generation: Generation) -> bool:
        """A search for a long video takes many seconds, so fewer frames first search for themselves in it."""
        if not self.is_long or 2 * sum(it.record.frames for it in records) > self.pending.entry.record.frames:
            return True
        own = self.own(generation)
        return any(closest(own, own.view, Query.of_entry(it, generation), RELATED) for it in records)


class CopyCheck:
    """No id occurs twice in `batch`. `search` gives the closest stored copy that has none of some ids."""

    def __init__(
        self,
        records: RecordStore,
        search: Callable[[Query, Collection[str]], ClosestCopy | None],
        level: Relation,
        among: Filter | None,
        batch: Sequence[Pending],
        settle: Settle,
    ) -> None:
        self._records, self._search, self._settle = records, search, settle
        self._level, self._among = level, among
        self._candidates = {pending.id: _Candidate(pending) for pending in batch}
        self._mark: Any = None
        self._batch: EntrySet | None = None
        self.skipped: dict[str, Skipped] = {}

    def update(self, may_search: bool) -> bool:
        """Bring `skipped` up to the last commit. False if that takes a search of the whole collection."""
        self._mark, generation, arrived = self._records.arrivals(self._mark)
        originals = {each.stored.id for each in self._candidates.values() if each.stored}
        stored = self._records.find(list(originals | self._candidates.keys()))
        new = self._new_pictures(stored)
        replaced = new.keys() & stored.keys()
        usable = {
            record.id: record.digest
            for record in self._usable([stored[id] for id in originals & stored.keys()])
        }
        for id, each in self._candidates.items():
            has_gone = each.stored and (
                each.stored.id in replaced or usable.get(each.stored.id) != each.stored.digest
            )
            if has_gone or arrived is None or id not in new:
                each.is_searched, each.stored = False, None
        waiting = [self._candidates[id] for id in new if not self._candidates[id].stored]
        if arrived := [each for each in arrived or () if each.record.id not in replaced]:
            self._meet([each for each in waiting if each.is_searched], arrived, generation)
        if unsearched := [each for each in waiting if not each.is_searched]:
            if not may_search:
                return False
            found = ordered_map(lambda each: self._closest_stored(each.pending, replaced), unsearched)
            for each, copy in zip(unsearched, list(found), strict=True):
                each.stored, each.is_searched = copy, True
                if each.is_long and not copy:
                    each.own(generation)  # now, and not under the lock
        self._decide(new, generation)
        return True

    def _closest_stored(self, pending: Pending, replaced: Collection[str]) -> ClosestCopy | None:
        with searching(f"the picture of {brief(pending.id)}", pending.entry.record.frames):
            return self._search(pending.query(), replaced)

    def _new_pictures(self, stored: dict[str, Stored]) -> dict[str, Metadata]:
        """By id, the items that would add or replace a picture."""
        new = {}
        for id, each in self._candidates.items():
            record = self._settle(each.pending, old := stored.get(id))
            if isinstance(record, Stored) and not (old and old.digest == record.digest):
                new[id] = record.metadata
        return new

    def _are_among(self, rows: list[Metadata]) -> Array:
        if self._among is None or not rows:
            return np.ones(len(rows), bool)
        return terms.matcher(self._among)(terms.build(rows).__getitem__, len(rows))

    def _usable(self, records: list[Stored]) -> list[Stored]:
        pairs = zip(records, self._are_among([each.metadata for each in records]), strict=True)
        return [record for record, is_among in pairs if is_among and not facts.is_missing(record)]

    def _meet(self, candidates: list[_Candidate], arrived: list[Entry], generation: Generation) -> None:
        usable = {record.id for record in self._usable([each.record for each in arrived])}
        arrived = [each for each in arrived if each.record.id in usable]
        if candidates and arrived:
            records = EntrySet(arrived, generation)

            def meet(candidate: _Candidate) -> ClosestCopy | None:
                if not candidate.may_copy_any(arrived, generation):
                    return None
                return closest(records, records.view, candidate.pending.query(), self._level)

            for each, copy in zip(candidates, list(ordered_map(meet, candidates)), strict=True):
                each.stored = copy

    def _decide(self, new: dict[str, Metadata], generation: Generation) -> None:
        self.skipped, kept = {}, set[str]()
        for id, is_among in zip(new, self._are_among(list(new.values())), strict=True):
            each = self._candidates[id]
            if copy := each.stored or self._against_earlier(each, kept, generation):
                self.skipped[id] = Skipped(id, copy.id, copy.relation)
            elif is_among:
                kept.add(id)

    def _against_earlier(
        self, each: _Candidate, kept: set[str], generation: Generation
    ) -> ClosestCopy | None:
        if each.earlier and each.earlier.id not in kept:
            each.earlier, each.seen_in_batch = None, set()
        if not each.earlier and (unseen := kept - each.seen_in_batch):
            if self._batch is None or self._batch.generation.digest != generation.digest:
                entries = [it.pending.entry_under(generation) for it in self._candidates.values()]
                self._batch = EntrySet(entries, generation)
            view = self._batch.view.at(self._batch.positions(unseen))
            each.earlier = closest(self._batch, view, each.pending.query(), self._level)
            each.seen_in_batch |= unseen
        return each.earlier
