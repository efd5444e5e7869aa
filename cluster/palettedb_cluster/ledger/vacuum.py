"""Has PostgreSQL write its files anew, so that no byte of a deleted row is left in them."""

import time
from collections.abc import Callable
from functools import partial

from palettedb_cluster.ledger.connections import POLL_SECONDS, seconds_for
from palettedb_cluster.ledger.postgres import DISK_SECONDS, LOCK_SECONDS, Postgres, outwaiting_locks
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import BusyError, StorageError

_PAGE_BYTES = 8192
# Whoever holds a transaction id holds back every database's snapshots. A plain VACUUM holds back none.
_OLDER = """
    with deleted (age) as (select age(%s::text::xid))
    select 'the transaction of process ' || pid from pg_stat_activity, deleted
    where pid not in (select pid from pg_stat_progress_vacuum) and (
        age(backend_xid) >= age or age(backend_xmin) >= age and coalesce(datname = current_database(), true)
    )
    union all select 'the replication slot ' || slot_name from pg_replication_slots, deleted
    where age(xmin) >= age
    union all select 'the prepared transaction ' || gid from pg_prepared_xacts, deleted
    where age(transaction) >= age
"""


def rewrite_tables(postgres: Postgres, let_copies_catch_up: Callable[[], None]) -> None:
    """Erases all that was deleted before the call, from every collection, or raises."""
    _outwait_older_snapshots(postgres)
    outwaiting_locks(partial(_rewrite_records, postgres, let_copies_catch_up))
    outwaiting_locks(partial(_rewrite, postgres, "palettedb.collections"))
    if postgres.rows(
        "select from palettedb.cluster where statistics_file = pg_relation_filenode('pg_statistic')"
    ):
        outwaiting_locks(partial(_rewrite, postgres, "pg_statistic"))


def _rewrite_records(postgres: Postgres, let_copies_catch_up: Callable[[], None]) -> None:
    """Writes stop first, since a copy that is behind cannot be searched while the records are locked."""
    with postgres.session() as holder:
        holder.script(b"begin; lock palettedb.collections in exclusive mode")
        with holder.kept_alive():
            let_copies_catch_up()
            _rewrite(postgres, "palettedb.records")
            _rewrite(postgres, "palettedb.frames")


def _outwait_older_snapshots(postgres: Postgres) -> None:
    """VACUUM FULL copies the dead rows that one of them could still see, and does not say so."""
    with postgres.transaction() as connection:
        ((now,),) = connection.rows("select (txid_current() %% 4294967296)::text")
    limit = time.monotonic() + LOCK_SECONDS
    # Twice, since the view is not read at one moment, and an old transaction may hand its age to a snapshot.
    while holders := postgres.rows(_OLDER, [now]) or postgres.rows(_OLDER, [now]):
        if time.monotonic() > limit:
            raise BusyError(
                f"PostgreSQL keeps deleted rows for {holders[0][0]}; compact again when that ends"
            )
        checkpoint()
        time.sleep(POLL_SECONDS)


def _rewrite(postgres: Postgres, table: str) -> None:
    asking = "select pg_relation_filenode(%s::text), pg_total_relation_size(%s::text)", [table, table]
    with postgres.session() as connection:
        ((before, size),) = connection.rows(*asking)
        connection.rows(  # or it would keep the table locked after a cancel
            """select set_config(name, '1s', false) from pg_settings
            where name = 'client_connection_check_interval'"""
        )
        connection.rows(f"vacuum full {table}", more_seconds=DISK_SECONDS + seconds_for(size // _PAGE_BYTES))
        if connection.rows(*asking)[0][0] == before:  # PostgreSQL only warns
            raise StorageError(
                f"this server's role may not rewrite {table}, which still holds deleted data. "
                f"As the owner of the database, run VACUUM FULL {table}"
            )
