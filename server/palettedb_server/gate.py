"""What happens around every call, over gRPC or HTTP: access, admission, cancellation, metrics and the log."""

import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from palettedb.cores import cores
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import InvalidArgumentError, PaletteDBError, StorageError
from palettedb_proto import wire
from palettedb_server.access import Grant, Tokens
from palettedb_server.admission import Call, Lane, Lanes
from palettedb_server.collections import Collections
from palettedb_server.settings import Settings
from palettedb_server.telemetry import Metrics, log
from palettedb_server.visit import Visit

_NOTHING = Grant(writes=False, collections=frozenset())


class Verb(NamedTuple):
    """A kind of call. Unless it says that it only `reads`, it needs a read-write token."""

    name: str
    lane: Lane
    reads: bool = False
    needs_token: bool = True


class Caller(Call, Protocol):
    authorization: str
    collection: str

    def peer(self) -> str: ...


class Gate:
    def __init__(self, collections: Collections, settings: Settings) -> None:
        self._collections, self.tokens = collections, Tokens()
        self.use_tokens(settings.tokens)
        self.lanes = Lanes(settings.workers, settings.queue, cores())
        self.metrics = Metrics(collections, self.lanes.all)

    def use_tokens(self, tokens: Tokens) -> None:
        if self.tokens and not tokens:
            raise InvalidArgumentError("with no token left, the server would be open to all")
        if tokens.name_collections and not self._collections.are_named:
            raise InvalidArgumentError("a token is limited to collections, which needs --collections")
        self.tokens = tokens

    def serve(
        self, verb: Verb, caller: Caller, receive: Callable[[], Any], work: Callable[[Any, Visit], Any]
    ) -> Any:
        """Give `work(receive(), visit)`, if the caller may and in its turn. Raises only PaletteDBError."""
        started = time.perf_counter()
        try:
            answer = self._admit(verb, caller, receive, work)
        except PaletteDBError as error:
            level = logging.ERROR if isinstance(error, StorageError) else logging.INFO
            self._record(verb, caller, started, level, error)
            raise
        except Exception:
            log.exception("internal error", extra={"fields": {"method": verb.name}})
            internal = PaletteDBError("internal error: see the server's log")
            self._record(verb, caller, started, logging.ERROR, internal)
            raise internal from None
        self._record(verb, caller, started, logging.DEBUG if verb.reads else logging.INFO)
        return answer

    def _admit(
        self, verb: Verb, caller: Caller, receive: Callable[[], Any], work: Callable[[Any, Visit], Any]
    ) -> Any:
        if verb.needs_token:
            grant = self.tokens.check(caller.authorization, writes=not verb.reads)
            visit = Visit(self._collections, grant, caller.collection)
        else:
            visit = Visit(self._collections, _NOTHING, "")

        def visiting(request: Any) -> Any:
            checkpoint()  # the caller may have left while the request waited for a slot
            with visit:
                return work(request, visit)

        with cancellable(lambda: not caller.is_active()):
            return verb.lane.run(receive, visiting, caller)

    def _record(
        self, verb: Verb, caller: Caller, started: float, level: int, error: PaletteDBError | None = None
    ) -> None:
        seconds = time.perf_counter() - started
        code, message, _ = wire.status_of(error) if error else (None, "", ())
        status = code.name if code else "OK"
        self.metrics.calls.labels(verb.name, status).inc()
        self.metrics.seconds.labels(verb.name).observe(seconds)
        if log.isEnabledFor(level):
            fields = {
                "method": verb.name,
                "peer": caller.peer(),
                "ms": round(1000 * seconds, 2),
                "code": status,
            }
            fields |= {"collection": caller.collection[:200]} if caller.collection else {}
            fields |= {"reason": error.reason, "message": message} if error else {}
            log.log(level, "call", extra={"fields": fields})
