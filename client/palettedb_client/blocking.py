"""The blocking client."""

import time
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import grpc

from palettedb_client import jobs, reads, writes
from palettedb_client.settings import Options, Settings, settle
from palettedb_client.steps import Pause, Send, Steps, Work, call
from palettedb_core.api import Where
from palettedb_core.errors import StorageError
from palettedb_core.results import with_thumbnails
from palettedb_proto import wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub

P = ParamSpec("P")
T = TypeVar("T")


def _method(
    operation: Callable[Concatenate[Settings, P], Steps[T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(operation)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return with_thumbnails(self._run(operation(self._settings, *args, **kwargs)), self.thumbnail)

    return method


class Client:
    """A connection to a server, with the methods of an embedded database. Share it among threads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._closed = False
        if settings.credentials is None:
            self._channel = grpc.insecure_channel(settings.address, settings.channel_options)
        else:
            self._channel = grpc.secure_channel(
                settings.address, settings.credentials, settings.channel_options
            )
        self._stub = PaletteDBStub(self._channel)

    index = _method(writes.index)
    set_metadata = _method(writes.set_metadata)
    delete = _method(writes.delete)
    query = _method(reads.query)
    query_batch = _method(reads.query_batch)
    query_colors = _method(reads.query_colors)
    compare = _method(reads.compare)
    colors = _method(reads.colors)
    get = _method(reads.get)
    thumbnail = _method(reads.thumbnail)
    count = _method(reads.count)
    info = _method(reads.info)
    duplicates = _method(jobs.duplicates)
    tune = _method(jobs.tune)
    reset_tuning = _method(jobs.reset_tuning)
    evaluate = _method(jobs.evaluate)
    check = _method(jobs.check)
    backup = _method(jobs.backup)

    def ids(self, where: Where | None = None, *, after: str | None = None) -> Iterator[str]:
        """Yield ids in a stable order, starting past `after`, a page at a time."""
        return self._ids(reads.listing(where, after))

    def _ids(self, request: pb.ListIdsRequest) -> Iterator[str]:
        while True:
            page = self._run(call(self._settings, "ListIds", request))
            yield from page.ids
            if not page.more:
                return
            request.after = page.ids[-1]

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    result = self._take(step)
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as done:
            answer: T = done.value
            return answer

    def _take(self, step: Send | Pause | Work) -> Any:
        if self._closed:
            raise StorageError("the connection is closed", "closed")
        if isinstance(step, Work):
            return step.function()
        if isinstance(step, Pause):
            return time.sleep(step.seconds)
        try:
            method = getattr(self._stub, step.method)
            answer = method(step.request, timeout=step.timeout, metadata=self._settings.headers)
            if step.receive is None:
                return answer
            try:
                event = None
                for event in answer:
                    step.receive(event)
                return event
            finally:
                answer.cancel()
        except grpc.RpcError as error:
            raise wire.error_of(error, self._settings.address) from None


def connect(address: str, **options: Unpack[Options]) -> Client:
    """A client for the server at `host:port`. It connects on its first call, and again when it must."""
    return Client(settle(address, options))
