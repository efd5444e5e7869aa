"""One commit to a collection, under the lock of its row."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from palettedb.collection.schema import names_in
from palettedb_cluster.ledger import bases, catalog, receipts, rows
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.connections import Connection, seconds_for
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.ledger.postgres import DISK_SECONDS
from palettedb_cluster.ledger.rows import Summary
from palettedb_cluster.shards import key_of, slot_of
from palettedb_core.batches import batched
from palettedb_storage import Entry, Generation, Stored

_ROWS, _DROPPED_BLOCKS = 512, 32  # in one statement
_WRITE = """
    insert into palettedb.records
    select %s, key, position, slot, nullif(basis, -1), record, nullif(columns, ''), nullif(pictures, '')
    from unnest(%b::bytea[], %b::bigint[], %b::int[], %b::bigint[], %b::bytea[], %b::bytea[], %b::bytea[])
        given (key, position, slot, basis, record, columns, pictures)
    on conflict (collection, key) do update set (position, basis, record, columns, pictures)
        = (excluded.position, excluded.basis, excluded.record, excluded.columns, excluded.pictures)
"""
_ADD_BLOCKS = """
    insert into palettedb.frames
    select %s, key, part, octet_length(columns) + octet_length(pictures), %s, columns, pictures
    from unnest(%b::bytea[], %b::int[], %b::bytea[], %b::bytea[]) given (key, part, columns, pictures)
    returning bytes
"""
_MOVE_BLOCKS = """
    update palettedb.frames f set key = moves.taker from unnest(%b::bytea[], %b::bytea[]) moves (donor, taker)
    where f.collection = %s and f.key = moves.donor
"""
_DROP_BLOCKS = "delete from palettedb.frames where collection = %s and key = any(%b) returning bytes"
_ADVANCE = """
    with advanced as (
        update palettedb.collections set (position, token, generation, basis, weights, count, bytes, dropped)
            = (%s, %b, %s, %s, %s::json, %s, %s, dropped || %s::jsonb)
        where key = %s returning key, position, token
    ) insert into palettedb.commits select * from advanced
