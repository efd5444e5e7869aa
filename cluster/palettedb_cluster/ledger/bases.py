"""A *basis* is the features and palettes of a generation. Here its number is a hash of them."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from zipfile import BadZipFile

import numpy as np

from palettedb.collection.migration import remaker, upgraded
from palettedb.collection.schema import Registry
from palettedb_cluster.ledger.connections import Connection
from palettedb_cluster.ledger.packing import Written
from palettedb_cluster.ledger.postgres import DISK_SECONDS, Postgres
from palettedb_core.errors import StorageError, UnavailableError
from palettedb_storage import Entry, Generation, Schema

_REMEMBERED = 64


def _stated(generation: Generation) -> str:
    return json.dumps({"features": generation.schema.features, "fitted": generation.fitted}, sort_keys=True)


def numbered(generation: Generation) -> Generation:
    digest = hashlib.sha256(_stated(generation).encode())
    for name, palette in sorted(generation.palettes.items()):
        digest.update(name.encode() + palette.tobytes())
    return replace(generation, basis=int.from_bytes(digest.digest()[:8], "big") >> 1)


def built_in() -> Generation:
    return numbered(Generation(0, 0, Registry().schema(), Registry().first_palettes(), False, {}))


def store(connection: Connection, generation: Generation) -> None:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **generation.palettes)
    connection.rows(
        "insert into palettedb.bases values (%s, %s, %b) on conflict do nothing",
        (generation.basis, _stated(generation), file.getvalue()),
        DISK_SECONDS,
    )


class Bases:
    def __init__(self, postgres: Postgres) -> None:
        self._postgres = postgres
        self._stored = lru_cache(_REMEMBERED)(self._load)
        self.usable = lru_cache(_REMEMBERED)(self._usable)

    def _load(self, basis: int) -> Generation:
        found = self._postgres.rows("select stated, palettes from palettedb.bases where id = %s", [basis])
        if not found:
            raise UnavailableError("PostgreSQL lacks the palettes of its records; is a restore under way?")
        try:
            stated, palettes = json.loads(found[0][0]), dict(np.load(io.BytesIO(found[0][1])))
        except (ValueError, EOFError, BadZipFile):
            raise StorageError(
                "the collection's palettes are damaged in PostgreSQL; restore a backup"
            ) from None
        Registry().schema().refuse_newer(schema := Schema(stated["features"]))
        return Generation(0, basis, schema, palettes, stated["fitted"], {})

    def _usable(self, basis: int) -> Generation:
        """As this release has it, if an earlier one stored it."""
        stored, features = self._stored(basis), Registry()
        is_current = stored.schema.features == features.schema().features
        return stored if is_current else numbered(upgraded(stored, features))

    def entries(self, written: Sequence[Written], generation: Generation) -> dict[str, Entry]:
        """By id, with rows under a numbered generation. Those of another basis are described again."""
        entries = {each.id: each.entry for each in written if each.entry}
        for basis in {each.basis for each in written if each.entry} - {generation.basis}:
            old = [each.entry for each in written if each.entry and each.basis == basis]
            for entry, row in zip(old, remaker(self._stored(basis), generation)(old), strict=True):
                entries[entry.record.id] = entry._replace(row=row)
        return entries
