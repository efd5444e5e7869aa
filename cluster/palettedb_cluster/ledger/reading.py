"""Reads the records: by id, or in the order of their writes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from palettedb_cluster.ledger import catalog, formats, packing
from palettedb_cluster.ledger.bases import Bases
from palettedb_cluster.ledger.catalog import HEAD, Head
from palettedb_cluster.ledger.connections import seconds_for
from palettedb_cluster.ledger.packing import ENTRY, Summary, Written
from palettedb_cluster.ledger.postgres import Postgres
from palettedb_cluster.shards import Shard, key_of
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import UnavailableError
from palettedb_storage import Generation

PAGE_ROWS = 2560  # over half of a segment size of the store's, so that a fill skips one round of merges
_KEYS = 4096  # in one statement
_SUMMARY = "r.key, r.record, octet_length(r.pictures)"


class Page(NamedTuple):
    """A shard's writes up to the position `end`, and the head at the moment that they were read."""

    head: Head
    end: int
    written: list[Written]


class HistoryLostError(UnavailableError):
    """What a copy holds cannot be brought up to date."""


def _by_key(columns: str) -> str:
    """A row of nulls tells of a collection that exists. The limit makes each key one step in the index."""
    return f"""select {columns} from palettedb.collections c left join lateral (
            select r.* from unnest(%b::bytea[]) wanted (key), lateral (
                select * from palettedb.records where collection = c.key and key = wanted.key limit 1
            ) r where r.basis is not null
        ) r on true where c.name = %s"""


class Ledger:
    def __init__(
        self, url: str, may_change: bool = True, before_commit: Callable[[], None] = checkpoint
    ) -> None:
        self.postgres = Postgres(url, before_commit)
        self.bases = Bases(self.postgres)
        try:
            formats.set_up(self.postgres, may_change)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.postgres.close()

    def head(self, name: str) -> Head:
        return catalog.head(self.postgres, name)

    def generation(self, head: Head) -> Generation:
        return replace(self.bases.usable(head.basis), number=head.generation, weights=head.weights)

    def summaries(self, name: str, ids: Sequence[str]) -> dict[str, Summary]:
        """By id. A damaged row also answers to the name that `check` gives it."""
        nameless = {key: id for id in ids if (key := packing.key_named(id))}
        asked = nameless | {key_of(id): id for id in ids}
        found = (packing.summary(*row) for row in self._find(_SUMMARY, name, list(asked)))
        return {asked[it.key]: it for it in found if it.record is None or it.record.id == asked[it.key]}

    def written(self, name: str, ids: Sequence[str]) -> list[Written]:
        """Those of the ids that are stored."""
        asked = {key_of(id): id for id in ids}
        return [
            packing.unpacked(*row)._replace(id=asked[row[0]]) for row in self._find(ENTRY, name, list(asked))
        ]

    def whole(self, name: str, id: str) -> Written | None:
        """The record, if it is stored. Raises if it is damaged."""
        found = next(iter(self.written(name, [id])), None)
        if found and found.is_damaged:
            raise packing.damaged(id)
        return found

    def _find(self, columns: str, name: str, keys: list[bytes]) -> list[Any]:
        found, statement = [], _by_key(columns)
        for start in range(0, len(keys), _KEYS):
            some = keys[start : start + _KEYS]
            if not (part := self.postgres.rows(statement, (some, name), seconds_for(len(some)))):
                raise catalog.unknown(name)
            found += [row for row in part if row[0] is not None]
        return found

    def page(
        self,
        key: UUID,
        shard: Shard,
        after: int,
        seen: tuple[int, bytes] | None = None,
        other_than: int | None = None,
    ) -> Page:
        """The next writes past a position, or only the records of bases `other_than` one.

        `seen` is the position and token of a commit that the history must still have.
        """
        with self.postgres.snapshot() as connection:
            found = connection.rows(
                f"""select {HEAD},
                    (select min(position) from palettedb.records where collection = c.key and position > %s),
                    (select max(position) from palettedb.records where collection = c.key),
                    (select token from palettedb.commits where collection = c.key and position = %s)
                from palettedb.collections c where key = %s""",
                (after, seen[0] if seen else 0, key),
                seconds_for(PAGE_ROWS),
            )
            if not found:
                raise HistoryLostError("the collection was dropped or replaced during this call")
            *stated, first, last, token = found[0]
            head = Head(*stated)
            if head.count and last is None:
                raise UnavailableError("PostgreSQL lacks the collection's records; is a restore under way?")
            if seen and token != seen[1]:
                raise HistoryLostError(
                    "PostgreSQL was rewound to before a write that this copy holds, or the copy missed "
                    "deletes that `compact` or their age has since removed"
                )
            if first is None:
                return Page(head, head.position, [])
            # A range, since with a limit the planner may sort all that is left for every page.
            end = min(first + PAGE_ROWS * shard.of - 1, head.position)
            found = connection.rows(
                f"""select {ENTRY} from palettedb.records r
                where collection = %s and position between %s and %s and slot %% %s = %s
                    and coalesce(basis, -1) <> %s""",
                (key, first, end, shard.of, shard.number, -2 if other_than is None else other_than),
                seconds_for(end - first),
            )
        return Page(head, end, [packing.unpacked(*row) for row in sorted(found, key=lambda row: row[1])])

    def changed_ids(self, old: Head, new: Head) -> set[str] | None:
        """Those written or deleted since a head, or None if they are many or cannot be told."""
        if old.key != new.key or new.position - old.position > _KEYS:
            return None
        found = self.postgres.rows(
            """select r.key, r.record, r.basis is null from palettedb.commits c left join palettedb.records r
                on r.collection = c.collection and r.position > c.position
            where c.collection = %s and c.position = %s and c.token = %b""",
            (old.key, old.position, old.token),
        )
        return {packing.id_in(*row) for row in found if row[0] is not None} if found else None
