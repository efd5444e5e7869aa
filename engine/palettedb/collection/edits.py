"""Changes to stored records. Each reads and writes under one hold of the write lock."""

import secrets
import time
from collections.abc import Callable, Sequence

from palettedb.collection import vectors
from palettedb.collection.collection import Collection
from palettedb.collection.record_store import RecordStore
from palettedb.collection.rows import NO_DIGEST
from palettedb.collection.searcher import unknown_id
from palettedb.library import facts
from palettedb_core.api import Where
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import Move
from palettedb_core.filters import Filter, parse, require_known_zones
from palettedb_core.records import Metadata, same_metadata
from palettedb_core.validation import brief, merge_metadata
from palettedb_storage import Entry, Stored


def change_metadata(records: RecordStore, id: str, change: Callable[[Metadata], Metadata]) -> None:
    with records.edit([id]) as edit:
        if (entry := edit.head(id)) is None:
            raise unknown_id(id)
        if not same_metadata(changed := change(entry.record.metadata), entry.record.metadata):
            edit.put(entry._replace(record=entry.record._replace(metadata=changed)))


def change_vectors(records: RecordStore, id: str, units: vectors.Units) -> None:
    if not records.find([id]):  # or a mistaken id would leave a new name behind
        raise unknown_id(id)
    vectors.add_names(records, vectors.new_names(records.generation().schema, [units]))
    with records.edit([id]) as edit:
        if (entry := edit.head(id)) is None:
            raise unknown_id(id)
        vectors.require_fitting(units, schema := edit.generation.schema)
        if (changed := vectors.with_units(entry, units, schema)).row != entry.row:
            edit.put(changed)


def delete(collection: Collection, doomed: list[str] | Filter, where: Where | None) -> int:
    """By id, or by the tree of the filter `where`, in one commit."""
    with collection.write() as writer:
        if not isinstance(doomed, list):
            with collection.store.read() as reader:
                selector = collection.store.selector
                require_known_zones(where, lambda each: selector.count(reader, parse(each)))
                doomed = list(map(reader.id, reader.serials(selector.heads(reader, doomed)).tolist()))
            checkpoint()
        return sum(map(writer.delete, doomed))


def move(records: RecordStore, moves: Sequence[Move]) -> int:
    """All leave their ids before any arrives, so that two may swap. A record moves once."""
    with records.edit([id for each in moves for id in (each.id, each.new_id)]) as edit:
        heads = {id: head for id in {each.id for each in moves} if (head := edit.head(id))}
        leaving = {
            each: heads.pop(each.id)
            for each in moves
            if each.id in heads and heads[each.id].record.digest.hex() == each.digest
        }
        for each in leaving:
            edit.delete(each.id)
        arrived: dict[str, Entry] = {}
        for each, entry in leaving.items():
            checkpoint()
            known = facts.with_file(entry.record.facts, each.file if entry.thumbnail else None)
            record = entry.record._replace(id=each.new_id, origin=each.origin, facts=known)
            if there := edit.find(each.new_id):
                record, schema = _merged(record, there), edit.generation.schema
                its = vectors.units_in(arrived.get(there.id) or edit.head(there.id), schema)
                entry = vectors.with_units(
                    entry, {name: it for name, it in its.items() if it is not None}, schema
                )
            arrived[each.new_id] = entry._replace(record=record)
            edit.put(arrived[each.new_id])
    return len(leaving)


def _merged(arriving: Stored, there: Stored) -> Stored:
    """The record at the file's new place is the younger, so its fields and its vectors win."""
    if there.digest not in (arriving.digest, NO_DIGEST):
        raise InvalidArgumentError(f"the id {brief(there.id)} belongs to a different picture", "id_taken")
    return arriving._replace(
        metadata=merge_metadata(arriving.metadata, there.metadata),
        facts=facts.with_choices(arriving.facts, arriving.facts, there.facts),
    )


def choose(
    records: RecordStore,
    keep: Sequence[str],
    apart: Sequence[str],
    forget: Sequence[str],
    unkeep: Sequence[str],
) -> None:
    with records.edit(ids := [*keep, *apart, *forget, *unkeep]) as edit:
        entries: dict[str, Entry] = {}
        for id in ids:
            if (entry := edit.head(id)) is None:
                raise unknown_id(id)
            entries[id] = entry
        chosen: dict[str, facts.Facts] = {
            id: {} if id in forget else entry.record.facts for id, entry in entries.items()
        }
        chosen |= {id: {facts.APART: chosen[id].get(facts.APART, ())} for id in unkeep}
        tokens = [set(chosen[id].get(facts.APART, ())) for id in apart]
        is_news = bool(tokens) and not set.intersection(*tokens)
        marks = {facts.APART: [secrets.token_hex(8)] if is_news else []}
        now = {facts.CHOSEN: time.time_ns() // 1000}
        for id, entry in entries.items():
            added = (marks if id in apart else {}), (now if id in keep else {})
            if (changed := facts.with_choices(entry.record.facts, chosen[id], *added)) != entry.record.facts:
                edit.put(entry._replace(record=entry.record._replace(facts=changed)))
