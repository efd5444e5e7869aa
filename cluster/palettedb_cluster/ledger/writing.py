"""One commit to a collection, under the lock of its row."""

import json
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from palettedb_cluster.ledger import bases, catalog, packing, receipts
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.connections import Connection
from palettedb_cluster.ledger.packing import Summary
from palettedb_cluster.ledger.postgres import DISK_SECONDS
from palettedb_cluster.ledger.reading import Ledger
from palettedb_cluster.shards import key_of, slot_of
from palettedb_core.batches import batched
from palettedb_storage import Entry, Generation, Stored

_ROWS = 512  # in one statement
_WRITE = """
    insert into palettedb.records
    select %s, key, position, slot, nullif(basis, -1), record, nullif(columns, ''), nullif(pictures, '')
    from unnest(%b::bytea[], %b::bigint[], %b::int[], %b::bigint[], %b::bytea[], %b::bytea[], %b::bytea[])
        given (key, position, slot, basis, record, columns, pictures)
    on conflict (collection, key) do update set (position, basis, record, columns, pictures)
        = (excluded.position, excluded.basis, excluded.record, excluded.columns, excluded.pictures)
"""
_ADVANCE = """
    with advanced as (
        update palettedb.collections
        set (position, token, generation, basis, weights, count, bytes, extras)
            = (%s, %b, %s, %s, %s::json, %s, %s, %s::json)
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
    """An `Edit`. Nothing is sent until `finish`.

    It reads through other connections: PostgreSQL cannot time out a session while it is sending it a long
    answer, so a frozen server would keep the lock.
    """

    def __init__(self, ledger: Ledger, connection: Connection, head: Head) -> None:
        self._ledger, self._connection, self.head = ledger, connection, head
        self.generation = ledger.generation(head)
        self._before: dict[str, Summary | None] = {}
        self._after: dict[str, Entry | None] = {}  # in the order of writing

    def expect(self, ids: Sequence[str]) -> None:
        """Look these up together."""
        unknown = [id for id in ids if id not in self._before]
        found = self._ledger.summaries(self.head.name, unknown)
        self._before |= {id: found.get(id) for id in unknown}

    def ids(self) -> list[str]:
        """Those that it writes."""
        return list(self._after)

    def _summary(self, id: str) -> Summary | None:
        if id in self._after:
            entry = self._after[id]
            return entry and Summary(key_of(id), entry.record, list(entry.extras), 0)
        self.expect([id])
        return self._before[id]

    def find(self, id: str) -> Stored | None:
        return summary.record if (summary := self._summary(id)) else None

    def extra_names(self, id: str) -> list[str]:
        """None of a damaged row's, so that to index its picture again replaces it."""
        if id not in self._after and any(
            each.is_damaged for each in self._ledger.written(self.head.name, [id])
        ):
            return []
        return summary.extras if (summary := self._summary(id)) else []

    def entry(self, id: str) -> Entry | None:
        written = self._ledger.whole(self.head.name, id)
        return written and self._ledger.bases.entries([written], self.generation)[id]

    def put(self, entry: Entry) -> None:
        self._after.pop(entry.record.id, None)
        self._after[entry.record.id] = entry

    def delete(self, id: str) -> bool:
        if existed := self._summary(id) is not None:
            self._after[id] = None
        return existed

    def begin_generation(self, generation: Generation) -> None:
        """Take its palettes and weights. Call it before any `put`."""
        self.generation = replace(bases.numbered(generation), number=self.head.generation + 1)

    def finish(self) -> None:
        head, generation = self.head, self.generation
        for id in receipts.claim(self._connection, self._after):
            del self._after[id]
        if not self._after and generation.number == head.generation:
            return
        if generation.basis != head.basis:
            bases.store(self._connection, generation)
        count, size, extras = head.count, head.bytes, Counter(head.extras)
        for part in batched(enumerate(self._after.items(), head.position + 1), most=_ROWS):
            table = []
            for position, (id, entry) in part:
                record, columns, pictures = packing.packed(entry) if entry else (id.encode(), b"", b"")
                basis = generation.basis if entry else -1
                old = self._before[id]
                key = old.key if old and not entry else key_of(id)
                table.append((key, position, slot_of(id), basis, record, columns, pictures))
                if old and old.key == key:
                    count, size = count - 1, size - old.size
                    extras.subtract(old.extras)
                if entry:
                    count, size = count + 1, size + len(record) + len(pictures)
                    extras.update(entry.extras.keys())
            self._connection.rows(_WRITE, (head.key, *map(list, zip(*table, strict=True))), DISK_SECONDS)
        position, token = head.position + max(len(self._after), 1), secrets.token_bytes(16)
        tuning = generation.number, generation.basis, json.dumps(generation.weights)
        counted = json.dumps(
            {name: min(each, count) for name, each in extras.items()}
        )  # damage hides a row's
        self._connection.rows(
            _ADVANCE, (position, token, *tuning, count, size, counted, head.key), DISK_SECONDS
        )
