"""The tables, and the collections in them."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from uuid import UUID, uuid4

from psycopg import errors

from palettedb_cluster.ledger import bases
from palettedb_cluster.ledger.postgres import APPLICATION, Connection, Postgres, rows
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import NotFoundError, StorageError
from palettedb_core.validation import brief

VERSION = 1
SECRET_BYTES = 32
STALLED_SECONDS = 20.0
HIDDEN = "#"  # starts the name of a collection that is being copied in, as no client's name can
SERVED = f"(c.name <> '') = %(has_names)s and not starts_with(c.name, '{HIDDEN}')"
_SETTING_UP = 0x70616C65  # an advisory lock


class Head(NamedTuple):
    """A collection as of its latest commit. The one database of a plain cluster has the empty name."""

    key: UUID
    name: str
    position: int
    token: bytes
    horizon: int
    generation: int
    basis: int
    weights: Mapping[str, Mapping[str, float]]
    count: int  # type: ignore[assignment]
    bytes: int
    extras: Mapping[str, int]


HEAD = ", ".join(f"c.{name}" for name in Head._fields)


def unknown(name: str) -> NotFoundError:
    if name:
        return NotFoundError(f"there is no collection {brief(name)}")
    return NotFoundError("the cluster has no database without a name; name a collection")


def set_up(postgres: Postgres, create: bool) -> None:
    with postgres.transaction() as connection:
        rows(connection, "select set_config('lock_timeout', '0', true)")
        rows(connection, "select pg_advisory_xact_lock(%s) is null", [_SETTING_UP])
        ((has_schema, has_tables),) = rows(
            connection,
            """select exists (select from pg_namespace where nspname = 'palettedb'),
                exists (select from pg_tables where schemaname = 'palettedb')""",
        )
        if not has_tables:
            if not create:
                raise NotFoundError("this PostgreSQL database holds no cluster")
            if not has_schema:
                connection.execute("create schema palettedb")
            connection.execute(Path(__file__).with_name("tables.sql").read_bytes())
            secret = secrets.token_bytes(SECRET_BYTES)
            rows(connection, "insert into palettedb.cluster values (%s, %b)", (VERSION, secret))
        if any(version > VERSION for (version,) in rows(connection, "select version from palettedb.cluster")):
            raise StorageError(
                "a later release made this cluster's tables; upgrade palettedb", "newer_format"
            )


def head(postgres: Postgres, name: str) -> Head:
    if found := postgres.rows(f"select {HEAD} from palettedb.collections c where name = %s", [name]):
        return Head(*found[0])
    raise unknown(name)


def heads(postgres: Postgres, has_names: bool) -> list[Head]:
    statement = f"select {HEAD} from palettedb.collections c where {SERVED}"
    return [Head(*row) for row in postgres.rows(statement, {"has_names": has_names})]


def lock(connection: Connection, name: str) -> Head:
    """Wait for a collection's other writers. It must be the transaction's first step."""
    while True:
        try:
            found = rows(
                connection, f"select {HEAD} from palettedb.collections c where name = %s for update", [name]
            )
        except errors.LockNotAvailable:
            connection.execute("rollback and chain")
            checkpoint()
            _end_stalled_writers(connection)
        else:
            if not found:
                raise unknown(name)
            return Head(*found[0])


def _end_stalled_writers(connection: Connection) -> None:
    """A frozen server would hold its lock for ever. PostgreSQL's own timeout misses one in mid-message."""
    rows(
        connection,
        """select pg_terminate_backend(pid) from pg_stat_activity
        where application_name = %s and usename = current_user and datname = current_database()
            and backend_xid is not null and wait_event_type = 'Client'
            and state_change < clock_timestamp() - make_interval(secs => %s)""",
        (APPLICATION, STALLED_SECONDS),
    )


def create(postgres: Postgres, name: str) -> bool:
    """False if it exists."""
    first, key, token = bases.built_in(), uuid4(), secrets.token_bytes(16)
    if postgres.rows("select 1 from palettedb.collections where name = %s", [name]):
        return False
    with postgres.transaction() as connection:
        rows(connection, "select set_config('lock_timeout', '0', true)")
        bases.store(connection, first)
        created = rows(
            connection,
            """with made as (
                insert into palettedb.collections (key, name, token, basis) values (%s, %s, %b, %s)
                on conflict do nothing returning key, position, token
            ) insert into palettedb.commits select * from made returning 1""",
            (key, name, token, first.basis),
        )
    return bool(created)


def drop(postgres: Postgres, name: str) -> None:
    with postgres.transaction() as connection:
        remove(connection, lock(connection, name))


def remove(connection: Connection, locked: Head) -> None:
    for table, column in (("records", "collection"), ("commits", "collection"), ("collections", "key")):
        rows(connection, f"delete from palettedb.{table} where {column} = %s", [locked.key])
