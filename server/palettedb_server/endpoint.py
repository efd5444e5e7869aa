"""One method of the gRPC server, behind the gate."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError, Message
from google.rpc import error_details_pb2, status_pb2

from palettedb_core.attempts import WRITE_HEADER, Attempt, WriteId, attempting, current_attempt
from palettedb_core.effort import if_long
from palettedb_core.errors import (
    BusyError,
    CancelledError,
    DeadlineError,
    InvalidArgumentError,
    PaletteDBError,
)
from palettedb_proto import wire
from palettedb_proto.streamed import FIELDS, has_long_file
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server import streamed
from palettedb_server.context import RequestContext
from palettedb_server.gate import CallKind, Gate
from palettedb_server.service import Send, Service, handler_of
from palettedb_server.spool import SpooledFile


class _Caller:
    """A gRPC call as the gate's `Caller`."""

    def __init__(self, rpc: grpc.ServicerContext) -> None:
        headers = dict(given := rpc.invocation_metadata())
        self.authorization = str(headers.get("authorization", ""))
        # Two names make none that is valid, where to take the last could delete from the wrong one.
        self.collection = ",".join(str(value) for name, value in given if name == wire.COLLECTION_HEADER)
        self._write = str(headers.get(WRITE_HEADER, ""))
        self.can_stream = wire.CAN_STREAM in headers.items()
        self._deadline = time.monotonic() + rpc.time_remaining()
        self._rpc = rpc

    def attempt(self) -> Attempt:
        return Attempt(WriteId.parse(self._write), self._deadline)

    def is_late(self) -> bool:
        """On a busy or frozen machine, the clock knows of the deadline before gRPC does, at either end."""
        return time.monotonic() >= self._deadline

    def is_active(self) -> bool:
        return self._rpc.is_active() and not self.is_late()

    def cancel(self) -> None:
        self._rpc.cancel()

    def peer(self) -> str:
        return self._rpc.peer()


