"""The way in: items are described on threads, outside the write lock, and committed in batches."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace

from palettedb.collection import embedding, entries, vectors
from palettedb.collection.descriptions import described_entry
from palettedb.collection.entries import Taken
from palettedb.collection.pending import Pending
from palettedb.collection.record_store import Edit, RecordStore
from palettedb.collection.replacement import is_judged, is_same_picture
from palettedb.collection.rows import NO_DIGEST, is_complete
from palettedb.collection.skip_copies import CopyCheck, Settle
from palettedb.collection.vector_schema import model_in, vector_lengths
from palettedb.kernels import helpers
from palettedb.library import facts
from palettedb.pictures.picture import Picture
from palettedb.threads import ordered_map
from palettedb_core.batches import BATCH_ITEMS, batched
from palettedb_core.errors import InvalidArgumentError, unless_damaged
from palettedb_core.records import Failure, IndexReport, Item, same_metadata
from palettedb_core.rows import SPLIT, Tabular
from palettedb_core.validation import brief, merge_metadata
from palettedb_storage import Entry, Generation, Stored

_CHECKED_ITEMS = 64  # in a commit with skip_copies, each of which may meet new records under the write lock
_HASHED_ITEMS = 2560  # without thumbnails; so few bytes a row would leave a small segment's pages half empty


class Indexer:
    """One call of `index`. With `skip_copies`, `checking` makes the check of a batch."""

    def __init__(
        self,
        records: RecordStore,
        *,
        checking: Callable[[list[Pending], Settle], CopyCheck] | None,
        merge: bool,
        replace_other_origins: bool,
        progress: Callable[[IndexReport], None] | None,
    ) -> None:
        self._records, self._checking, self._progress = records, checking, progress
        self._merge, self._replace_other_origins = merge, replace_other_origins
        self._generation = records.generation()
        self._report = IndexReport()

    @helpers.expecting_indexing()
    def run(self, items: Iterable[Item | Failure] | Tabular) -> IndexReport:
        with closing(ordered_map(self._prepare, entries.take_all(items), entries.share_of)) as prepared:
            usual = BATCH_ITEMS if self._generation.schema.thumbnails else _HASHED_ITEMS
            usual = embedding.COMMIT_RECORDS if model_in(self._generation.schema) else usual
            most = _CHECKED_ITEMS if self._checking else usual
            for batch in batched(prepared, _later_bytes, most, key=lambda each: each.id):
                self._commit(batch)
        return self._report

    def _prepare(self, taken: Taken | Failure) -> Pending | Failure:
        if isinstance(taken, Failure):
            return taken
        item = taken.item
        try:
            entry, generation, picture = self._described(taken)
            if item.pdq and entry.record.width:
                entry = entries.with_hash(entry, item.pdq, generation)
        except InvalidArgumentError as error:
            return Failure(item.id, error.reason, error.message)
        known = facts.with_file(entry.record.facts, item.file if entry.thumbnail else None)
        entry = entry._replace(record=entry.record._replace(id=item.id, origin=item.origin, facts=known))
        is_fresh = picture is not None or item.description is not None
        mends = is_fresh and bool(entry.later) and self._is_damaged(item.id)
        picture = picture if self._checking else None
        units = vectors.units_of(item.vectors)
        is_bare = entry.record.digest == NO_DIGEST
        return Pending(entry, item.metadata or {}, generation, picture, bool(item.pdq), mends, units, is_bare)

    def _is_damaged(self, id: str) -> bool:
        with unless_damaged():
            self._records.entry(id)
            return False
        return True

    def _described(self, taken: Taken) -> tuple[Entry, Generation, Picture | None]:
        """A file that is stored whole under its id is not decoded."""
        (item, source), generation = taken, self._generation
        if item.description is not None:
            return described_entry(item.description, generation), generation, None
        if source is None:
            entry = entries.hash_entry(item.pdq, generation) if item.pdq else entries.empty_entry(generation)
            return entry, generation, None
        if (found := self._records.with_digest(item.id, source.digest())) and _is_whole(*found):
            return *found, None
        entry, picture = entries.picture_entry(source, generation)
        return entry, generation, picture

    def _commit(self, batch: list[Pending | Failure]) -> None:
        pending = [each for each in batch if isinstance(each, Pending)]
        check = self._checking and self._checking(
            [it for it in pending if not it.is_only_vectors], self._settle
        )
        done, may_wait = None, True
        while done is None:
            if check:
                check.update(may_search=True)
            self._embed(pending, check)
            if check:
                check.update(may_search=True)  # what arrived meanwhile is then not left for the lock
            with self._records.edit([each.id for each in pending]) as edit:
                self._generation = edit.generation
                # The commit's own lookup shows which ids are known, and judging those needs no lock.
                unjudged = self._unjudged(pending, edit) if may_wait else []
                is_decided = not unjudged and (not check or check.update(may_search=False))
                names = self._new_names(pending, check, edit) if is_decided else {}
                if is_decided and not names and not self._unembedded(pending, check):
                    done = self._write(batch, edit, check)
            vectors.add_names(self._records, names)
            if unjudged:  # after a commit, a cancellation must wait for the report
                list(ordered_map(lambda pair: is_same_picture(self._records, *pair), unjudged))
            may_wait = False
        report = self._report
        report.indexed += done.indexed
        report.unchanged += done.unchanged
        report.replaced += done.replaced
        report.failed += done.failed
        report.skipped += done.skipped
        if self._progress:
            self._progress(replace(report, failed=[*report.failed], skipped=[*report.skipped]))

    def _new_names(self, pending: list[Pending], check: CopyCheck | None, edit: Edit) -> dict[str, int]:
        """Those of the vectors that are to be stored."""
        known, kept = vector_lengths(edit.generation.schema), []
        for each in pending:
            if each.vectors.keys() - known.keys() and not (check and each.id in check.skipped):
                kept += [each.vectors] if isinstance(self._settle(each, edit.find(each.id)), Stored) else []
        return vectors.new_names(edit.generation.schema, kept)

    def _unembedded(self, pending: list[Pending], check: CopyCheck | None) -> list[Pending]:
        """Of those to be stored. The model may have been added since they were described."""
        if not model_in(schema := self._generation.schema):
            return []
        kept = (each for each in pending if not (check and each.id in check.skipped))
        return [each for each in kept if embedding.is_due(each.entry_under(self._generation), schema)]

    def _embed(self, pending: list[Pending], check: CopyCheck | None) -> None:
        if due := self._unembedded(pending, check):
            done = embedding.embedded([each.entry for each in due], self._generation.schema)
            for each, entry in zip(due, done, strict=True):
                each.entry = entry

    def _unjudged(self, pending: list[Pending], edit: Edit) -> list[tuple[Pending, Stored]]:
        pairs = ((each, old) for each in pending if (old := edit.find(each.id)))
        return [pair for pair in pairs if not (is_judged(*pair) or self._is_barred(*pair))]

    def _write(self, batch: list[Pending | Failure], edit: Edit, check: CopyCheck | None) -> IndexReport:
        done = IndexReport()
        for each in batch:
            if isinstance(each, Failure):
                done.failed.append(each)
            elif check and each.id in check.skipped:
                done.skipped.append(check.skipped[each.id])
            else:
                self._store(each, edit, done)
        return done

    def _store(self, pending: Pending, edit: Edit, done: IndexReport) -> None:
        old, head, generation = edit.find(pending.id), None, edit.generation
        try:
            if pending.has_given_hash:
                entries.require_hashes(generation)  # it may have been dropped since
            if pending.vectors and not (old and self._is_barred(pending, old)):
                vectors.require_fitting(pending.vectors, generation.schema)
        except InvalidArgumentError as error:
            return done.failed.append(Failure(pending.id, error.reason, error.message))
        entry, has_vectors = pending.entry_under(generation), bool(vector_lengths(generation.schema))
        if old and (old.digest == entry.record.digest or not entry.record.width or has_vectors):
            with unless_damaged():
                head = edit.head(old.id)
        if (
            head
            and not entry.record.width
            and entries.hash_of(entry, generation) in (None, entries.hash_of(head, generation))
        ):
            # Vectors, or a picture's own hash, must not take its place.
            origin = head.record.origin if head.record.width else entry.record.origin or head.record.origin
            entry = pending.entry = head._replace(record=head.record._replace(origin=origin))
        if isinstance(new := self._settle(pending, old), Failure):
            return done.failed.append(new)
        done.indexed += 1
        if old and not is_same_picture(self._records, pending, old):
            done.replaced, head = done.replaced + 1, None
        if has_vectors:
            units = {**vectors.units_in(head, generation.schema), **pending.vectors}
            entry = vectors.with_units(entry, units, generation.schema)
        if (
            old
            and head
            and old.digest == new.digest
            and head.row == entry.row
            and old.frames == new.frames
            and not pending.mends
        ):
            entry = head
            if old._replace(facts=new.facts) == new and same_metadata(old.metadata, new.metadata):
                done.unchanged += 1
                if old == new:
                    return None
        return edit.put(entry._replace(record=new))

    def _settle(self, pending: Pending, old: Stored | None) -> Stored | Failure:
        """What an item is stored as, given the record that now has its id."""
        new = pending.entry.record
        if old and self._is_barred(pending, old):
            return _taken(old, new)
        merges = self._merge or (pending.is_only_vectors and not pending.metadata)
        kept = old.metadata if old and merges and not self._starts_afresh(pending, old) else {}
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
        is_from_elsewhere = bool(new.origin) and old.origin != new.origin and not pending.is_only_vectors
        # One file under one name in two splits is a leak, and a single record would hide it.
        splits = pending.metadata.get(SPLIT), old.metadata.get(SPLIT)
        is_other = old.digest not in (new.digest, NO_DIGEST) or (
            None not in splits and splits[0] != splits[1]
        )
        is_free = facts.is_missing(old) and not facts.file_of(old)  # a row that its data set has lost
        return is_from_elsewhere and is_other and not (is_free or self._replace_other_origins)


def _is_whole(entry: Entry, generation: Generation) -> bool:
    has_facts = facts.is_complete(entry.record.facts) or not generation.schema.thumbnails
    return has_facts and is_complete(entry, generation.schema)


def _later_bytes(prepared: Pending | Failure) -> int:
    later = () if isinstance(prepared, Failure) else prepared.entry.later
    return sum(len(each.row) + len(each.thumbnail) + sum(map(len, each.extras.values())) for each in later)


def _taken(old: Stored, new: Stored) -> Failure:
    place = f"from {brief(old.origin)}" if old.origin else "stored with no origin"
    what = "a picture of another split" if old.digest == new.digest else "a different picture"
    return Failure(
        old.id,
        "id_taken",
        f"the id {brief(old.id)} belongs to {what} {place}; give this one another id "
        "(--prefix), or replace it with replace_other_origins=True (--replace)",
    )
