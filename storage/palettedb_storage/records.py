"""Lookups that need a transaction and nothing else, for readers and writers alike.

Whatever they give has passed its checksum. They walk only over pages that `Pages` has validated.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, takewhile
from typing import Any

import numpy as np

from palettedb_core.errors import BusyError, StorageError
from palettedb_core.lazy import lazy
from palettedb_core.records import Metadata
from palettedb_core.validation import brief
from palettedb_storage import blocks, files, layout
from palettedb_storage.formats import CURRENT, Format
from palettedb_storage.layout import Array, RecordValue, Stored, array_key, number_key, number_of
from palettedb_storage.manifest import Generation, Manifest, Schema, Segment
from palettedb_storage.mapping import Map, Transaction
from palettedb_storage.pages import Pages


class Records:
    _moves_nodes = False
    _last_extras: tuple[int, Mapping[str, list[int]]] = (-1, {})  # a search asks for a row's one by one

    def __init__(self, txn: Transaction, map: Map, format: Format = CURRENT) -> None:
        self.txn, self.map, self.tables, self.format = txn, map, map.tables, format

    @lazy
    def pages(self) -> Pages:
        return Pages(self.map.geometry, self.txn.id(), strict=self._moves_nodes)

    def damaged(self, how: str) -> StorageError:
        return files.damaged(self.map.path, how)

    def raw(self, table: str, key: bytes) -> memoryview | None:
        return self.txn.get(key, None, getattr(self.tables, table))

    def value(self, table: str, key: bytes) -> memoryview:
        """A value that must exist."""
        return self.verified(table, key, self.raw(table, key))

    def verified(self, table: str, key: bytes | memoryview, value: memoryview | None) -> memoryview:
        if value is None or (body := self.format.checked(table, key, value)) is None:
            what = layout.describe(table, bytes(key))
            raise self.damaged(f"{what} {'is missing' if value is None else 'fails its checksum'}")
        return body

    def keys(self, table: str, prefix: bytes = b"") -> list[bytes]:
        self.pages.validate(table, prefix)
        with self.txn.cursor(getattr(self.tables, table)) as cursor:
            keys = map(bytes, cursor.iternext(values=False)) if cursor.set_range(prefix) else iter(())
            return list(takewhile(lambda key: key.startswith(prefix), keys))

    def keys_from(self, table: str, low: bytes, limit: int) -> list[bytes]:
        self.pages.validate_next(table, low, limit)
        with self.txn.cursor(getattr(self.tables, table)) as cursor:
            keys = cursor.iternext(values=False) if cursor.set_range(low) else iter(())
            return list(map(bytes, islice(keys, limit)))

    def put_value(self, table: str, key: bytes, value: bytes | memoryview, append: bool = False) -> None:
        sealed = self.format.with_checksum(table, key, value)
        if not self.txn.put(key, sealed, append=append, db=getattr(self.tables, table)):
            raise self.damaged(f"the table {table} has a key out of order")

    def require_undisturbed(self) -> None:
        """No writer knows of a reader without the lock file, and its third commit may reuse the pages."""
        if not self.map.has_lock and self.map.lmdb.info()["last_txnid"] > self.txn.id() + 1:
            raise BusyError(
                f"{str(self.map.path)!r} changed during this read, since this process cannot write to "
                "lock.mdb and so cannot hold a snapshot; try again, or make that file writable"
            )

    def table_bytes(self, table: str) -> int:
        stat = self.txn.stat(getattr(self.tables, table))
        return stat["psize"] * (stat["branch_pages"] + stat["leaf_pages"] + stat["overflow_pages"])

    def entries(self, table: str) -> int:
        return self.txn.stat(getattr(self.tables, table))["entries"]

    def count(self) -> int:
        return self.entries("ids")

    def serial(self, id: str) -> int | None:
        value = self.raw("ids", key := layout.id_key(id))
        if value is None:
            self._require_absent(key)
            return None
        return number_of(self.verified("ids", key, value))

    def may_have(self, id: str) -> bool:
        """Far quicker than `serial` for a new id, but damage may hide a stored one."""
        return self.raw("ids", layout.id_key(id)) is not None

    def _require_absent(self, key: bytes) -> None:
        """A damaged key misleads a lookup, which then ends beside that key or where its own cannot be."""
        self.pages.validate_beside("ids", key)
        with self.txn.cursor(self.tables.ids) as cursor:
            if has_next := cursor.set_range(key):
                self.verified("ids", *cursor.item())
            is_in_order = not has_next or bytes(cursor.key()) > key
            if cursor.prev() if has_next else cursor.last():
                self.verified("ids", *cursor.item())
                is_in_order &= bytes(cursor.key()) < key
        if not is_in_order:
            raise self.damaged("the table ids has a key out of order")

    def record_value(self, serial: int) -> RecordValue:
        return layout.unpack_record(bytes(self.value("records", number_key(serial))))

    def record(self, serial: int) -> Stored:
        return layout.unpack_record(bytes(self.value("records", number_key(serial)))).record

    def find(self, id: str) -> Stored | None:
        serial = self.serial(id)
        return None if serial is None else self.record(serial)

    def id(self, serial: int) -> str:
        return layout.id_in_record(self.value("records", number_key(serial)))

    def metadata(self, serial: int) -> Metadata:
        return self.record(serial).metadata

    def first_facts(self, name: str) -> Iterator[tuple[str, str, str]]:
        """Every row's id and origin, and this fact if it comes first and is text without escapes."""
        opening = b'}[{%s:"' % layout.pack_json(name)
        self.pages.validate("records", b"")
        with self.txn.cursor(self.tables.records) as cursor:
            for key, value in cursor:
                yield layout.first_fact_in_record(bytes(self.verified("records", key, value)), opening)

    def thumbnail(self, serial: int) -> bytes:
        checksum = layout.thumbnail_checksum(self.value("records", number_key(serial)))
        return self._joined(serial, "thumbnail", layout.chunk_keys(serial), checksum)

    def extra(self, serial: int, name: str) -> bytes | None:
        """None if the picture lacks it."""
        if (known := self._last_extras)[0] != serial:
            known = self._last_extras = serial, self.record_value(serial).extras
        stated = known[1].get(name)
        return None if stated is None else self._extra(serial, name, *stated)

    def extras(self, serial: int) -> dict[str, bytes]:
        stated = self.record_value(serial).extras
        return {name: self._extra(serial, name, *each) for name, each in stated.items()}

    def _extra(self, serial: int, name: str, length: int, checksum: int) -> bytes:
        if length >= layout.PAGE_CHUNK_BYTES:  # LMDB would read past the file for a damaged length
            self.pages.validate("thumbnails", layout.extra_prefix(serial, name))
        return self._joined(serial, f"extra {name!r}", layout.extra_keys(serial, name, length), checksum)

    def _joined(self, serial: int, what: str, keys: Iterable[bytes], checksum: int) -> bytes:
        chunks, get, table = [], self.txn.get, self.tables.thumbnails
        for key in keys:
            if (chunk := get(key, None, table)) is None:
                break
            chunks.append(chunk)
        if zlib.crc32(joined := b"".join(chunks)) != checksum:
            raise self.damaged(f"the {what} of {brief(self.id(serial))} fails its checksum")
        return joined

    def stored_manifest(self) -> Manifest:
        return Manifest.unpack(bytes(self.value("state", layout.MANIFEST)))

    def stored_array(self, group: int, name: str) -> Array:
        """A view of the map, valid until this transaction writes or ends."""
        return layout.unpack_array(self.packed_array(array_key(group, name)))

    def packed_array(self, key: bytes) -> memoryview:
        if extent := self.pages.extent("arrays", key):
            self.pages.read_ahead(extent)
        return self.value("arrays", key)

    def live_rows(self, segment: Segment) -> Array:
        if not segment.dead:
            return np.ones(segment.rows, bool)
        return np.unpackbits(~self.stored_array(segment.group, layout.DEAD), count=segment.rows).view(bool)

    def stored_blocks(self, group: int) -> Array:
        """As `blocks.listed` gave them, in serials. A segment of stills has no such array."""
        if self.raw("arrays", array_key(group, layout.BLOCKS)) is None:
            return blocks.listed(())
        return self.stored_array(group, layout.BLOCKS).copy()

    def tail_count(self) -> int:
        return self.entries("tail")

    def tail_rows(self) -> tuple[list[int], bytes]:
        """The serials that are in no segment yet, and their packed rows end to end."""
        if len(keys := self.keys("tail")) != self.tail_count():
            raise self.damaged("the table tail has lost rows")
        return list(map(number_of, keys)), b"".join([self.value("tail", key) for key in keys])

    def stored_schema(self) -> Schema:
        return Schema.from_stated(json.loads(bytes(self.value("state", layout.GENERATION))))

    def stored_generation(self, number: int) -> Generation:
        stated = json.loads(bytes(self.value("state", layout.GENERATION)))
        basis, schema = stated["basis"], Schema.from_stated(stated)
        palettes = {name: self.stored_array(basis, name).copy() for name in self._palette_names(stated)}
        return Generation(number, basis, schema, palettes, stated["fitted"], stated["weights"])

    def _palette_names(self, generation: dict[str, Any]) -> list[str]:
        if self.format.number == 1:
            return [key[8:].decode() for key in self.keys("arrays", number_key(generation["basis"]))]
        return list(generation["palettes"])
