"""The collections in a cluster's tables."""

import secrets
import time
from collections.abc import Mapping
from typing import NamedTuple
from uuid import UUID, uuid4

from psycopg import errors

from palettedb.collection.schema import first_generation
from palettedb_cluster.ledger import bases, receipts
from palettedb_cluster.ledger.connections import ROW_BYTES, Connection, seconds_for
from palettedb_cluster.ledger.postgres import DISK_SECONDS, LOCK_SECONDS, Postgres
from palettedb_core.attempts import current_attempt
from palettedb_core.errors import NotFoundError
from palettedb_core.validation import brief
from palettedb_storage import Schema

HIDDEN = "#"  # starts the name of a collection that is being copied in, as no client's name can
SERVED = f"(c.name <> '') = %(has_names)s and not starts_with(c.name, '{HIDDEN}')"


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


HEAD = ", ".join(f"c.{name}" for name in Head._fields)


def unknown(name: str) -> NotFoundError:
    if name:
        return NotFoundError(f"there is no collection {brief(name)}")
    return NotFoundError("the cluster has no database without a name; name a collection")


def head(postgres: Postgres, name: str) -> Head:
    if found := postgres.rows(f"select {HEAD} from palettedb.collections c where name = %s", [name]):
        return Head(*found[0])
    raise unknown(name)


def heads(postgres: Postgres, has_names: bool) -> list[tuple[Head, int]]:
    """Each with the position up to which its copies must be compacted."""
    statement = f"select {HEAD}, erased from palettedb.collections c where {SERVED}"
    return [(Head(*stated), erased) for *stated, erased in postgres.rows(statement, {"has_names": has_names})]


def lock(connection: Connection, name: str) -> Head:
    """Wait for a collection's other writers. It must be the transaction's first step.

    It gives up while there is still time to tell the caller why.
    """
    now = time.monotonic()
    limit = now + min(LOCK_SECONDS, (current_attempt().deadline - now) / 2)
    while True:
        try:
            statement = f"select {HEAD} from palettedb.collections c where name = %s for update"
            found = connection.rows(statement, [name])
        except errors.LockNotAvailable:
            if time.monotonic() > limit:
                raise
            connection.script(b"rollback and chain")
        else:
            if not found:
                raise unknown(name)
            return Head(*found[0])


def create(postgres: Postgres, name: str, schema: Schema) -> bool:
    """False if it exists."""
    first, key, token = bases.numbered(first_generation(schema)), uuid4(), secrets.token_bytes(16)
    if postgres.rows("select 1 from palettedb.collections where name = %s", [name]):
        return False
    with postgres.transaction() as connection:
        bases.store(connection, first)
        created = connection.rows(
            """with made as (
                insert into palettedb.collections (key, name, token, basis) values (%s, %s, %b, %s)
                on conflict do nothing returning key, position, token
            ) insert into palettedb.commits select * from made returning 1""",
            (key, name, token, first.basis),
        )
        receipts.claim(connection)
    return bool(created)


def drop(postgres: Postgres, name: str) -> None:
    with postgres.transaction() as connection:
        locked = lock(connection, name)
        if not receipts.claim(connection, [name]):
            remove(connection, locked)


def remove(connection: Connection, locked: Head) -> None:
    seconds = DISK_SECONDS + seconds_for(locked.position + locked.bytes // ROW_BYTES)
    for table in ("records", "frames", "commits"):
        connection.rows(f"delete from palettedb.{table} where collection = %s", [locked.key], seconds)
    connection.rows("delete from palettedb.collections where key = %s", [locked.key], seconds)
