"""Brings a file of format 1 to format 2 in place, in commits that a later open carries on from.

Format 2 adds a checksum to every value. So all that format 1 can verify is verified first, and a
damaged file stays as it is.
"""

import json
import logging
import struct
import zlib
from typing import Any

from palettedb_core.errors import StorageError
from palettedb_storage import checking, files, layout
from palettedb_storage.layout import FORMAT, FORMAT_VERSION, GENERATION, MANIFEST, MIGRATION, Stages
from palettedb_storage.manifest import Schema
from palettedb_storage.reading import Reader
from palettedb_storage.records import Records
from palettedb_storage.store import Store

_TABLES = ("ids", "records", "tail", "arrays")  # a thumbnail's checksum was in its record already
_STEP_ENTRIES, _STEP_BYTES = 16_384, 32 * 2**20

_log = logging.getLogger("palettedb.storage")


def migrate(store: Store, stages: Stages) -> None:
    """Returns when the file is in this release's format."""
    path = store.environment.path
    with store.records() as records:
        if _is_current(records):
            return
    if store.is_readonly:
        raise older_format(store, "has format 1")
    with files.locked(store.environment.data_file):
        with store.records() as records:
            if _is_current(records):  # another process has done it meanwhile
                return
            is_begun = _format_of(records) == FORMAT_VERSION
        _log.warning("%s %s from format 1", "Resuming the migration of" if is_begun else "Migrating", path)
        if not is_begun:
            _begin(store, stages)
        progress = stages("migrating")
        while step := _seal_some(store):
            progress(*step)
    _log.info("%s is in format %d", path, FORMAT_VERSION)


def older_format(store: Store, how: str) -> StorageError:
    return StorageError(
        f"{str(store.environment.path)!r} {how}, and must be migrated before it can be read. "
        "Open it, or a copy of it, once where it can be written",
        "older_format",
    )


def _is_current(records: Records) -> bool:
    return _format_of(records) == FORMAT_VERSION and records.raw("state", MIGRATION) is None


def _format_of(records: Records) -> int:
    stated = bytes(records.raw("state", FORMAT) or b"")
    if not stated.isdigit() or not int(stated):
        raise records.damaged("it does not state its format")
    if int(stated) > FORMAT_VERSION:
        raise StorageError(
            f"{str(records.map.path)!r} has format {int(stated)}, and this release of palettedb reads "
            f"format {FORMAT_VERSION}; upgrade palettedb",
            "newer_format",
        )
    return int(stated)


class _FormatOne(Reader):
    def _unsealed(self, table: str, key: bytes | memoryview, value: memoryview) -> memoryview | None:
        return value if table != "arrays" or _is_intact(value) else None

    def _palette_names(self, generation: dict[str, Any]) -> list[str]:
        return [key[8:].decode() for key in self.keys("arrays", layout.number_key(generation["basis"]))]


def _is_intact(array: memoryview) -> bool:
    return int.from_bytes(array[:4], "little") == zlib.crc32(array[layout.ARRAY_HEADER_BYTES :])


def _begin(store: Store, stages: Stages) -> None:
    with store.records() as records:
        try:
            reader = _FormatOne(records.txn, records.map, store.features, None)
            store.features.schema().refuse_newer(reader.generation.schema)
            require_room(reader, store.features.schema(), ("ids", "records", "tail"))
            checking.require_whole(reader, stages("checking"))
        except (ValueError, TypeError, LookupError, struct.error) as error:  # it had no checksum to fail
            raise records.damaged(f"a value cannot be read ({error})") from None
    with store.records(write=True) as records:
        reader = _FormatOne(records.txn, records.map, store.features, None)
        # The earlier release refuses the format when it opens, and cannot parse the manifest if it has.
        records.txn.put(FORMAT, b"%d" % FORMAT_VERSION, db=records.tables.state)
        records.put_value("state", MANIFEST, reader.revision.manifest.pack())
        records.put_value("state", GENERATION, reader.generation.pack())
        records.put_value("state", MIGRATION, layout.pack_json([0, "", 0]))


def _seal_some(store: Store) -> tuple[int, int] | None:
    """One commit. Gives the values done and their total, or None at the end."""
    with store.records(write=True) as records:
        if _is_current(records):
            return None
        number, last, done = json.loads(bytes(records.value("state", MIGRATION)))
        table, past, size = _TABLES[number], bytes.fromhex(last) + b"\0", 0
        keys = records.keys_from(table, past, _STEP_ENTRIES)
        for key in keys:
            if table == "arrays" and (extent := records.pages.extent(table, key)):
                records.pages.read_ahead(extent)
            value = bytes(records.raw(table, key) or b"")
            if table == "arrays" and not _is_intact(memoryview(value)):
                raise records.damaged(f"{layout.describe(table, key)} fails its checksum")
            records.put_value(table, key, bytes(4) + value[4:] if table == "arrays" else value)
            last, done, size = key.hex(), done + 1, size + len(value)
            if size > _STEP_BYTES:
                break
        if not keys:
            number, last = number + 1, ""
        if number < len(_TABLES):
            records.put_value("state", MIGRATION, layout.pack_json([number, last, done]))
        else:
            records.txn.delete(MIGRATION, db=records.tables.state)
        return done, sum(map(records.entries, _TABLES))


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
