"""Work on the tables that changes no answer, and that any server may do at any time."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from palettedb.progress import reporter
from palettedb_cluster.ledger import catalog, rows
from palettedb_cluster.ledger.catalog import HIDDEN, Head
from palettedb_cluster.ledger.connections import Connection, seconds_for
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.ledger.postgres import DISK_SECONDS, Postgres, outwaiting_locks
from palettedb_cluster.ledger.rows import Write
from palettedb_cluster.shards import WHOLE, Shard, key_of
from palettedb_core.api import OnProgress
from palettedb_core.batches import batched
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import NotFoundError
from palettedb_core.records import CheckReport
from palettedb_storage import Entry

REMEMBERED_SECONDS = 7 * 24 * 3600.0
_RECEIPTS = 10_000  # removed by one statement
_MOST_PROBLEMS = 1000
_RESTATE_HEADS = """
    update palettedb.records r set basis = %s, columns = given.columns
    from unnest(%b::bytea[], %b::bigint[], %b::bytea[], %b::bytea[]) given (key, position, record, columns)
    where collection = %s and (r.key, r.position, r.record) = (given.key, given.position, given.record)
    returning r.key
"""
_RESTATE_PARTS = """
    update palettedb.frames f set basis = %s, columns = given.columns
    from unnest(%b::bytea[], %b::int[], %b::bytea[]) given (key, part, columns)
    where collection = %s and (f.key, f.part) = (given.key, given.part)
"""


def forget(ledger: Ledger, seconds: float = REMEMBERED_SECONDS) -> None:
    """Remove the tombstones, commits and receipts that are older than this."""
    due = ledger.postgres.rows(
        """select name, old from palettedb.collections c, lateral (
            select coalesce(min(position) - 1, c.position) from palettedb.commits
            where collection = c.key and made > now() - make_interval(secs => %s)
        ) young (before), lateral (
            select max(position) from palettedb.commits where collection = c.key and position <= before
        ) last (old) where old > horizon""",
        [seconds],
        DISK_SECONDS,
    )
    for name, old in due:
        with suppress(NotFoundError), ledger.postgres.transaction() as connection:
            _forget(connection, catalog.lock(connection, name), old)
    while ledger.postgres.rows(
        """delete from palettedb.receipts where ctid = any(array(
            select ctid from palettedb.receipts where made < now() - make_interval(secs => %s) limit %s
        )) returning 1""",
        (seconds, _RECEIPTS),
        DISK_SECONDS,
    ):
        pass


def erase_tombstones(postgres: Postgres, head: Head) -> None:
    """Remove those up to a head, since each holds an id, and have every copy compact itself."""
    with postgres.transaction() as connection:
        if (locked := catalog.lock(connection, head.name)).key == head.key:
            ((newest,),) = connection.rows(
                """select coalesce(max(position), 0) from palettedb.records
                where collection = %s and position <= %s and basis is null""",
                (head.key, head.position),
            )
            _forget(connection, locked, newest)
            connection.rows(
                """update palettedb.collections set erased = greatest(erased, least(position, %s))
                where key = %s""",
                (head.position, head.key),
            )


def _forget(connection: Connection, locked: Head, horizon: int) -> None:
    if locked.horizon < horizon <= locked.position:
        for statement in (
            "update palettedb.collections set horizon = %s where key = %s",
            "delete from palettedb.commits where position < %s and collection = %s",
            "delete from palettedb.records where position <= %s and collection = %s and basis is null",
        ):
            connection.rows(
                statement, (horizon, locked.key), DISK_SECONDS + seconds_for(horizon - locked.horizon)
            )


def hold_copy(session: Connection, hidden: str) -> None:
    """Keep a hidden collection for as long as the session lasts, which is no longer than its process."""
    session.rows("select pg_advisory_lock(hashtextextended(%s, 0)) is null", [hidden])


def drop_abandoned_copies(postgres: Postgres) -> None:
    """Remove the hidden collections that no session holds."""

    def drop(name: str) -> None:
        with suppress(NotFoundError), postgres.transaction() as connection:
            # A shared lock, so that two who sweep do not each take the other for the copy.
            if connection.rows("select pg_try_advisory_xact_lock_shared(hashtextextended(%s, 0))", [name])[0][
                0
            ]:
                catalog.remove(connection, catalog.lock(connection, name))

    for (name,) in postgres.rows(
        "select name from palettedb.collections where starts_with(name, %s)", [HIDDEN]
    ):
        outwaiting_locks(partial(drop, name))


def restate(ledger: Ledger, head: Head, shard: Shard) -> None:
    """Store a shard's columns under the head's basis, unless the collection takes another meanwhile.

    The next fill then need not describe them, and no live row has a feature that was dropped.
    """
    generation, after = ledger.generation(head), 0
    while generation.basis == head.basis:
        checkpoint()
        page = ledger.page(head.key, shard, after, other_than=head.basis)
        if page.head.basis != head.basis or page.head.position < head.position:
            return
        if entries := ledger.bases.entries(page.writes, generation):
            outwaiting_locks(partial(_store_columns, ledger.postgres, head, page.writes, entries))
        elif page.end == page.head.position:  # only now can no old block have moved past it
            return
        after = page.end


def _store_columns(postgres: Postgres, head: Head, writes: list[Write], entries: dict[str, Entry]) -> None:
    table = []
    for each in writes:
        if entry := entries.get(each.id):
            record, columns, _ = rows.pack_head(entry)
            table.append((key_of(each.id), each.position, record, columns))
    with postgres.transaction() as connection:

        def restated(statement: str, table: Sequence[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
            given = head.basis, *map(list, zip(*table, strict=True)), head.key
            return connection.rows(statement, given, DISK_SECONDS + seconds_for(len(table)))

        if catalog.lock(connection, head.name).basis == head.basis:
            keys = {key for (key,) in restated(_RESTATE_HEADS, table)}
            parts = (
                part for id, each in entries.items() if key_of(id) in keys for part in rows.parts_of(each)
            )
            for some in batched(parts, rows.Part.size):
                restated(
                    _RESTATE_PARTS,
                    [(key_of(it.head.id), it.number, rows.pack_part_columns(it)) for it in some],
                )


def erase_dropped_features(ledger: Ledger, head: Head) -> None:
    """Leave their columns in no live row."""
    statement = "select from palettedb.collections where key = %s and dropped <> '{}'"
    while ledger.postgres.rows(statement, [head.key]):
        restate(ledger, head, WHOLE)
        before, head = head, ledger.head(head.name)
        if head.basis == before.basis:  # or else `restate` has stopped short
            return


def check(ledger: Ledger, head: Head, progress: OnProgress | None) -> CheckReport:
    """Read every record, and count them."""
    problems: list[str] = []
    after, report = 0, reporter("checking", progress)
    while after < head.position and (page := ledger.page(head.key, WHOLE, after)).end > after:
        problems += [rows.damaged(each.id).message for each in page.writes if each.is_damaged]
        del problems[_MOST_PROBLEMS:]
        report(min(after := page.end, head.position), head.position)
    found = ledger.postgres.rows(
        """select count,
            (select count(*) from palettedb.records where collection = c.key and basis is not null)
        from palettedb.collections c where key = %s""",
        [head.key],
        seconds_for(head.position),
    )
    if not found:
        raise catalog.unknown(head.name)
    ((stated, counted),) = found
    if stated != counted:
        problems.append(f"PostgreSQL holds {counted} records, and its writes call for {stated}")
    return CheckReport(counted, tuple(problems))
