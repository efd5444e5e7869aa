"""Makes a cluster's tables, or brings those of an earlier release up to date."""

import secrets
from pathlib import Path

from palettedb_cluster.ledger.connections import Connection
from palettedb_cluster.ledger.postgres import Postgres, outwaiting_locks
from palettedb_core.errors import NotFoundError, StorageError, UnavailableError

FORMAT = 3
SECRET_BYTES = 32
_FIRST = 1  # as 0.2.0 numbers its tables
_SETTING_UP = 0x70616C65  # an advisory lock


def set_up(postgres: Postgres, may_change: bool) -> None:
    """The records of every format are read alike, so a reader changes nothing."""
    outwaiting_locks(lambda: _set_up(postgres, may_change))


def _set_up(postgres: Postgres, may_change: bool) -> None:
    with postgres.transaction() as connection:
        connection.rows("select pg_advisory_xact_lock(%s) is null", [_SETTING_UP])
        ((has_schema, has_tables),) = connection.rows(
            """select exists (select from pg_namespace where nspname = 'palettedb'),
                exists (select from pg_tables where schemaname = 'palettedb')"""
        )
        if not has_tables:
            if not may_change:
                raise NotFoundError("this PostgreSQL database holds no cluster")
            if not has_schema:
                connection.rows("create schema palettedb")
            _run(connection, "tables.sql")
            secret = secrets.token_bytes(SECRET_BYTES)
            connection.rows("insert into palettedb.cluster values (%s, %b)", (_FIRST, secret))
        if not (found := connection.rows("select version from palettedb.cluster")):
            raise UnavailableError("the cluster's tables are empty; is a restore under way?")
        if found[0][0] > FORMAT:
            raise StorageError(
                "a later release made this cluster's tables; upgrade palettedb", "newer_format"
            )
        if found[0][0] < FORMAT and may_change:
            _run(connection, "format_3.sql")


def _run(connection: Connection, name: str) -> None:
    connection.script(Path(__file__).with_name(name).read_bytes())