"""


@contextmanager
def committing(ledger: Ledger, name: str, ids: Sequence[str] = ()) -> Iterator["Commit"]:
    with ledger.postgres.transaction() as connection:
        head = catalog.lock(connection, name)
        with connection.kept_alive():
            commit = Commit(ledger, connection, head)
            commit.expect(ids)
            yield commit
            commit.expect(commit.ids())
        commit.finish()


class Commit:
    """An `Edit` of a collection whose head was `start`. Nothing is sent until `finish`.

    It reads through other connections: PostgreSQL cannot time out a session while it is sending it a long
    answer, so a frozen server would keep the lock.
    """

    def __init__(self, ledger: Ledger, connection: Connection, head: Head) -> None:
        self._ledger, self._connection, self.start = ledger, connection, head
        self.generation = ledger.generation(head)
        self._features = names_in(self.generation.schema)
        self._before: dict[str, Summary | None] = {}
        self._after: dict[str, Entry | None] = {}  # in the order of writing

    def expect(self, ids: Sequence[str]) -> None:
        """Look these up together."""
        unknown = [id for id in ids if id not in self._before]
        found = self._ledger.summaries(self.start.name, unknown)
        self._before |= {id: found.get(id) for id in unknown}

    def ids(self) -> list[str]:
        """Those that it writes."""
        return list(self._after)

    def _summary(self, id: str) -> Summary | None:
        if id in self._after:
            entry = self._after[id]
            return entry and Summary(key_of(id), entry.record, 0)
        self.expect([id])
        return self._before[id]

    def find(self, id: str) -> Stored | None:
        return summary.record if (summary := self._summary(id)) else None

    def head(self, id: str) -> Entry | None:
        write = self._ledger.record(self.start.name, id, with_later=False)
        return write and self._ledger.bases.entries([write], self.generation)[id]

    def put(self, entry: Entry) -> None:
        frames = () if self.generation.schema.thumbnails else (entry, *entry.later)
        if any(each.thumbnail or each.extras for each in frames):
            raise ValueError("a collection without thumbnails was given one")
        self._after.pop(entry.record.id, None)
        self._after[entry.record.id] = entry
        if self._after.get(entry.later_of, entry) is None:  # so that a replica meets the two in one page
            self._after[entry.later_of] = self._after.pop(entry.later_of)

    def delete(self, id: str) -> bool:
        if existed := self._summary(id) is not None:
            self._after[id] = None
        return existed

    def begin_generation(self, generation: Generation) -> None:
        """Take its schema, palettes and weights. Call it before any `put`."""
        self.generation = replace(bases.numbered(generation), number=self.start.generation + 1)

    def finish(self) -> None:
        head, generation = self.start, self.generation
        claimed = receipts.claim(self._connection, self._after)
        # Blocks change hands in a `move`, which is one commit. So another attempt has made all of it.
        for id in self.ids() if claimed and self._moves() else claimed:
            del self._after[id]
        if not self._after and generation.number == head.generation:
            return
        if generation.basis != head.basis:
            bases.store(self._connection, generation)
        count, size = self._write_heads()
        size += self._write_blocks()
        position, token = head.position + max(len(self._after), 1), secrets.token_bytes(16)
        tuning = generation.number, generation.basis, json.dumps(generation.weights)
        dropped = {name: position for name in self._features if name not in generation.schema.features}
        self._connection.rows(
            _ADVANCE, (position, token, *tuning, count, size, json.dumps(dropped), head.key), DISK_SECONDS
        )

    def _write_heads(self) -> tuple[int, int]:
        """Gives the collection's count and bytes after them."""
        head, count, size = self.start, self.start.count, self.start.bytes
        for part in batched(enumerate(self._after.items(), head.position + 1), most=_ROWS):
            table = []
            for position, (id, entry) in part:
                record, columns, pictures = rows.pack_head(entry) if entry else (id.encode(), b"", b"")
                basis = self.generation.basis if entry else -1
                old, key = self._before[id], self._key(id)
                table.append((key, position, slot_of(id), basis, record, columns, pictures))
                if old and old.key == key:
                    count, size = count - 1, size - old.size
                if entry:
                    count, size = count + 1, size + len(record) + len(pictures)
            self._connection.rows(_WRITE, (head.key, *map(list, zip(*table, strict=True))), DISK_SECONDS)
        return count, size

    def _write_blocks(self) -> int:
        """Gives the bytes that they gain."""
        run, collection, gained = self._connection.rows, self.start.key, 0
        donors = {entry.later_of for entry in self._after.values() if entry}
        doomed = [
            self._key(id)
            for id in self._after.keys() - donors
            if (old := self._before[id]) and (old.record is None or old.record.frames > 1)
        ]
        for part in batched(doomed, most=_DROPPED_BLOCKS):
            gained -= sum(size for (size,) in run(_DROP_BLOCKS, (collection, part), DISK_SECONDS))
        if moves := self._moves():
            keys = [list(map(key_of, ids)) for ids in (moves, moves.values())]
            run(_MOVE_BLOCKS, (*keys, collection), DISK_SECONDS + seconds_for(len(moves)))
        parts = (part for each in self._after.values() if each for part in rows.parts_of(each))
        for some in batched(parts, rows.Part.size):
            table = [
                (key_of(it.head.id), it.number, rows.pack_part_columns(it), rows.pack_part_pictures(it))
                for it in some
            ]
            given = collection, self.generation.basis, *map(list, zip(*table, strict=True))
            gained += sum(size for (size,) in run(_ADD_BLOCKS, given, DISK_SECONDS))
        return gained

    def _moves(self) -> dict[str, str]:
        """The new id of each block that gets one, by its old id."""
        return {it.later_of: id for id, it in self._after.items() if it and it.later_of not in ("", id)}

    def _key(self, id: str) -> bytes:
        """A damaged row is deleted by a name that is not its id."""
        old = self._before[id]
        return old.key if old and self._after[id] is None else key_of(id)
