"""What happens around every call: access, admission, cancellation, errors, metrics and the log."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message

from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import CancelledError, InvalidArgumentError, PaletteDBError, StorageError
from palettedb_proto import wire
from palettedb_server.access import Tokens
from palettedb_server.admission import Lane
from palettedb_server.service import Send
from palettedb_server.telemetry import Metrics, log


class Endpoint:
    """One method of the server.

    It is registered as if its requests came in a stream, which on the wire is the same. gRPC then leaves
    the body unread until it is asked for, so a call that is refused or still waiting holds little memory.
    """

    def __init__(self, name: str, lane: Lane, tokens: Tokens, metrics: Metrics, *, writes: bool) -> None:
        self._name = name
        self._lane = lane
        self._tokens = tokens or None
        self._writes = writes
        self._calls = metrics.calls
        self._succeeded = metrics.calls.labels(name, "OK")
        self._seconds = metrics.seconds.labels(name)

    def unary(self, method: Callable[[Any], Any], request_type: Any) -> "grpc.RpcMethodHandler[Any, Any]":
        def answer(body: bytes) -> Any:
            return method(_parse(body, request_type)).SerializeToString()

        def handle(bodies: Iterator[bytes], context: grpc.ServicerContext) -> Any:
            return self._serve(context, partial(_receive, bodies), answer)

        return grpc.stream_unary_rpc_method_handler(handle)

    def streaming(
        self, method: Callable[[Any, Send], None], request_type: Any
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        return self._stream(_receive, lambda body, send: method(_parse(body, request_type), send))

    def two_way(self, method: Callable[[Iterator[bytes], Send], None]) -> "grpc.RpcMethodHandler[Any, Any]":
        return self._stream(iter, method)

    def standard(
        self, method: Callable[..., Any], request_type: Any, *, streams: bool
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        """A method of one of gRPC's own servicers. It takes the context, and ends its stream itself."""

        def handle(bodies: Iterator[bytes], context: grpc.ServicerContext, *send: Send) -> Any:
            def answer(body: bytes) -> Any:
                return method(_parse(body, request_type), context, *send)

            return self._serve(context, partial(_receive, bodies), answer)

        return (
            _streaming(handle) if streams else grpc.stream_unary_rpc_method_handler(handle, None, _serialize)
        )

    def _stream(
        self, receive: Callable[[Iterator[bytes]], Any], method: Callable[[Any, Send], None]
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        def handle(bodies: Iterator[bytes], context: grpc.ServicerContext, send: Send) -> None:
            self._serve(context, partial(receive, bodies), lambda received: method(received, send))
            send(None)

        return _streaming(handle)

    def _serve(
        self, context: grpc.ServicerContext, receive: Callable[[], Any], work: Callable[[Any], Any]
    ) -> Any:
        started = time.perf_counter()
        try:
            if self._tokens:
                header = dict(context.invocation_metadata()).get("authorization", "")
                self._tokens.check(str(header), writes=self._writes)
            with cancellable(lambda: not context.is_active()):
                answer = self._lane.run(receive, work, context)
        except PaletteDBError as error:
            code, message, trailers = wire.status_of(error)
            level = logging.ERROR if isinstance(error, StorageError) else logging.INFO
            fields = {"reason": error.reason, "message": message}
        except grpc.RpcError:  # raised by reading the request of a caller who has left
            code, message, trailers = wire.status_of(CancelledError("the call was cancelled"))
            level, fields = logging.INFO, {"reason": CancelledError.reason}
        except Exception:
            log.exception("internal error", extra={"fields": {"method": self._name}})
            code, message, trailers = wire.status_of(PaletteDBError("internal error: see the server's log"))
            level, fields = logging.ERROR, {"reason": PaletteDBError.reason}
        else:
            self._succeeded.inc()
            self._record(context, started, logging.INFO if self._writes else logging.DEBUG, {"code": "OK"})
            return answer
        self._calls.labels(self._name, code.name).inc()
        self._record(context, started, level, {"code": code.name, **fields})
        context.set_trailing_metadata(trailers)
        context.abort(code, message)

    def _record(
        self, context: grpc.ServicerContext, started: float, level: int, fields: dict[str, str]
    ) -> None:
        seconds = time.perf_counter() - started
        self._seconds.observe(seconds)
        if log.isEnabledFor(level):
            call = {"method": self._name, "peer": context.peer(), "ms": round(1000 * seconds, 2)}
            log.log(level, "call", extra={"fields": call | fields})


def _streaming(handle: Any) -> "grpc.RpcMethodHandler[Any, Any]":
    # gRPC then passes a callback instead of expecting a generator, as for its own health service.
    # That suits progress callbacks, which would otherwise need a thread and a queue each.
    handle.experimental_non_blocking = True
    return grpc.stream_stream_rpc_method_handler(handle, None, _serialize)


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


def _receive(bodies: Iterator[bytes]) -> bytes:
    body = next(bodies, None)
    if body is None:
        raise CancelledError("no request arrived, or it was larger than the limit")
    return body


def _parse(body: bytes, request_type: Any) -> Any:
    checkpoint()  # the caller may have left while the request waited for a slot
    try:
        return request_type.FromString(body)
    except DecodeError:
        raise InvalidArgumentError(f"the request is not a valid {request_type.__name__}") from None
