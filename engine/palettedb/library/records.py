"""Reads and changes what records know of their files, and the user's choices."""

import secrets
import time
from collections.abc import Mapping, Sequence

from palettedb.collection.collection import Collection
from palettedb.collection.record_store import RecordStore
from palettedb.collection.searcher import unknown_id
from palettedb.kernels.compiling import Array
from palettedb.library import facts
from palettedb.methods.colors import main_colors
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import Move, StoredFile, is_within
from palettedb_core.records import Record
from palettedb_core.validation import brief, merge_metadata
from palettedb_storage import Entry, Stored


def shown(stored: Stored, row: Mapping[str, Array], has_detail: bool) -> Record:
    return Record(
        stored.id,
        stored.metadata,
        stored.width,
        stored.height,
        stored.digest.hex(),
        stored.origin,
        main_colors(row),
        has_detail,
        **facts.shown(stored),
    )


def stamps(collection: Collection, folder: str) -> dict[str, str]:
    folders, found = {folder.rstrip("/")}, {}
    is_inside: dict[str, bool] = {}
    with collection.store.records() as records:
        for id, origin, stamp in records.first_facts(facts.STAMP):
            if (inside := is_inside.get(origin)) is None:
                checkpoint()
                inside = is_inside[origin] = bool(origin) and is_within(origin, folders)
            if inside:
                found[id] = stamp
    return found


def files(collection: Collection, ids: Sequence[str]) -> list[StoredFile]:
    with collection.store.records() as records:
        return [facts.stored_file(record) for record in map(records.find, ids) if record]


def move(records: RecordStore, moves: Sequence[Move]) -> int:
    """All leave their ids before any arrives, so that two may swap."""
    with records.edit([id for each in moves for id in (each.id, each.new_id)]) as edit:
        entries = {each: entry for each in moves if (entry := edit.entry(each.id))}
        leaving = {each: entry for each, entry in entries.items() if entry.record.digest.hex() == each.digest}
        for each in leaving:
            edit.delete(each.id)
        for each, entry in leaving.items():
            checkpoint()
            record = entry.record._replace(
                id=each.new_id, origin=each.origin, facts=facts.with_file(entry.record.facts, each.file)
            )
            if there := edit.find(each.new_id):
                record = _merged(record, there)
            edit.put(entry._replace(record=record))
    return len(leaving)


def _merged(arriving: Stored, there: Stored) -> Stored:
    """The record at the file's new place is the younger, so its fields win."""
    if there.digest != arriving.digest:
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
            if (entry := edit.entry(id)) is None:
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
