"""Compares a catalogue with the stored records, so that a rerun writes only what differs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from palettedb_cli.catalogue.frames import frame_rows
from palettedb_cli.catalogue.reader import Catalogue
from palettedb_cli.folders import FoundFile
from palettedb_core.api import PaletteDB
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError, unless_damaged
from palettedb_core.records import Record, same_metadata

_RECORDS_A_LOOKUP = 20  # about so many are paged through in the time of one `get`


class Due(NamedTuple):
    """What a run has to index, and how many records need nothing. `hashes` are ids of rows with no path."""

    files: list[FoundFile]
    unchanged: int
    hashes: tuple[str, ...] = ()


def due_in_catalogue(db: PaletteDB, catalogue: Catalogue, fields: Mapping[str, Any]) -> Due:
    """The rows that differ from their records, given the `fields` that every row gets."""
    rows, files = catalogue.rows, catalogue.files()
    stamps = db.stamps(files[0].origin) if files else {}
    touched = {file.id for file in files if not stamps.get(file.id) == file.stamp != ""}
    unchanged, frames = set(), set[str]()
    for record in _records(db, rows.keys() - touched):
        checkpoint()
        has_hash = rows[record.id].pdq in (None, record.pdq)
        if has_hash and has_fields(record, {**catalogue.fields(record.id), **fields}):
            unchanged.add(record.id)
        if rows[record.id].pdq == record.pdq:  # an export read back: the record holds its frames already
            with unless_damaged():
                frames.update(frame_rows(db, record))
    hashes = tuple(id for id, row in rows.items() if not (row.path or id in unchanged or id in frames))
    return Due([file for file in files if file.id not in unchanged], len(unchanged), hashes)


def _records(db: PaletteDB, ids: set[str]) -> Iterable[Record]:
    """The stored records of some ids. A damaged one may be left out, and is then written again."""
    with unless_damaged():
        if ids and db.count() < _RECORDS_A_LOOKUP * len(ids):
            yield from (record for record in db.records() if record.id in ids)
            return
    yield from filter(None, (stored_record(db, id) for id in ids))


def stored_record(db: PaletteDB, id: str) -> Record | None:
    """An id's record, or None if it is unknown, damaged or no valid id, which indexing will report."""
    checkpoint()
    with unless_damaged(), suppress(InvalidArgumentError):
        return db.get(id)
    return None


def has_fields(record: Record | None, fields: Mapping[str, Any]) -> bool:
    """Whether a record's metadata has these values, and lacks those that are None."""
    if record is None:
        return False
    stored = {name: record.metadata[name] for name in fields if name in record.metadata}
    return same_metadata(stored, {name: value for name, value in fields.items() if value is not None})
