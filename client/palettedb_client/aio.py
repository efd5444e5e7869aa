"""The asyncio client."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import grpc

from palettedb_client.blocking import Client
from palettedb_client.operations import page, steps_of
from palettedb_client.settings import ClientSettings, Options, parse_settings
from palettedb_client.steps import LocalWork, Pause, Rpc, Steps
from palettedb_core.cancellation import cancellable
from palettedb_core.errors import StorageError
from palettedb_core.results import with_thumbnails
from palettedb_proto import wire
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_proto.verbs import VERBS, Verb

if TYPE_CHECKING:  # the type system cannot turn a protocol's methods into coroutines, so a stub is generated
    from palettedb_client.async_verbs import AsyncVerbs
else:
    AsyncVerbs = object

T = TypeVar("T")


class AsyncClient(AsyncVerbs):
    """The methods of `Client` as coroutines. Cancelling a task stops its work on the server.

    Files are read, and the iterables of `index` and `query_batch` are consumed, on worker threads.
    """

    def __init__(self, settings: ClientSettings) -> None:
        self._settings = settings
        self._closed = False
        self._channels: dict[str, tuple[grpc.aio.Channel, Any]] = {}
        self._blocking: Client | None = None
        self._stub()

    def _stub(self) -> Any:
        settings, target = self._settings, self._settings.target.name
        if target not in self._channels:
            if settings.credentials is None:
                channel = grpc.aio.insecure_channel(target, settings.channel_options)
            else:
                channel = grpc.aio.secure_channel(target, settings.credentials, settings.channel_options)
            self._channels[target] = channel, PaletteDBStub(channel)
        return self._channels[target][1]

    async def close(self) -> None:
        self._closed = True
        if self._blocking:
            await asyncio.to_thread(self._blocking.close)
        for channel, _ in list(self._channels.values()):
            await channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _thumbnail_now(self, id: str) -> bytes:
        """For a notebook, which cannot await what it displays."""
        if self._closed:
            raise StorageError("the connection is closed", "closed")
        with Client(self._settings) as client:  # type: ignore[abstract]
            return client.thumbnail(id)

    async def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    result = await self._take(step)
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as done:
            answer: T = done.value
            return answer

    async def _take(self, step: Rpc | Pause | LocalWork) -> Any:
        if self._closed:
            raise StorageError("the connection is closed", "closed")
        if isinstance(step, LocalWork):
            return await _on_a_thread(step.function)
        if isinstance(step, Pause):
            return await asyncio.sleep(step.seconds)
        if step.stream and step.receive:
            return await self._stream(step, step.receive)
        method = getattr(self._stub(), step.method)
        answer = method(step.request, timeout=step.timeout, metadata=step.headers)
        try:
            if step.receive is None:
                return await answer
            event = None
            async for event in answer:
                if step.receive_blocks:
                    await asyncio.to_thread(step.receive, event)
                else:
                    step.receive(event)
            return event
        except grpc.RpcError as error:
            raise wire.error_of(error, self._settings.address) from None
        finally:
            answer.cancel()

    async def _stream(self, step: Rpc, receive: Callable[[Any], None]) -> Any:
        """Through the blocking client: grpc.aio loses a status that arrives while it is sending."""
        self._blocking = self._blocking or Client(self._settings)  # type: ignore[abstract]
        answer, waiter, last = self._blocking._begin(step), ThreadPoolExecutor(1, "palettedb"), None
        try:
            while event := await asyncio.wrap_future(waiter.submit(next, answer, None)):
                receive(last := event)
            return last
        except grpc.RpcError as error:
            raise wire.error_of(error, self._settings.address) from None
        finally:
            answer.cancel()
            waiter.shutdown(wait=False)


async def _on_a_thread(function: Callable[[], T]) -> T:
    """Cancelling the task stops the reading of a long file too."""
    ended = threading.Event()
    try:
        with cancellable(ended.is_set):
            return await asyncio.to_thread(function)
    finally:
        ended.set()


def _method_of(verb: Verb) -> Callable[..., Any]:
    async def method(self: AsyncClient, /, *args: Any, **kwargs: Any) -> Any:
        result = await self._run(steps_of(self._settings, verb, *args, **kwargs))
        return with_thumbnails(result, self._thumbnail_now)

    def iterate(self: AsyncClient, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        return pages(self, verb.bind(*args, **kwargs))  # a mistake raises at the call

    async def pages(self: AsyncClient, arguments: dict[str, Any], more: bool = True) -> AsyncIterator[Any]:
        while more:
            found, more = await self._run(page(self._settings, verb, arguments))
            for each in found:
                yield each

    return wraps(verb.function)(iterate if verb.is_paged else method)


for _verb in VERBS.values():
    setattr(AsyncClient, _verb.name, _method_of(_verb))


def connect_async(address: str, **options: Unpack[Options]) -> AsyncClient:
    """Like `connect`, for the running event loop."""
    return AsyncClient(parse_settings(address, options))
