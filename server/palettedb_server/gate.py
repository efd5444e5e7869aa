"""What happens around every call, over gRPC or HTTP: access, admission, cancellation, metrics and the log."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

from palettedb.cores import cores
from palettedb.models.loading import full_name, permitting
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.effort import if_long
from palettedb_core.errors import (
    AccessError,
    CancelledError,
    InvalidArgumentError,
    PaletteDBError,
    StorageError,
)
from palettedb_proto import wire
from palettedb_server.access import NEEDS_COLLECTIONS, Grant, TokenSource
from palettedb_server.admission import Call, Lane, Lanes, cancelled_if_stalled
from palettedb_server.collections import Collections
from palettedb_server.context import LongFileFound, RequestContext
from palettedb_server.fair_semaphore import Tenant
from palettedb_server.idempotency import IdempotencyCache
from palettedb_server.known_names import KnownNames
from palettedb_server.settings import Settings
from palettedb_server.spool import Spool, Uploads
from palettedb_server.telemetry import ServerMetrics, log

_NOTHING = Grant(writes=False, collections=frozenset())


class CallKind(NamedTuple):
    """A kind of call. Unless it says that it only `reads`, it needs a read-write token."""

    name: str
    lane: Lane
    reads: bool = False
    needs_token: bool = True


class Caller(Call, Protocol):
    """A call with its `Authorization` header, the collection that it names, and its peer's address."""

    authorization: str
    collection: str

    def peer(self) -> str: ...


class Gate:
    """The one way in for every call, with the tokens, lanes and metrics that all of them share.

    `check_peer` raises for a connection whose calls are refused, whatever their token.
    """

    def __init__(self, collections: Collections, settings: Settings) -> None:
        if settings.tokens.name_collections and not collections.are_named:
            raise InvalidArgumentError(NEEDS_COLLECTIONS)
        self._collections, self._names, self.tokens = collections, KnownNames(collections), settings.tokens
        self.models: set[str] | None = {*map(full_name, settings.models), *collections.models()}
        self.check_peer: Callable[[str], None] = lambda peer: None
        self._under_way: dict[Caller, Grant] = {}
        self._lock = threading.Lock()  # so that no call is let in by tokens that a reload has just replaced
        self.lanes = Lanes(settings.workers, settings.queue, cores())
        self.spool = Spool(settings.spool_bytes)
        self.writes: IdempotencyCache[bytes] = IdempotencyCache(len)
        self.metrics = ServerMetrics(collections, self.lanes.all, self.spool)

    def reload_tokens(self, sources: Sequence[TokenSource]) -> list[str]:
        """Cancels the calls whose token has lost a right, and gives the sources' mistakes."""
        tokens, problems = self.tokens.reloaded(sources, self._collections.are_named)
        with self._lock:
            self.tokens = tokens
            revoked = [caller for caller, grant in self._under_way.items() if not self._still_allows(grant)]
        for caller in revoked:
            caller.cancel()
        return problems

    def serve(
        self,
        kind: CallKind,
        caller: Caller,
        receive: Callable[[RequestContext], Any],
        work: Callable[[Any, RequestContext], Any],
    ) -> Any:
        """Give `work(receive(context), context)`, if it may and in its turn. Raises only PaletteDBError."""
        started = time.perf_counter()
        try:
            answer = self._admit(kind, caller, receive, work)
        except PaletteDBError as error:
            level = logging.ERROR if isinstance(error, StorageError) else logging.INFO
            self._record(kind, caller, started, level, error)
            raise
        except Exception:
            log.exception("internal error", extra={"fields": {"method": kind.name}})
            internal = PaletteDBError("internal error: see the server's log")
            self._record(kind, caller, started, logging.ERROR, internal)
            raise internal from None
        self._record(kind, caller, started, logging.DEBUG if kind.reads else logging.INFO)
        return answer

    def _admit(
        self,
        kind: CallKind,
        caller: Caller,
        receive: Callable[[RequestContext], Any],
        work: Callable[[Any, RequestContext], Any],
    ) -> Any:
        if not kind.needs_token:
            return self._run(kind, caller, _NOTHING, "", receive, work)
        self.check_peer(caller.peer())
        with self._granted(kind, caller) as grant, cancellable(lambda: not self._still_allows(grant)):
            return self._run(kind, caller, grant, caller.collection, receive, work)

    @contextmanager
    def _granted(self, kind: CallKind, caller: Caller) -> Iterator[Grant]:
        with self._lock:
            grant = self._under_way[caller] = self.tokens.check(caller.authorization, writes=not kind.reads)
        try:
            yield grant
        except CancelledError:
            if not self._still_allows(grant):
                raise AccessError("the token lost a right while the call was under way") from None
            raise
        finally:
            with self._lock:
                del self._under_way[caller]

    def _still_allows(self, grant: Grant) -> bool:
        now = self.tokens.grant_of(grant.holder)
        return now is grant or (now is not None and now.includes(grant))

    def _run(
        self,
        kind: CallKind,
        caller: Caller,
        grant: Grant,
        name: str,
        receive: Callable[[RequestContext], Any],
        work: Callable[[Any, RequestContext], Any],
    ) -> Any:
        def tenant_in(lane: Lane) -> Tenant:
            is_made_up = name and lane.is_crowded and name not in self._names
            return Tenant(grant.holder, "" if is_made_up else name)

        uploads = partial(Uploads, self.spool, Tenant(grant.holder, name))
        context = RequestContext(self._collections, grant, name, uploads)

        def receive_long() -> Any:
            with cancelled_if_stalled(caller, lambda: context.received):
                return receive(context)

        def in_context(request: Any) -> Any:
            checkpoint()  # the caller may have left while the request waited for a slot
            with context, if_long(context.require_long_lane), permitting(self.models):
                return work(request, context)

        with cancellable(lambda: not caller.is_active()), context:
            if (lane := kind.lane) not in self.lanes.long:
                with suppress(LongFileFound):
                    return lane.run(partial(receive, context), in_context, caller, tenant_in(lane))
                lane = self.lanes.for_long_files(reads=kind.reads)
            context.is_long = True
            return lane.run(receive_long, in_context, caller, tenant_in(lane))

    def _record(
        self, kind: CallKind, caller: Caller, started: float, level: int, error: PaletteDBError | None = None
    ) -> None:
        seconds = time.perf_counter() - started
        code, message, _ = wire.status_of(error) if error else (None, "", ())
        status = code.name if code else "OK"
        self.metrics.calls.labels(kind.name, status).inc()
        self.metrics.seconds.labels(kind.name).observe(seconds)
        if log.isEnabledFor(level):
            fields = {
                "method": kind.name,
                "peer": caller.peer(),
                "ms": round(1000 * seconds, 2),
                "code": status,
            }
            fields |= {"collection": caller.collection[:200]} if caller.collection else {}
            fields |= {"reason": error.reason, "message": message} if error else {}
            log.log(level, "call", extra={"fields": fields})
