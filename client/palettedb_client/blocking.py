"""The blocking client."""

import time
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, Self, TypeVar, Unpack

import grpc

from palettedb_client.operations import page, steps_of
from palettedb_client.settings import ClientSettings, Options, parse_settings
from palettedb_client.steps import LocalWork, Pause, Rpc, Steps
from palettedb_core.api import Catalog, PaletteDB
from palettedb_core.errors import StorageError
from palettedb_core.results import with_thumbnails
from palettedb_proto import wire
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_proto.verbs import VERBS, Verb

T = TypeVar("T")


class Client(PaletteDB, Catalog):
    """A connection to a server, with the methods of an embedded database. Share it among threads."""

    def __init__(self, settings: ClientSettings) -> None:
        self._settings = settings
        self._closed = False
        self._channels: dict[str, tuple[grpc.Channel, PaletteDBStub]] = {}
        self._stub()

    def _stub(self) -> PaletteDBStub:
        """The target changes when a name does. An earlier channel stays for the calls under way."""
        settings, target = self._settings, self._settings.target.name
        if target not in self._channels:
            if settings.credentials is None:
                channel = grpc.insecure_channel(target, settings.channel_options)
            else:
                channel = grpc.secure_channel(target, settings.credentials, settings.channel_options)
            if self._channels.setdefault(target, (channel, PaletteDBStub(channel)))[0] is not channel:
                channel.close()
        return self._channels[target][1]

    def close(self) -> None:
        self._closed = True
        for channel, _ in list(self._channels.values()):
            channel.close()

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

    def _begin(self, rpc: Rpc) -> Any:
        """The response of a unary call, and at once the events of any other."""
        request = iter(rpc.stream) if rpc.stream else rpc.request
        return getattr(self._stub(), rpc.method)(request, timeout=rpc.timeout, metadata=rpc.headers)

    def _take(self, step: Rpc | Pause | LocalWork) -> Any:
        if self._closed:
            raise StorageError("the connection is closed", "closed")
        if isinstance(step, LocalWork):
            return step.function()
        if isinstance(step, Pause):
            return time.sleep(step.seconds)
        try:
            answer = self._begin(step)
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


def _method_of(verb: Verb) -> Callable[..., Any]:
    def method(self: Client, /, *args: Any, **kwargs: Any) -> Any:
        return with_thumbnails(self._run(steps_of(self._settings, verb, *args, **kwargs)), self.thumbnail)

    def iterate(self: Client, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        return pages(self, verb.bind(*args, **kwargs))  # a mistake raises at the call

    def pages(self: Client, arguments: dict[str, Any], more: bool = True) -> Iterator[Any]:
        while more:
            found, more = self._run(page(self._settings, verb, arguments))
            yield from found

    return wraps(verb.function)(iterate if verb.is_paged else method)


for _verb in VERBS.values():
    setattr(Client, _verb.name, _method_of(_verb))


def connect(address: str, **options: Unpack[Options]) -> Client:
    """A client for the server at `host:port`. It connects on its first call, and again when it must.

    Given the servers of a cluster as `a:port,b:port`, it spreads its calls over those that are healthy.
    """
    return Client(parse_settings(address, options))  # type: ignore[abstract]  # mypy misses the setattr
