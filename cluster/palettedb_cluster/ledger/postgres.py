"""Connections, and PostgreSQL's errors as ours, without the password.

psycopg's own pool backs off for seconds after a restart, while this one connects when it is asked.
"""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from palettedb_core.errors import InvalidArgumentError, PaletteDBError, StorageError, UnavailableError

T = TypeVar("T")
Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]
Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]

APPLICATION = "palettedb"
_READERS = 8
_DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "3",
    "keepalives_interval": "1",
    "tcp_user_timeout": "6000",
}
# A standby may be behind, and a read must see every acknowledged write.
_FIXED = {"target_session_attrs": "read-write", "application_name": APPLICATION}
# A statement is planned while its table is small, and runs for as long as the connection lasts.
_SESSION = """
    select set_config('enable_seqscan', 'off', false), set_config('jit', 'off', false),
        set_config('lock_timeout', '1s', false),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)
"""
_LOST = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.ReadOnlySqlTransaction,
    errors.IdleInTransactionSessionTimeout,
)


def rows(connection: Connection, statement: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
    cursor = connection.execute(statement, parameters, binary=True)
    return cursor.fetchall() if cursor.rownumber is not None else []


class Postgres:
    def __init__(self, url: str) -> None:
        self._settings: dict[str, Any] = _DEFAULTS | _parsed(url) | _FIXED
        given = (self._settings.get("password"), self._settings.get("sslpassword"), os.getenv("PGPASSWORD"))
        self._passwords = [each for each in given if each]
        self._idle: deque[Connection] = deque()
        self._readers = threading.Semaphore(_READERS)

    def rows(self, statement: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        """One statement that is safe to repeat."""
        with self._readers, self._explaining():
            connection, found = self._started(lambda connection: rows(connection, statement, parameters))
            self._put_back(connection)
            return found

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with (
            self._readers,
            self._transaction("begin isolation level repeatable read read only") as connection,
        ):
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._transaction("begin isolation level read committed") as connection:
            yield connection
            try:
                connection.execute("commit")
            except _LOST as error:
                cause = self._explained(error).message
                raise UnavailableError(f"the write may or may not be stored: {cause}") from None

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._explaining():
            connection, _ = self._started(lambda connection: connection.execute(begin))
            try:
                yield connection
            finally:
                with suppress(psycopg.Error):
                    connection.rollback()
                self._put_back(connection)

    def _started(self, step: Callable[[Connection], T]) -> tuple[Connection, T]:
        """An idle connection may have died with its server, which only using it tells."""
        try:
            connection = self._idle.pop()
        except IndexError:
            pass
        else:
            try:
                return connection, step(connection)
            except BaseException as error:
                connection.close()
                if not isinstance(error, _LOST):
                    raise
                self.close()
        connection = psycopg.connect(autocommit=True, **self._settings)
        try:
            connection.execute(_SESSION)
            return connection, step(connection)
        except BaseException:
            connection.close()
            raise

    def _put_back(self, connection: Connection) -> None:
        if connection.info.transaction_status == TransactionStatus.IDLE and len(self._idle) < _READERS:
            self._idle.append(connection)
        else:
            connection.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: psycopg.Error) -> PaletteDBError:
        cause = error.diag.message_primary or str(error)
        for password in self._passwords:
            cause = cause.replace(password, "***")
        cause = " ".join(cause.split())
        if isinstance(error, errors.DiskFull):
            return StorageError(f"PostgreSQL's disk is full: {cause}", "disk_full")
        if isinstance(error, _LOST):
            return UnavailableError(f"PostgreSQL cannot be reached: {cause}")
        return StorageError(f"PostgreSQL refused: {cause}")


def _parsed(url: str) -> dict[str, Any]:
    """libpq's complaints quote the address, and it takes what follows a stray @ or / for the host."""
    if re.fullmatch(r"postgres(ql)?://([^@/?]*@)?[^@]*", url):
        with suppress(psycopg.Error, ValueError):
            return conninfo_to_dict(url)
    raise InvalidArgumentError(
        "PostgreSQL's address is postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with libpq's parameters "
        "and with any @ / ? or % in a name or password percent-encoded"
    )
