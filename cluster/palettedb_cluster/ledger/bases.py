"""A *basis* is the schema and palettes of a generation. Here its number is a hash of them."""

import hashlib
import io
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from zipfile import BadZipFile

import numpy as np

from palettedb.collection.migration import remaker, upgraded
from palettedb.collection.schema import current
from palettedb_cluster.ledger.connections import Connection
from palettedb_cluster.ledger.postgres import DISK_SECONDS, Postgres
from palettedb_cluster.ledger.rows import Write
from palettedb_core.errors import StorageError, UnavailableError
from palettedb_storage import Entry, Generation, Schema

_REMEMBERED = 64


def _stated(generation: Generation) -> str:
    return json.dumps({**generation.schema.stated(), "fitted": generation.fitted}, sort_keys=True)


def numbered(generation: Generation) -> Generation:
    """With the number that its basis has in any cluster."""
    digest = hashlib.sha256(_stated(generation).encode())
    for name, palette in sorted(generation.palettes.items()):
        digest.update(name.encode() + palette.tobytes())
    return replace(generation, basis=int.from_bytes(digest.digest()[:8], "big") >> 1)


def store(connection: Connection, generation: Generation) -> None:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **generation.palettes)
    connection.rows(
        "insert into palettedb.bases values (%s, %s, %b) on conflict do nothing",
        (generation.basis, _stated(generation), file.getvalue()),
        DISK_SECONDS,
    )


class Bases:
    """The table of that name, read through a cache."""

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
        current(schema := Schema.from_stated(stated))  # it refuses a later release's
        return Generation(0, basis, schema, palettes, stated["fitted"], {})

    def _usable(self, basis: int) -> Generation:
        """As this release has it, if an earlier one stored it."""
        stored = self._stored(basis)
        return stored if stored.schema == current(stored.schema) else numbered(upgraded(stored))

    def entries(self, writes: Sequence[Write], generation: Generation) -> dict[str, Entry]:
        """By id, with rows under a numbered generation. Those of another basis are made again."""
        outdated: dict[int, list[Entry]] = defaultdict(list)
        for each in writes:
            for frame, basis in _frames(each):
                if basis != generation.basis:
                    outdated[basis].append(frame)
        remade = {
            basis: iter(list(remaker(self._stored(basis), generation)(frames)))
            for basis, frames in outdated.items()
        }
        entries = {each.id: each.entry for each in writes if each.entry}
        for each in writes:
            if remade and each.entry:
                head, *later = (
                    frame._replace(row=next(remade[basis])) if basis in remade else frame
                    for frame, basis in _frames(each)
                )
                entries[each.id] = head._replace(later=tuple(later))
        return entries


def _frames(write: Write) -> list[tuple[Entry, int]]:
    """Each with the basis of its row."""
    if write.entry is None:
        return []
    return [(write.entry, write.basis), *((frame, write.block_basis) for frame in write.entry.later)]
