"""Reads the records: by id, or in the order of their writes."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias
from uuid import UUID

from palettedb_cluster.ledger import catalog, formats, rows
from palettedb_cluster.ledger.bases import Bases
from palettedb_cluster.ledger.catalog import HEAD, Head
from palettedb_cluster.ledger.connections import Connection, seconds_for
from palettedb_cluster.ledger.postgres import DISK_SECONDS, Postgres
from palettedb_cluster.ledger.rows import HEAD_COLUMNS, PART_COLUMNS, Summary, Write
from palettedb_cluster.shards import Shard, key_of
from palettedb_core.batches import batched
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import UnavailableError
from palettedb_storage import Entry, Generation, Schema

PAGE_ROWS = 2560  # over half of a segment size of the store's, so that a fill skips one round of merges
PAGE_BLOCK_BYTES = 64 * 2**20  # of later frames, unless one record has more
_KEYS = 4096  # in one statement
_SUMMARY = "r.key, r.record, octet_length(r.pictures)"
_OF_ANOTHER_BASIS = """and (r.basis <> %(basis)s or (
    select f.basis <> %(basis)s from palettedb.frames f
    where (f.collection, f.key, f.part) = (r.collection, r.key, 0)
))"""
_PARTS = "select key, part, bytes from palettedb.frames where collection = %s and key = any(%b) order by 1, 2"
_READ_PARTS = f"""select key, part, {PART_COLUMNS}
    from unnest(%b::bytea[], %b::int[]) wanted (key, part) join palettedb.frames f using (key, part)
    where collection = %s"""


Donors: TypeAlias = Callable[[list[Write]], Mapping[str, str]]
"""Of a page's heads, those whose later frames a reader has already, each with the id in it that has them."""


class Page(NamedTuple):
    """A shard's writes up to the position `end`, and the head at the moment that they were read.

    `dropped` gives the position at which each feature was last dropped.
    """

    head: Head
    end: int
    writes: list[Write]
    dropped: Mapping[str, int]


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
    """One PostgreSQL database's collections. Unless it `may_change` them, it upgrades no table."""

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

    def schema(self, key: UUID) -> Schema:
        if not (found := self.postgres.rows("select basis from palettedb.collections where key = %s", [key])):
            raise _gone()
        return self.bases.usable(found[0][0]).schema

    def summaries(self, name: str, ids: Sequence[str]) -> dict[str, Summary]:
        """By id. A damaged row also answers to the name that `check` gives it."""
        nameless = {key: id for id in ids if (key := rows.key_named(id))}
        asked = nameless | {key_of(id): id for id in ids}
        found = (rows.summary(*row) for row in self._find(_SUMMARY, name, list(asked)))
        return {asked[it.key]: it for it in found if it.record is None or it.record.id == asked[it.key]}

    def heads(self, name: str, ids: Sequence[str]) -> list[Write]:
        """The first frames of those ids that are stored."""
        asked = {key_of(id): id for id in ids}
        found = self._find(HEAD_COLUMNS, name, list(asked))
        return [rows.unpack_head(*row)._replace(id=asked[row[0]]) for row in found]

    def record(self, name: str, id: str, with_later: bool = True) -> Write | None:
        """The record, if it is stored. Raises if what it reads is damaged."""
        found = next(iter(self.heads(name, [id])), None)
        if with_later and found and _lacks_block(found):
            with self.postgres.snapshot() as connection:  # its head may have been replaced meanwhile
                again = connection.rows(_by_key(f"c.key, {HEAD_COLUMNS}"), ([key_of(id)], name), DISK_SECONDS)
                found = rows.unpack_head(*again[0][1:]) if again and again[0][1] else None
                if found:
                    (found,) = _with_blocks(connection, again[0][0], [found], lambda _: {})
        if found and found.is_damaged:
            raise rows.damaged(id)
        return found

    def has_bare_hashes(self, head: Head, after: int) -> bool:
        """Whether any record that was written past a position has only a hash."""
        return bool(
            self.postgres.rows(
                f"""select from palettedb.records
                where collection = %s and position > %s and {rows.IS_ONLY_A_HASH} limit 1""",
                (head.key, after),
                seconds_for(head.position - after),
            )
        )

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
        donors: Donors = lambda _: {},
    ) -> Page:
        """The next writes past a position, or only the records with rows of bases `other_than` one.

        `seen` is the position and token of a commit that the history must still have.
        """
        with self.postgres.snapshot() as connection:
            found = connection.rows(
                f"""select {HEAD},
                    (select min(position) from palettedb.records where collection = c.key and position > %s),
                    (select max(position) from palettedb.records where collection = c.key),
                    (select token from palettedb.commits where collection = c.key and position = %s),
                    coalesce(to_jsonb(c) -> 'dropped', '{{}}')  -- which the tables of 0.2.0 lack
                from palettedb.collections c where key = %s""",
                (after, seen[0] if seen else 0, key),
                seconds_for(PAGE_ROWS),
            )
            if not found:
                raise _gone()
            *stated, first, last, token, dropped = found[0]
            head = Head(*stated)
            if head.count and last is None:
                raise UnavailableError("PostgreSQL lacks the collection's records; is a restore under way?")
            if seen and token != seen[1]:
                raise HistoryLostError(
                    "PostgreSQL was rewound to before a write that this copy holds, or the copy missed "
                    "deletes that `compact` or their age has since removed"
                )
            if first is None:
                return Page(head, head.position, [], dropped)
            # A range, since with a limit the planner may sort all that is left for every page.
            end = min(first + PAGE_ROWS * shard.of - 1, head.position)
            found = connection.rows(
                f"""select {HEAD_COLUMNS} from palettedb.records r
                where collection = %(key)s and position between %(first)s and %(end)s
                    and slot %% %(of)s = %(number)s {"" if other_than is None else _OF_ANOTHER_BASIS}""",
                {"key": key, "first": first, "end": end, "basis": other_than, **shard._asdict()},
                seconds_for(end - first),
            )
            heads = [rows.unpack_head(*row) for row in sorted(found, key=lambda row: row[1])]
            writes = _with_blocks(connection, key, heads, donors) if any(map(_lacks_block, heads)) else heads
        return Page(head, end if len(writes) == len(heads) else writes[-1].position, writes, dropped)


