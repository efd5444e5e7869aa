"""Brings an earlier format's file up to date in place, in commits that a later open carries on from.

Format 2 adds a checksum to every value. So all that format 1 can verify is verified first, and a
damaged file stays as it is. Format 3 changes no value: it adds an extra, records of many rows, and a
choice of features, none of which format 2 could have.
"""

import json
import logging

from palettedb_core.errors import StorageError
from palettedb_storage import files, integrity, layout
from palettedb_storage.formats import CURRENT, MIGRATED_TABLES, Format, FormatOne, HalfMigrated
from palettedb_storage.layout import FORMAT, GENERATION, MANIFEST, MIGRATION, Stages
from palettedb_storage.manifest import Schema
from palettedb_storage.reader import Reader
from palettedb_storage.records import Records
from palettedb_storage.store import Store

_TWO = Format(2)
_STEP_ENTRIES, _STEP_BYTES = 16_384, 32 * 2**20

_log = logging.getLogger("palettedb.storage")


def migrate(store: Store, stages: Stages) -> None:
    """Returns when the file is in this release's format."""
    if (format := _format_of(store)) != CURRENT:
        if store.is_readonly:
            raise older_format(store, f"has format {format.number}")
        with files.locked(store.environment.data_file):
            if isinstance(format := _format_of(store), FormatOne):  # or another process has done it meanwhile
                _add_checksums(store, stages, is_begun=isinstance(format, HalfMigrated))
            _renumber(store)
    store.is_current = True


def older_format(store: Store, how: str) -> StorageError:
    return StorageError(
        f"{str(store.environment.path)!r} {how}, and must be migrated before it can be read. "
        "Open it once for writing, as `palettedb upgrade` does",
        "older_format",
    )


def _format_of(store: Store) -> Format:
    with store.records() as records:
        return records.format


def _renumber(store: Store) -> None:
    with store.read() as reader:
        if reader.format == CURRENT:
            return
        require_room(reader, store.features.current(reader.generation.schema))  # for the upgrade that follows
    with store.records(write=True) as records:
        records.txn.put(FORMAT, b"%d" % CURRENT.number, db=records.tables.state)


def _add_checksums(store: Store, stages: Stages, is_begun: bool) -> None:
    path = store.environment.path
    _log.warning("%s %s from format 1", "Resuming the migration of" if is_begun else "Migrating", path)
    if not is_begun:
        _begin(store, stages)
    progress = stages("migrating")
    while step := _checksum_some(store):
        progress(*step)
    _log.info("%s is in format 2", path)


def _begin(store: Store, stages: Stages) -> None:
    with store.read() as reader:
        require_room(reader, store.features.current(reader.generation.schema), ("ids", "records", "tail"))
        integrity.require_whole(reader, stages("checking"))
    with store.records(write=True) as old:
        manifest, new = old.stored_manifest(), Records(old.txn, old.map, _TWO)
        generation = old.stored_generation(manifest.generation)
        # The earlier release refuses the format when it opens, and cannot parse the manifest if it has.
        new.txn.put(FORMAT, b"%d" % _TWO.number, db=new.tables.state)
        new.put_value("state", MANIFEST, manifest.pack())
        new.put_value("state", GENERATION, generation.pack())
        new.put_value("state", MIGRATION, layout.pack_json([0, "", 0]))


def _checksum_some(store: Store) -> tuple[int, int] | None:
    """One commit. Gives the values done and their total, or None at the end."""
    with store.records(write=True) as old:
        if not isinstance(old.format, HalfMigrated):
            return None
        new = Records(old.txn, old.map, _TWO)
        number, last, done = json.loads(bytes(old.value("state", MIGRATION)))
        table, past, size = MIGRATED_TABLES[number], bytes.fromhex(last) + b"\0", 0
        keys = old.keys_from(table, past, _STEP_ENTRIES)
        for key in keys:
            value = bytes(4) + old.packed_array(key)[4:] if table == "arrays" else old.value(table, key)
            new.put_value(table, key, value)
            last, done, size = key.hex(), done + 1, size + len(value)
            if size > _STEP_BYTES:
                break
        if not keys:
            number, last = number + 1, ""
        if number < len(MIGRATED_TABLES):
            new.put_value("state", MIGRATION, layout.pack_json([number, last, done]))
        else:
            new.txn.delete(MIGRATION, db=new.tables.state)
        return done, sum(map(new.entries, MIGRATED_TABLES))


def require_room(reader: Reader, schema: Schema, rewritten: tuple[str, ...] = ()) -> None:
    """Refuses early unless a second copy of the arrays, under `schema`, and of these tables will fit."""
    map, growth = reader.map, schema.dtype.itemsize / max(1, reader.generation.schema.dtype.itemsize)
    written = max(1, growth) * (reader.table_bytes("arrays") + reader.table_bytes("tail"))
    written += 2 * sum(reader.table_bytes(table) for table in rewritten)  # a full page splits in two
    needed = max(0, int(written) - len(reader.pages.free) * map.geometry.page_bytes)
    files.require_room(map.data_file.parent, needed, "migrating the database")
    info = map.lmdb.info()
    if (size := (info["last_pgno"] + 1) * map.geometry.page_bytes + needed) > info["map_size"]:
        raise StorageError(f"migrating {str(map.path)!r} needs a map_size of at least {size:,}", "map_full")
