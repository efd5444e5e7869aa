"""The way in: pictures are described on threads, outside the write lock, and committed in batches."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace

from palettedb.collection.pending import Pending
from palettedb.collection.record_store import Edit, RecordStore
from palettedb.collection.replacement import is_judged, is_same_picture
from palettedb.collection.schema import described, extras_of, has_detail
from palettedb.collection.skip_copies import BatchCheck, Settle
from palettedb.kernels import helpers
from palettedb.library import facts
from palettedb.pictures.sources import Source
from palettedb.threads import ordered_map
from palettedb_core.batches import BATCH_ITEMS, batched
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, IndexReport, Item, same_metadata
from palettedb_core.validation import brief, check_item, merge_metadata
from palettedb_storage import Entry, Stored

_CHECKED_ITEMS = 64  # in a commit with skip_copies, which may have to search again under the write lock


class Indexer:
    """One call of `index`. With `skip_copies`, `checking` makes the check of a batch."""

    def __init__(
        self,
        records: RecordStore,
        *,
        checking: Callable[[list[Pending], Settle], BatchCheck] | None,
        merge: bool,
        replace_other_origins: bool,
        progress: Callable[[IndexReport], None] | None,
    ) -> None:
        self._records, self._checking, self._progress = records, checking, progress
        self._merge, self._replace_other_origins = merge, replace_other_origins
        self._generation = records.generation()
        self._report = IndexReport()

    @helpers.expecting_indexing()
    def run(self, items: Iterable[Item]) -> IndexReport:
        taken: Iterable[tuple[Item, Source] | Failure] = map(_take, items)
        if isinstance(items, list | tuple) and len(items) == 1:
            taken = list(taken)  # one picture needs no threads
        with closing(ordered_map(self._prepare, taken, _share)) as prepared:
            most = _CHECKED_ITEMS if self._checking else BATCH_ITEMS
            for batch in batched(prepared, most=most, key=lambda each: each.id):
                self._commit(batch)
        return self._report

    def _prepare(self, taken: tuple[Item, Source] | Failure) -> Pending | Failure:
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
        data = source.content if isinstance(source.content, bytes) else None
        known_of_it = facts.with_file(facts.of_picture(picture, data), item.file)
        record = Stored(item.id, {}, item.origin, picture.digest, picture.width, picture.height, known_of_it)
        thumbnail = picture.thumbnail  # before its pixels, which would otherwise be compressed for themselves
        row = generation.schema.pack(described(picture, generation.palettes))
        entry = Entry(record, thumbnail, row, extras_of(picture))
        return Pending(entry, item.metadata or {}, generation, picture if self._checking else None)

    def _known(self, item: Item, digest: bytes) -> Pending | None:
        """The item as an entry without decoding it, if the same file is stored whole under its id."""
        if (found := self._records.with_digest(item.id, digest)) is None:
            return None
        entry, generation = found
        if not (facts.is_complete(entry.record.facts) and has_detail(entry.extras)):
            return None
        record = entry.record._replace(
            origin=item.origin, facts=facts.with_file(entry.record.facts, item.file)
        )
        return Pending(entry._replace(record=record), item.metadata or {}, generation)

    def _commit(self, batch: list[Pending | Failure]) -> None:
        pending = [each for each in batch if isinstance(each, Pending)]
        check = self._checking(pending, self._settle) if self._checking else None
        if check:
            check.update()
            check.update()  # for what arrived during that search, which leaves less to do under the lock
        with self._records.edit(ids := [each.id for each in pending]) as edit:
            unjudged = self._unjudged(pending, edit)
            done = None if unjudged else self._write(batch, edit, check)
        if done is None:  # the commit's own lookup shows which ids are known, and judging needs no lock
            list(ordered_map(lambda pair: is_same_picture(self._records, *pair), unjudged))
            with self._records.edit(ids) as edit:
                done = self._write(batch, edit, check)
        report = self._report
        report.indexed += done.indexed
        report.unchanged += done.unchanged
        report.replaced += done.replaced
        report.failed += done.failed
        report.skipped += done.skipped
        if self._progress:
            self._progress(replace(report, failed=[*report.failed], skipped=[*report.skipped]))

    def _unjudged(self, pending: list[Pending], edit: Edit) -> list[tuple[Pending, Stored]]:
        pairs = ((each, old) for each in pending if (old := edit.find(each.id)))
        return [pair for pair in pairs if not (is_judged(*pair) or self._is_barred(*pair))]

    def _write(self, batch: list[Pending | Failure], edit: Edit, check: BatchCheck | None) -> IndexReport:
        self._generation, done = edit.generation, IndexReport()
        if check:
            check.update()
        for each in batch:
            if isinstance(each, Failure):
                done.failed.append(each)
            elif check and each.id in check.skipped:
                done.skipped.append(check.skipped[each.id])
            else:
                self._store(each, edit, done)
        return done

    def _store(self, pending: Pending, edit: Edit, done: IndexReport) -> None:
        old = edit.find(pending.id)
        if isinstance(new := self._settle(pending, old), Failure):
            return done.failed.append(new)
        done.indexed += 1
        if old and not is_same_picture(self._records, pending, old):
            done.replaced += 1
        is_as_given = (
            old and old._replace(facts=new.facts) == new and same_metadata(old.metadata, new.metadata)
        )
        if is_as_given and has_detail(edit.extra_names(new.id)):
            done.unchanged += 1
            if old == new:
                return
        pending.move_to(edit.generation)
        edit.put(pending.entry._replace(record=new))

    def _settle(self, pending: Pending, old: Stored | None) -> Stored | Failure:
        """What an item is stored as, given the record that now has its id."""
        new = pending.entry.record
        if old and self._is_barred(pending, old):
            return _taken(old)
        kept = old.metadata if old and self._merge and not self._starts_afresh(pending, old) else {}
        try:
            return new._replace(
                metadata=merge_metadata(kept, pending.metadata), facts=facts.inherited(new, old)
            )
        except InvalidArgumentError as error:
            return Failure(new.id, error.reason, error.message)

    def _starts_afresh(self, pending: Pending, old: Stored) -> bool:
        """An id may stand for a place, which another picture has taken, or for a thing with a new picture."""
        new = pending.entry.record
        path = new.facts.get("path")
        is_place = path == old.facts["path"] if path and "path" in old.facts else new.origin
        is_from_elsewhere = new.origin and new.origin != old.origin
        return bool(is_place or is_from_elsewhere) and not is_same_picture(self._records, pending, old)

    def _is_barred(self, pending: Pending, old: Stored) -> bool:
        new = pending.entry.record
        is_from_elsewhere = bool(new.origin) and old.origin != new.origin
        return is_from_elsewhere and old.digest != new.digest and not self._replace_other_origins


def _take(item: Item) -> tuple[Item, Source] | Failure:
    try:
        checked = check_item(item)
    except InvalidArgumentError as error:
        if not isinstance(item, Item):
            raise
        return Failure(item.id if isinstance(item.id, str) else brief(item.id), error.reason, error.message)
    source = Source.of(checked.image, f"the picture of {brief(checked.id)}")
    return Item(checked.id, b"", checked.metadata, checked.origin, checked.file), source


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
