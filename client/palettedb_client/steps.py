"""Calls written once for the blocking client and the asyncio one.

An operation is a generator. It yields each step that would block, and the client that drives it sends
back the step's result or throws in its error.
"""

import itertools
import random
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

from google.protobuf.message import Message

from palettedb_client.settings import ClientSettings
from palettedb_client.streaming import Stream, pass_on
from palettedb_core.errors import (
    BusyError,
    CancelledError,
    DeadlineError,
    InvalidArgumentError,
    LimitError,
    PaletteDBError,
    UnavailableError,
)
from palettedb_core.inputs import LongFile
from palettedb_proto import streamed, wire
from palettedb_proto.v1 import palettedb_pb2 as pb

T = TypeVar("T")

_RECONNECTS = 6  # about three seconds: enough to ride out a dropped connection
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 2.0
_SHORTEST_ATTEMPT = 0.25  # with less time left, a repeat would only hide the cause behind a deadline


@dataclass(slots=True)
class Rpc:
    """One attempt at a call. A streaming one hands each event to `receive`, and gives the last.

    With a `stream`, it sends that, of which `request` is the first message.
    """

    method: str
    request: Message
    timeout: float | None
    receive: Callable[[Any], None] | None = None
    receive_blocks: bool = False
    headers: tuple[tuple[str, str], ...] = ()
    stream: Stream | None = None


@dataclass(slots=True)
class Pause:
    """A wait before a call is repeated."""

    seconds: float


@dataclass(slots=True)
class LocalWork:
    """Local work, such as reading a file, that must not run on an event loop."""

    function: Callable[[], Any]


Steps: TypeAlias = Generator[Rpc | Pause | LocalWork, Any, T]


def work(function: Callable[[], T]) -> Steps[T]:
    result: T = yield LocalWork(function)
    return result


def call(
    settings: ClientSettings, method: str, request: Message, files: Sequence[LongFile] = ()
) -> Steps[Any]:
    """A unary call that is safe to repeat. `files` are the attachments of its images."""
    if method in streamed.FIELDS and streamed.has_long_file(request):
        return _streamed(settings, method, Stream(method, request, files))
    if isinstance(request, pb.QueryRequest) and request.HasField("like"):
        return _like(settings, request)
    return _persist(settings, Rpc(method, request, settings.timeout), repeatable=True)


def _like(settings: ClientSettings, request: pb.QueryRequest) -> Steps[Any]:
    """Only the server knows whether the id is a long video's."""
    offering = replace(settings, headers=(*settings.headers, wire.CAN_STREAM))
    try:
        return (yield from _persist(offering, Rpc("Query", request, settings.timeout), repeatable=True))
    except BusyError as error:
        if error.reason != wire.NEEDS_STREAM:
            raise
    return (yield from _streamed(settings, "Query", Stream("Query", request, ())))


def _streamed(settings: ClientSettings, method: str, stream: Stream) -> Steps[Any]:
    carrier = streamed.READ if wire.only_reads(wire.SERVICE.methods_by_name[method]) else streamed.WRITE
    rpc = Rpc(carrier, stream.first, settings.job_timeout, pass_on, stream=stream)
    try:
        return getattr((yield from _persist(settings, rpc, repeatable=True)), stream.field)
    except PaletteDBError:
        if stream.failure:
            raise stream.failure from None
        raise


def once(settings: ClientSettings, method: str, request: Message, what: str) -> Steps[Any]:
    """A unary call that is sent again only if it is known not to have run."""
    try:
        return (yield from _persist(settings, Rpc(method, request, settings.timeout), repeatable=False))
    except UnavailableError as error:
        raise UnavailableError(f"{what} may or may not have happened: {error}") from None


def stream(
    settings: ClientSettings,
    method: str,
    request: Message,
    receive: Callable[[Any], None],
    *,
    blocks: bool = False,
) -> Steps[Any]:
    """A long call, which a lost connection ends rather than restarts."""
    return _persist(settings, Rpc(method, request, settings.job_timeout, receive, blocks), repeatable=False)


def _persist(settings: ClientSettings, rpc: Rpc, repeatable: bool) -> Steps[Any]:
    if (size := rpc.request.ByteSize()) > wire.REQUEST_BYTES:
        raise LimitError(f"the request takes {size:,} bytes, and a server accepts {wire.REQUEST_BYTES:,}")
    deadline = None if rpc.timeout is None else time.monotonic() + rpc.timeout
    reconnects = itertools.count(1)
    longest, earlier = _FIRST_PAUSE, ""
    number = settings.write_ids.number_for(rpc.method)
    while True:
        try:
            return (yield from _attempt(settings, rpc, number))
        except DeadlineError as error:
            raise DeadlineError(error.message + earlier) from None
        except (BusyError, UnavailableError) as error:
            lost, earlier = isinstance(error, UnavailableError), f"; before that, {error.message}"
            if lost and settings.target.are_several:
                yield LocalWork(settings.target.look_up)
            if not (
                error.reason == wire.OVERLOADED or (lost and repeatable and next(reconnects) <= _RECONNECTS)
            ):
                raise
            pause = random.uniform(longest / 2, longest)
            if deadline is not None and time.monotonic() + pause + _SHORTEST_ATTEMPT > deadline:
                raise
        yield Pause(pause)
        longest = min(2 * longest, _LONGEST_PAUSE)
        if deadline is not None:
            rpc.timeout = deadline - time.monotonic()


def _attempt(settings: ClientSettings, rpc: Rpc, write_number: int | None) -> Steps[Any]:
    if write_number is None:
        rpc.headers = settings.headers
        return (yield rpc)
    rpc.headers = (*settings.headers, settings.write_ids.header(write_number))
    try:
        return (yield rpc)
    except BaseException as error:  # a cancelled task and Ctrl-C too
        is_unanswered = isinstance(error, UnavailableError | DeadlineError | CancelledError)
        if is_unanswered or not isinstance(error, PaletteDBError):
            settings.write_ids.fence()
        raise


def require_release(settings: ClientSettings, to_do: str, is_needed: bool = True) -> Steps[None]:
    """A server before 0.3.0 ignores the fields that it does not know."""
    listing = yield from call(settings, "ListCollections", pb.ListCollectionsRequest())
    if is_needed and not listing.has_schemas:
        raise InvalidArgumentError(f"this server is too old to {to_do}")
