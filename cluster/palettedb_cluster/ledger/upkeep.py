"""Work on the tables that changes no answer, and that any server may do at any time."""

from contextlib import suppress

from palettedb.progress import reporter
from palettedb_cluster.ledger import catalog, packing
from palettedb_cluster.ledger.catalog import HIDDEN, Head
from palettedb_cluster.ledger.postgres import rows
from palettedb_cluster.ledger.reading import Ledger
from palettedb_cluster.shards import WHOLE, Shard, key_of
from palettedb_core.api import OnProgress
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import NotFoundError, StorageError
from palettedb_core.records import CheckReport

REMEMBERED_SECONDS = 7 * 24 * 3600.0


def forget(ledger: Ledger, seconds: float = REMEMBERED_SECONDS) -> None:
    """Remove the tombstones and commits that are older than this, and abandoned copies in."""
    due = ledger.postgres.rows(
        """select name, position, horizon, old from palettedb.collections c, lateral (
            select coalesce(min(position) - 1, c.position) from palettedb.commits
            where collection = c.key and made > now() - make_interval(secs => %s)
        ) young (before), lateral (
            select max(position) from palettedb.commits where collection = c.key and position <= before
        ) last (old) where old is not null""",
        [seconds],
    )
    for name, position, horizon, old in due:
        checkpoint()
        with suppress(NotFoundError):
            if name.startswith(HIDDEN) and old == position:
                catalog.drop(ledger.postgres, name)
            elif old > horizon:
                _forget(ledger, name, old)


def _forget(ledger: Ledger, name: str, horizon: int) -> None:
    with ledger.postgres.transaction() as connection:
        head = catalog.lock(connection, name)
        if head.horizon < horizon <= head.position:
            for statement in (
                "update palettedb.collections set horizon = %s where key = %s",
                "delete from palettedb.commits where position < %s and collection = %s",
                "delete from palettedb.records where position <= %s and collection = %s and basis is null",
            ):
                rows(connection, statement, (horizon, head.key))


def restate(ledger: Ledger, head: Head, shard: Shard) -> None:
    """Store a shard's columns under the head's basis, so that the next fill need not describe them."""
    generation, after = ledger.generation(head), 0
    while after < head.position and generation.basis == head.basis:
        checkpoint()
        page = ledger.page(head.key, shard, after, other_than=head.basis)
        if page.head.basis != head.basis or page.head.position < head.position:
            return
        entries, after = ledger.bases.entries(page.written, generation), page.end
        table = [
            (
                key_of(each.id),
                each.position,
                packing.packed(each.entry)[0],
                packing.packed(entries[each.id])[1],
            )
            for each in page.written
            if each.entry
        ]
        if table:
            with ledger.postgres.transaction() as connection:
                if catalog.lock(connection, head.name).basis != head.basis:
                    return
                connection.cursor().executemany(
                    """update palettedb.records set basis = %s, columns = %b
                    where collection = %s and key = %b and position = %s and record = %b""",
                    [(head.basis, row, head.key, key, at, record) for key, at, record, row in table],
                )


def check(ledger: Ledger, head: Head, progress: OnProgress | None) -> CheckReport:
    """Read every record, and count them."""
    problems, after, report = [], 0, reporter("checking", progress)
    try:
        while after < head.position and (page := ledger.page(head.key, WHOLE, after)).end > after:
            report(min(after := page.end, head.position), head.position)
    except StorageError as error:
        problems.append(error.message)
    found = ledger.postgres.rows(
        """select count,
            (select count(*) from palettedb.records where collection = c.key and basis is not null)
        from palettedb.collections c where key = %s""",
        [head.key],
    )
    if not found:
        raise catalog.unknown(head.name)
    ((stated, counted),) = found
    if stated != counted:
        problems.append(f"PostgreSQL holds {counted} records, and its writes call for {stated}")
    return CheckReport(counted, tuple(problems))