class Endpoint:
    """Makes the gRPC handler of one kind of call.

    It is registered as if its requests came in a stream, which on the wire is the same. gRPC then leaves the
    body unread until it is asked for, so a call that is refused or still waiting holds little memory.
    """

    def __init__(self, gate: Gate, kind: CallKind) -> None:
        self._gate, self._kind = gate, kind

    def unary(
        self, method: Callable[[Service, Any], Any], request_type: Any
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        def answer(body: bytes, context: RequestContext) -> Any:
            request = _parse(body, request_type)
            if has_long_file(request):
                context.require_long_lane()
            return self._once(self._kind.name, method, request, context)

        return self.raw(answer)

    def streamed(self) -> "grpc.RpcMethodHandler[Any, Any]":
        """A unary call whose long files follow its request."""

        def handle(bodies: Iterator[bytes], rpc: grpc.ServicerContext, send: Send) -> None:
            def receive(context: RequestContext) -> streamed.Arrived:
                parts = (_parse(each, pb.StreamedRequest) for each in _each(bodies))
                return streamed.receive(parts, context, send, may_write=not self._kind.reads)

            def answer(arrived: streamed.Arrived, context: RequestContext) -> pb.StreamedEvent:
                name, method, event = arrived.rpc.name, handler_of(arrived.rpc), pb.StreamedEvent()
                with streamed.reporting(send, arrived.reports_progress):
                    response = self._once(name, method, arrived.request, context, arrived.files)
                getattr(event, FIELDS[name]).SetInParent()
                getattr(event, FIELDS[name]).MergeFromString(response)
                return event

            send(self._serve(rpc, receive, answer))
            send(None)

        return _streaming(handle)

    def _once(
        self,
        name: str,
        method: Callable[[Service, Any], Any],
        request: Any,
        context: RequestContext,
        files: Sequence[SpooledFile] = (),
    ) -> bytes:
        attempt = current_attempt()
        if write := None if self._kind.reads else attempt.write:
            digests = (each.sha256.digest() for each in files)
            write = context.scoped(
                write, name.encode(), request.SerializeToString(deterministic=True), *digests
            )
        with attempting(replace(attempt, write=write)):
            return self._gate.writes.once(
                write, lambda: method(Service(context, files), request).SerializeToString(), context.is_long
            )

    def raw(self, answer: Callable[[bytes, RequestContext], bytes]) -> "grpc.RpcMethodHandler[Any, Any]":
        def handle(bodies: Iterator[bytes], rpc: grpc.ServicerContext) -> Any:
            body = cache(partial(_receive, bodies))  # another lane may ask for it again
            return self._serve(rpc, lambda _: body(), answer)

        return grpc.stream_unary_rpc_method_handler(handle)

    def chunked(self, answer: Callable[[bytes, Iterator[bytes]], bytes]) -> "grpc.RpcMethodHandler[Any, Any]":
        """Only the first chunk is read before the call has its turn."""

        def handle(bodies: Iterator[bytes], rpc: grpc.ServicerContext) -> Any:
            return self._serve(rpc, lambda _: _receive(bodies), lambda first, _: answer(first, _each(bodies)))

        return grpc.stream_unary_rpc_method_handler(handle)

    def streaming(
        self, method: Callable[[Service, Any, Send], None], request_type: Any
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        return self._stream(
            _receive, lambda send, body, context: method(Service(context), _parse(body, request_type), send)
        )

    def two_way(self, method: Callable[[Iterator[bytes], Send], None]) -> "grpc.RpcMethodHandler[Any, Any]":
        return self._stream(_each, lambda send, bodies, context: method(bodies, send))

    def standard(
        self, method: Callable[..., Any], request_type: Any, *, streams: bool
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        """A method of one of gRPC's own servicers, which ends its stream itself."""

        def handle(bodies: Iterator[bytes], rpc: grpc.ServicerContext, *send: Send) -> Any:
            def answer(body: bytes, context: RequestContext) -> Any:
                return method(_parse(body, request_type), rpc, *send)

            return self._serve(rpc, lambda _: _receive(bodies), answer)

        return (
            _streaming(handle) if streams else grpc.stream_unary_rpc_method_handler(handle, None, _serialize)
        )

    def _stream(
        self, receive: Callable[[Iterator[bytes]], Any], method: Callable[[Send, Any, RequestContext], None]
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        def handle(bodies: Iterator[bytes], rpc: grpc.ServicerContext, send: Send) -> None:
            self._serve(rpc, lambda _: receive(bodies), partial(method, send))
            send(None)

        return _streaming(handle)

    def _serve(
        self,
        rpc: grpc.ServicerContext,
        receive: Callable[[RequestContext], Any],
        work: Callable[[Any, RequestContext], Any],
    ) -> Any:
        caller = _Caller(rpc)

        def attempt(request: Any, context: RequestContext) -> Any:
            with attempting(caller.attempt()), if_long(_needs_stream) if caller.can_stream else nullcontext():
                return work(request, context)

        try:
            return self._gate.serve(self._kind, caller, receive, attempt)
        except PaletteDBError as error:
            is_late = isinstance(error, CancelledError) and caller.is_late()
            status = wire.status_of(DeadlineError("the call's deadline passed") if is_late else error)
        _abort(rpc, *status)  # outside the handler, whose traceback holds the request


def _needs_stream() -> NoReturn:
    raise BusyError("the record has many frames, so ask through StreamedRead", wire.NEEDS_STREAM)


def _abort(
    rpc: grpc.ServicerContext, code: grpc.StatusCode, message: str, trailers: tuple[tuple[str, str], ...]
) -> NoReturn:
    (_, kind), (_, reason) = trailers
    status = status_pb2.Status(code=code.value[0], message=message)
    info = error_details_pb2.ErrorInfo(reason=reason.upper(), domain="palettedb", metadata={"kind": kind})
    status.details.add().Pack(info)
    details: Any = ("grpc-status-details-bin", status.SerializeToString())
    rpc.set_trailing_metadata((*trailers, details))
    rpc.abort(code, message)


def _streaming(handle: Any) -> "grpc.RpcMethodHandler[Any, Any]":
    # gRPC then passes a callback instead of expecting a generator, as for its own health service.
    # That suits progress callbacks, which would otherwise need a thread and a queue each.
    handle.experimental_non_blocking = True
    return grpc.stream_stream_rpc_method_handler(handle, None, _serialize)


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


def _each(bodies: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from bodies
    except grpc.RpcError:  # raised by reading the request of a caller who has left
        raise CancelledError("the call was cancelled") from None


def _receive(bodies: Iterator[bytes]) -> bytes:
    body = next(_each(bodies), None)
    if body is None:
        raise CancelledError("no request arrived, or it was larger than the limit")
    return body


def _parse(body: bytes, request_type: Any) -> Any:
    try:
        return request_type.FromString(body)
    except DecodeError:
        raise InvalidArgumentError(f"the request is not a valid {request_type.__name__}") from None
