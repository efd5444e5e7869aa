"""A connection to PostgreSQL on which no wait is endless.

Keepalives notice a dead host, but not a paused backend, nor a link that a proxy holds open. So the client
keeps its own time, and heeds its caller's cancellation while it waits.

A pooler must be in session mode: prepared statements, timeouts and a copy's advisory lock need one session.
"""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import psycopg
from psycopg.abc import PQGen

from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError

T = TypeVar("T")
Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]

ANSWER_SECONDS = 3.0  # of silence, after which a connection is given up
STALLED_SECONDS = 20.0  # of a server's silence in a transaction, after which PostgreSQL frees its locks
POLL_SECONDS = 0.1
ROW_BYTES = 2**14  # about those of one frame
_ROWS_A_SECOND = 1000  # far fewer than the slowest disk scans or deletes
_POOLER_ROUNDS = 3
# A statement is planned while its table is small, and runs for as long as the connection lasts.
_SESSION = """
    select set_config('enable_seqscan', 'off', false), set_config('jit', 'off', false),
        set_config('lock_timeout', '1s', false), set_config('idle_in_transaction_session_timeout', %s, false),
        set_config('tcp_keepalives_idle', '10', false), set_config('tcp_keepalives_interval', '2', false),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)
"""


def seconds_for(rows: int) -> float:
    """How much longer a statement may be silent, if it goes over this many rows."""
    return rows / _ROWS_A_SECOND


class Connection(psycopg.Connection[tuple[Any, ...]]):
    _more_seconds = 0.0

    def rows(
        self, statement: str, parameters: Parameters = (), more_seconds: float = 0.0
    ) -> list[tuple[Any, ...]]:
        """Run one statement, which may be silent for `more_seconds` longer than is usual.

        It is prepared, so that its parameters are the first message: PostgreSQL's timeout for an idle
        transaction covers a sender that freezes halfway through that one, and through no later one.
        """
        self._more_seconds = more_seconds
        cursor = self.execute(statement, parameters, binary=True, prepare=True)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def script(self, statements: bytes) -> None:
        self._more_seconds = STALLED_SECONDS
        self.execute(statements, prepare=False)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Shows PostgreSQL that this process is not frozen, during a block that runs no statement here."""
        ended = threading.Event()

        def beat() -> None:
            try:
                while not ended.wait(STALLED_SECONDS / 4):
                    self.rows("select 1")
            except psycopg.Error:
                self.close()  # its next use then fails

        (thread := threading.Thread(target=beat, name="keeping alive", daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        """psycopg does all its waiting here."""
        return super().wait(self._timed(gen), *arguments, **options)

    def _timed(self, gen: PQGen[T]) -> PQGen[T]:
        patience, heard_at = ANSWER_SECONDS + self._more_seconds, time.monotonic()
        try:
            wanted = next(gen)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() > heard_at + patience:
                    raise psycopg.OperationalError(f"it was silent for {patience:.0f} s")
                checkpoint()
                wanted = gen.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result


def connect(settings: Mapping[str, Any]) -> Connection:
    """To the primary, since a standby may lack a write. Of two, to the one that takes writes."""
    connection = _opened({**settings, "target_session_attrs": "primary"})
    try:
        is_read_only = connection.info.parameter_status("default_transaction_read_only") == "on"
        if is_read_only and "," in settings.get("host", "") and (writable := _writable(settings)):
            connection.close()
            connection = writable
        connection.rows(_SESSION, [f"{round(1000 * STALLED_SECONDS)}ms"])
    except BaseException:
        connection.close()
        raise
    return connection


def refuse_pooler(settings: Mapping[str, Any]) -> None:
    """Raise if a connection does not keep one backend to itself. It sets nothing that could leak."""

    def backend(connection: Connection) -> int:
        return int(connection.execute("select pg_backend_pid()", prepare=False).fetchall()[0][0])

    settings = {**settings, "target_session_attrs": "any"}
    with _opened(settings) as first, _opened(settings) as second:
        own, other = {backend(first)}, set()
        for _ in range(_POOLER_ROUNDS):  # whichever of its free backends a pooler takes first
            second.execute("begin")
            other.add(backend(second))
            if not own & other:  # a pool of one would keep this waiting
                own.add(backend(first))
            second.execute("commit")
    if own & other or len(own | other) > 2:
        raise InvalidArgumentError(
            "PostgreSQL's address leads to a pooler in transaction mode, such as PgBouncer, which would hand "
            "this server's settings and locks to other clients. Connect directly, or in session mode"
        )


def _writable(settings: Mapping[str, Any]) -> Connection | None:
    try:
        return _opened({**settings, "target_session_attrs": "read-write"})
    except psycopg.OperationalError:
        return None


def _opened(settings: Mapping[str, Any]) -> Connection:
    """On a thread, since neither a name's look-up nor a handshake can be cancelled."""
    opening: futures.Future[Connection] = futures.Future()

    def run() -> None:
        try:
            opening.set_result(Connection.connect(autocommit=True, **settings))
        except Exception as error:
            opening.set_exception(error)

    threading.Thread(target=run, name="connecting", daemon=True).start()
    try:
        while not futures.wait([opening], POLL_SECONDS).done:
            checkpoint()
    except BaseException:
        opening.add_done_callback(lambda done: None if done.exception() else done.result().close())
        raise
    return opening.result()
