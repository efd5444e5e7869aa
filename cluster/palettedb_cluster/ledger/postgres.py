"""A pool of connections, and PostgreSQL's errors as ours, without the password.

psycopg's own pool backs off for seconds after a restart, while this one connects when it is asked.
"""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from palettedb_cluster.ledger.connections import POLL_SECONDS, Connection, Parameters, connect, refuse_pooler
from palettedb_core.cancellation import cancellable, checkpoint, holding
from palettedb_core.errors import (
    BusyError,
    CancelledError,
    InvalidArgumentError,
    PaletteDBError,
    StorageError,
    UnavailableError,
)
from palettedb_proto.wire import OVERLOADED

T = TypeVar("T")

DISK_SECONDS = 7.0  # more, for a statement that waits for the disk or a standby
LOCK_SECONDS = 30.0  # longer than a frozen server keeps a lock
_READERS = 8
_DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "3",
    "keepalives_interval": "1",
    "tcp_user_timeout": "6000",
}
_FIXED = {"application_name": "palettedb", "client_encoding": "UTF8"}


class Postgres:
    """`before_commit` is the last step of each transaction, under its locks."""

    def __init__(self, url: str, before_commit: Callable[[], None] = checkpoint) -> None:
        self._settings: dict[str, Any] = _DEFAULTS | _parsed(url) | _FIXED
        given = (self._settings.get("password"), self._settings.get("sslpassword"), os.getenv("PGPASSWORD"))
        self._passwords = [each for each in given if each]
        self._before_commit = before_commit
        self._idle: deque[Connection] = deque()
        self._readers = threading.Semaphore(_READERS)
        with self._explaining():
            refuse_pooler(self._settings)

    def rows(
        self, statement: str, parameters: Parameters = (), more_seconds: float = 0.0
    ) -> list[tuple[Any, ...]]:
        """One statement that is safe to repeat."""
        with holding(self._readers, POLL_SECONDS), self._explaining():
            connection, found = self._started(lambda each: each.rows(statement, parameters, more_seconds))
            self._put_back(connection)
            return found

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with (
            holding(self._readers, POLL_SECONDS),
            self._transaction("repeatable read read only") as connection,
        ):
            yield connection
            connection.rows("commit")

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._transaction("read committed") as connection:
            yield connection
            self._before_commit()
            try:
                connection.rows("commit", more_seconds=DISK_SECONDS)
            except psycopg.Error as error:
                if _is_lost(error):
                    cause = self._explained(error).message
                    raise UnavailableError(f"the write may or may not be stored: {cause}") from None
                raise

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """A connection that ends with the block, and its settings and advisory locks with it."""
        with self._explaining(), closing(connect(self._settings)) as connection:
            yield connection

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _transaction(self, isolation: str) -> Iterator[Connection]:
        with self._explaining():
            connection, _ = self._started(lambda each: each.rows(f"begin isolation level {isolation}"))
            try:
                yield connection
            finally:
                self._put_back(connection)

    def _started(self, step: Callable[[Connection], T]) -> tuple[Connection, T]:
        """An idle connection may have died or hung, which only using it tells. Then so may the others."""
        try:
            connection = self._idle.pop()
        except IndexError:
            pass
        else:
            try:
                return connection, step(connection)
            except BaseException as error:
                self._put_back(connection)
                if not _is_lost(error):
                    raise
                self.close()
        connection = connect(self._settings)
        try:
            return connection, step(connection)
        except BaseException:
            self._put_back(connection)
            raise

    def _put_back(self, connection: Connection) -> None:
        """To close one is also to roll it back, with no wait for an answer."""
        if connection.info.transaction_status == TransactionStatus.IDLE and len(self._idle) < _READERS:
            self._idle.append(connection)
        else:
            connection.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if isinstance(error, errors.ReadOnlySqlTransaction):  # a session may stay so when that has ended
                self.close()
            raise self._explained(error) from None

    def _explained(self, error: psycopg.Error) -> PaletteDBError:
        cause = error.diag.message_primary or str(error)
        for password in self._passwords:
            cause = cause.replace(password, "***")
        cause = " ".join(cause.split())
        if _is_lost(error):
            return UnavailableError(f"PostgreSQL cannot be reached: {cause}")
        if isinstance(error, errors.DiskFull):
            return StorageError(f"PostgreSQL's disk is full: {cause}", "disk_full")
        if isinstance(error, errors.ReadOnlySqlTransaction):
            return StorageError(f"PostgreSQL is read-only, as when its disk is full: {cause}", "read_only")
        if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
            holders = "another write, `compact` or another program"
            return BusyError(f"a lock in PostgreSQL is held by {holders}: {cause}", OVERLOADED)
        return StorageError(f"PostgreSQL refused: {cause}")


def outwaiting_locks(step: Callable[[], T]) -> T:
    """Repeat a step that no client would repeat, while another's lock is in its way."""
    limit = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < limit:
        with suppress(BusyError):
            return step()
        checkpoint()
        time.sleep(POLL_SECONDS)  # for those that queued behind it
    return step()


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """For a step that can do without PostgreSQL, and so does not wait until it is known to be away."""
    limit = time.monotonic() + seconds
    try:
        with cancellable(lambda: time.monotonic() > limit):
            yield
    except CancelledError:
        checkpoint()
        raise UnavailableError(f"PostgreSQL cannot be reached: it was silent for {seconds:g} s") from None


def _is_lost(error: BaseException) -> bool:
    """psycopg also counts a timeout or a lack of memory as an OperationalError, which are no outage."""
    if not isinstance(error, psycopg.Error):
        return False
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
    return error.diag.severity_nonlocalized in ("FATAL", "PANIC")


def _parsed(url: str) -> dict[str, Any]:
    """libpq's complaints quote the address, and it takes what follows a stray @ or / for the host."""
    if re.fullmatch(r"postgres(ql)?://([^@/?]*@)?[^@]*", url):
        with suppress(psycopg.Error, ValueError):
            return conninfo_to_dict(url)
    raise InvalidArgumentError(
        "PostgreSQL's address is postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with libpq's parameters "
        "and with any @ / ? or % in a name or password percent-encoded"
    )
