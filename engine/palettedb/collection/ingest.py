"""The way in: pictures are described on threads, outside the write lock, and committed in batches."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from palettedb.collection.collection import Collection
from palettedb.collection.schema import described, extras_of, outdated, remade_row
from palettedb.indexes.view import View
from palettedb.methods import registry
from palettedb.methods.base import Query, view_of
from palettedb.pictures.picture import Picture
from palettedb.pictures.sources import Source
from palettedb.threads import ordered_map
from palettedb_core.batches import BATCH_ITEMS, batched
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, IndexReport, Item, Skipped, same_metadata
from palettedb_core.validation import brief, check_item
from palettedb_storage import Entry, Generation, Stored


@dataclass(slots=True)
class _Ready:
    """`picture` is kept only while it may yet be skipped as a copy."""

    entry: Entry
    generation: Generation
    picture: Picture | None = None

    def move_to(self, generation: Generation) -> None:
        """Follow a refit that switched after this was described."""
        if generation.basis != self.generation.basis:
            stale = outdated(self.generation, generation)
            row = remade_row(self.entry, self.generation, generation, stale)
            self.entry, self.generation = self.entry._replace(row=row), generation


class Indexer:
    """One call of `index`."""

    def __init__(
        self,
        collection: Collection,
        skip_copies: bool,
        replace_other_origins: bool,
        progress: Callable[[IndexReport], None] | None,
    ) -> None:
        self._collection, self._progress = collection, progress
        self._skip_copies, self._replace_other_origins = skip_copies, replace_other_origins
        self._generation = collection.generation()
        self._report = IndexReport()

    def run(self, items: Iterable[Item]) -> IndexReport:
        taken: Iterable[tuple[Item, Source] | Failure] = map(_take, items)
        if isinstance(items, list | tuple) and len(items) == 1:
            taken = list(taken)  # one picture needs no threads
        with closing(ordered_map(self._prepare, taken, _share)) as prepared:
            for batch in batched(prepared):
                self._commit(batch)
        return self._report

    def _prepare(self, taken: tuple[Item, Source] | Failure) -> _Ready | Failure:
        if isinstance(taken, Failure):
            return taken
        item, source = taken
        try:
            if known := self._known(item, source.digest()):
                return known
            picture = source.picture()
        except InvalidArgumentError as error:
            return Failure(item.id, error.reason, error.message)
        generation = self._generation
        record = Stored(
            item.id, item.metadata or {}, item.origin, picture.digest, picture.width, picture.height
        )
        row = generation.schema.pack(described(picture, generation.palettes))
        entry = Entry(record, picture.thumbnail, row, extras_of(picture))
        return _Ready(entry, generation, picture if self._skip_copies else None)

    def _known(self, item: Item, digest: bytes) -> _Ready | None:
        """The item as an entry without decoding it, if the same file is stored under its id."""
        with self._collection.store.records() as records:
            stored = records.find(item.id)
        if stored is None or stored.digest != digest:
            return None
        with self._collection.store.read() as reader:
            if (serial := reader.serial(item.id)) is None or (
                entry := reader.entry(serial)
            ).record.digest != digest:
                return None
            record = entry.record._replace(metadata=item.metadata or {}, origin=item.origin)
            return _Ready(entry._replace(record=record), reader.generation)

    def _commit(self, batch: list[_Ready | Failure]) -> None:
        outcomes: list[_Ready | Failure | Skipped] = [*batch]
        if self._skip_copies:
            self._mark_copies(outcomes)
        stored = unchanged = 0
        with self._collection.write() as writer:
            self._collection.require_usable(writer.generation)
            self._generation = writer.generation
            for number, ready in enumerate(outcomes):
                if not isinstance(ready, _Ready):
                    continue
                new = ready.entry.record
                old = writer.find(new.id)
                if old and self._is_taken(old, new):
                    outcomes[number] = _taken(old)
                    continue
                stored += 1
                if old and old == new and same_metadata(old.metadata, new.metadata):
                    unchanged += 1
                else:
                    ready.move_to(writer.generation)
                    writer.put(ready.entry)
        report = self._report
        report.indexed += stored
        report.unchanged += unchanged
        report.failed += [each for each in outcomes if isinstance(each, Failure)]
        report.skipped += [each for each in outcomes if isinstance(each, Skipped)]
        if self._progress:
            self._progress(IndexReport(report.indexed, report.unchanged, [*report.failed], [*report.skipped]))

    def _is_taken(self, old: Stored, new: Stored) -> bool:
        is_another = old.digest != new.digest and old.origin != new.origin
        return bool(new.origin) and is_another and not self._replace_other_origins

    def _mark_copies(self, outcomes: list[_Ready | Failure | Skipped]) -> None:
        """Put a Skipped in place of each new picture that is a copy of a stored or an earlier one."""
        method = registry.METHODS["copies"]
        with self._collection.snapshot() as snapshot:
            fresh: dict[int, _Ready] = {}
            staying = np.ones(len(snapshot.view.allowed), bool)  # what is being replaced is no original
            for number, ready in enumerate(outcomes):
                if isinstance(ready, _Ready) and ready.picture:
                    if (position := snapshot.position(ready.entry.record.id)) is not None:
                        if self._is_taken(snapshot.record(position), ready.entry.record):
                            continue
                        staying[position] = False
                    ready.move_to(snapshot.stored_generation)
                    fresh[number] = ready
            entries, weights = [ready.entry for ready in fresh.values()], snapshot.weights(method.name)
            rows = [snapshot.stored_generation.schema.unpack(entry.row) for entry in entries]
            pictures = [ready.picture for ready in fresh.values() if ready.picture]
            queries = [
                Query(*each) for each in zip(pictures, [snapshot.palettes] * len(rows), rows, strict=True)
            ]

            def original(query: Query, view: View, id_at: Callable[[int], str]) -> str | None:
                found = method.search(query, view, 1, weights) if view.count else []
                copies = [(-each.score, id_at(each.position)) for each in found if each.is_copy]
                return min(copies)[1] if copies else None

            stored = snapshot.view.only(staying)
            originals = list(
                self._collection.map(lambda query: original(query, stored, snapshot.id), queries)
            )
        batch = view_of(
            rows,
            registry.FEATURES,
            snapshot.palettes,
            lambda at: entries[at].thumbnail,
            lambda at: entries[at].extras,
        )
        ids, kept = np.array([entry.record.id for entry in entries], object), np.zeros(len(entries), bool)
        for at, number in enumerate(fresh):
            others = ids != ids[at : at + 1]
            if copy_of := originals[at] or original(queries[at], batch.only(kept & others), ids.item):
                outcomes[number] = Skipped(ids[at], copy_of)
            else:
                kept &= others
                kept[at] = True


def _take(item: Item) -> tuple[Item, Source] | Failure:
    try:
        checked = check_item(item)
    except InvalidArgumentError as error:
        if not isinstance(item, Item):
            raise
        return Failure(item.id if isinstance(item.id, str) else brief(item.id), error.reason, error.message)
    source = Source.of(checked.image, f"the picture of {brief(checked.id)}")
    return Item(checked.id, b"", checked.metadata, checked.origin), source


def _share(taken: tuple[Item, Source] | Failure) -> float:
    return 1 / BATCH_ITEMS if isinstance(taken, Failure) else taken[1].share()


def _taken(old: Stored) -> Failure:
    place = f"from {brief(old.origin)}" if old.origin else "stored with no origin"
    return Failure(
        old.id,
        "id_taken",
        f"the id {brief(old.id)} belongs to a different picture {place}; give this one another id "
        "(--prefix), or replace it with replace_other_origins=True (--replace)",
    )