def _with_blocks(connection: Connection, key: UUID, heads: list[Write], donors: Donors) -> list[Write]:
    """As many of the writes as fit in a page, each with its later frames or the name of their donor."""
    lacking = {key_of(it.id): it.entry.record for it in heads if it.entry and _lacks_block(it)}
    parts = connection.rows(_PARTS, (key, list(lacking)), DISK_SECONDS)
    sizes = Counter[str]()
    for own, _, size in parts:
        sizes[lacking[own].id] += size
    while True:  # a shorter page may have lost a donor
        held = donors(heads)
        totals = list(accumulate(0 if each.id in held else sizes[each.id] for each in heads))
        if (count := max(1, bisect_right(totals, PAGE_BLOCK_BYTES))) == len(heads):
            break
        heads = heads[:count]
    wanted = {key_of(each.id) for each in heads if each.id not in held}
    later, bases = defaultdict[str, list[Entry]](list), defaultdict[str, set[int]](set)
    for some in batched((each for each in parts if each[0] in wanted), lambda each: each[2]):
        keys, numbers, _ = map(list, zip(*some, strict=True))
        found = connection.rows(_READ_PARTS, (keys, numbers, key), DISK_SECONDS)
        for own, number, basis, columns, pictures in sorted(found, key=lambda row: row[1]):
            record = lacking[own]
            later[record.id] += rows.unpack_part(record, number, columns, pictures)
            bases[record.id].add(basis)

    def whole(head: Write) -> Write:
        if head.entry and head.id in held:
            return head._replace(entry=head.entry._replace(later_of=held[head.id]))
        return rows.with_block(head, later[head.id], bases[head.id]) if _lacks_block(head) else head

    return list(map(whole, heads))


def _lacks_block(write: Write) -> bool:
    return bool(write.entry and write.entry.later_of)


def _gone() -> HistoryLostError:
    return HistoryLostError("the collection was dropped or replaced during this call")
