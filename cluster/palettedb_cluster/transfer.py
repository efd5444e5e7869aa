"""Copies a database into a cluster, and one out of it. Neither needs the original pictures."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from uuid import uuid4

from palettedb.database import Database
from palettedb.progress import reporter
from palettedb_cluster import gather
from palettedb_cluster.ledger import catalog, rows, upkeep
from palettedb_cluster.ledger.catalog import HIDDEN, Head
from palettedb_cluster.ledger.commit import committing
from palettedb_cluster.ledger.connections import Connection
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.ledger.postgres import outwaiting_locks
from palettedb_core.api import OnProgress
from palettedb_core.batches import batched
from palettedb_core.errors import InvalidArgumentError, NotFoundError, PaletteDBError, UnavailableError
from palettedb_core.validation import brief
from palettedb_storage import Entry, Schema

_STEP = 1024


@contextmanager
def copied_out(url: str, name: str, scratch: Path, progress: OnProgress | None) -> Iterator[Database]:
    with (
        closing(Ledger(url, may_change=False)) as ledger,
        gather.gathered(ledger, ledger.head(name), scratch, progress, gather.undamaged) as replica,
    ):
        yield replica.db


def copy_in(source: Database, url: str, name: str, progress: OnProgress | None = None) -> int:
    """It is written under a hidden name and then takes its own, so it appears whole or not at all."""
    schema = source.collection.generation().schema
    with closing(Ledger(url)) as ledger, ledger.postgres.session() as session:
        upkeep.drop_abandoned_copies(ledger.postgres)
        with suppress(NotFoundError):
            _require_replaceable(ledger, ledger.head(name), schema)
        upkeep.hold_copy(session, hidden := f"{HIDDEN}{uuid4()}")
        catalog.create(ledger.postgres, hidden, schema)
        try:
            count = _write(source, ledger, session, hidden, progress)
            with ledger.postgres.transaction() as connection:
                with suppress(NotFoundError):
                    _require_replaceable(ledger, locked := catalog.lock(connection, name), schema)
                    catalog.remove(connection, locked)
                if not connection.rows(
                    "update palettedb.collections set name = %s where name = %s returning 1",
                    (name, hidden),
                ):
                    raise catalog.unknown(hidden)
        except BaseException:
            with suppress(PaletteDBError):  # then it is abandoned
                catalog.drop(ledger.postgres, hidden)
            raise
    return count


def _write(
    source: Database, ledger: Ledger, session: Connection, name: str, progress: OnProgress | None
) -> int:
    report = reporter("copying", progress)
    with source.collection.store.read() as reader:
        source.collection.require_usable(reader.generation)
        with committing(ledger, name) as commit:
            commit.begin_generation(reader.generation)
        serials, done = reader.heads_since(), 0
        for entries in batched(map(reader.entry, serials), rows.size_of, _STEP):
            outwaiting_locks(partial(_put, ledger, name, entries))
            session.rows("select 1")  # or a timeout for idle sessions would end it
            report(done := done + len(entries), len(serials))
        if (count := ledger.head(name).count) != len(serials):
            raise UnavailableError("PostgreSQL lost writes during the copy; run it again")
    return count


def _put(ledger: Ledger, name: str, entries: list[Entry]) -> None:
    with committing(ledger, name) as commit:
        for entry in entries:
            commit.put(entry)


def _require_replaceable(ledger: Ledger, head: Head, schema: Schema) -> None:
    what = f"the collection {brief(head.name)}" if head.name else "the cluster"
    if head.count:
        raise InvalidArgumentError(f"{what} already holds pictures; a copy needs a new or empty collection")
    if schema.thumbnails and not ledger.generation(head).schema.thumbnails:
        raise InvalidArgumentError(f"{what} was made without thumbnails, and the source has them")
