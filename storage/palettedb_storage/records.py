"""Lookups that need a transaction and nothing else, for readers and writers alike."""

import json
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from palettedb_core.errors import StorageError
from palettedb_core.records import Metadata
from palettedb_storage import layout
from palettedb_storage.environment import Transaction
from palettedb_storage.layout import Array, Stored, Tables, array_key, number_key, number_of
from palettedb_storage.manifest import Generation, Manifest, Schema, Segment


class Records:
    def __init__(self, txn: Transaction, tables: Tables) -> None:
        self.txn, self.tables = txn, tables

    def value(self, table: object, key: bytes) -> memoryview:
        """A value that must exist."""
        value: memoryview | None = self.txn.get(key, None, table)  # type: ignore[call-overload]
        if value is None:
            raise StorageError(f"the database is damaged: {key!r} is missing; restore a backup", "corrupt")
        return value

    def count(self) -> int:
        return self.txn.stat(self.tables.ids)["entries"]

    def serial(self, id: str) -> int | None:
        value = self.txn.get(layout.id_key(id), None, self.tables.ids)
        return None if value is None else number_of(value)

    def record(self, serial: int) -> Stored:
        return layout.unpack_record(bytes(self.value(self.tables.records, number_key(serial))))[0]

    def find(self, id: str) -> Stored | None:
        serial = self.serial(id)
        return None if serial is None else self.record(serial)

    def id(self, serial: int) -> str:
        return layout.id_in_record(self.value(self.tables.records, number_key(serial)))

    def metadata(self, serial: int) -> Metadata:
        """Empty for a picture that is gone."""
        value = self.txn.get(number_key(serial), None, self.tables.records)
        return {} if value is None else layout.unpack_record(bytes(value))[0].metadata

    def thumbnail(self, serial: int) -> bytes:
        chunks = self.starting_with(self.tables.thumbnails, layout.chunk_key(serial, 0)[:-1])
        return b"".join([chunk for _, chunk in takewhile(lambda item: len(item[0]) == 8, chunks)])

    def extra(self, serial: int, name: str) -> bytes | None:
        """None if the picture lacks it."""
        chunks = list(self.starting_with(self.tables.thumbnails, layout.extra_prefix(serial, name)))
        return b"".join([chunk for _, chunk in chunks]) if chunks else None

    def extra_names(self, serial: int) -> list[str]:
        return list(layout.unpack_record(bytes(self.value(self.tables.records, number_key(serial))))[1])

    def extras(self, serial: int) -> dict[str, bytes]:
        return {name: self.extra(serial, name) or b"" for name in self.extra_names(serial)}

    def count_with_extra(self, name: str) -> int:
        return self.stored_manifest().extras.get(name, 0)

    def stored_manifest(self) -> Manifest:
        return Manifest.unpack(bytes(self.value(self.tables.state, layout.MANIFEST)))

    def starting_with(self, table: object, prefix: bytes) -> Iterator[tuple[memoryview, memoryview]]:
        with self.txn.cursor(table) as cursor:  # type: ignore[arg-type]
            length, found = len(prefix), cursor.set_range(prefix)
            while found and (key := cursor.key())[:length] == prefix:
                yield key, cursor.value()
                found = cursor.next()

    def stored_array(self, group: int, name: str) -> Array:
        """A view of the map, valid until this transaction writes or ends."""
        return layout.unpack_array(self.value(self.tables.arrays, array_key(group, name)))

    def live_rows(self, segment: Segment) -> Array:
        if not segment.dead:
            return np.ones(segment.rows, bool)
        return np.unpackbits(~self.stored_array(segment.group, layout.DEAD), count=segment.rows).view(bool)

    def tail_count(self) -> int:
        return self.txn.stat(self.tables.tail)["entries"]

    def tail_rows(self) -> tuple[list[int], bytes]:
        """The serials that are in no segment yet, and their packed rows end to end."""
        with self.txn.cursor(self.tables.tail) as cursor:
            items = list(cursor)
        return [number_of(key) for key, _ in items], b"".join([row for _, row in items])

    def stored_generation(self, number: int) -> Generation:
        stated = json.loads(bytes(self.value(self.tables.state, layout.GENERATION)))
        arrays = self.starting_with(self.tables.arrays, number_key(stated["basis"]))
        palettes = {str(key[8:], "utf-8"): layout.unpack_array(value).copy() for key, value in arrays}
        schema = Schema(stated["features"])
        return Generation(number, stated["basis"], schema, palettes, stated["fitted"], stated["weights"])
