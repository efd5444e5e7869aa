"""One request, between the event loop that holds its connection and the thread that does its work."""

import asyncio
import concurrent.futures
import io
from collections.abc import Callable
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from palettedb_core import limits
from palettedb_core.attempts import WRITE_HEADER, Attempt, WriteId, attempting
from palettedb_core.errors import CancelledError, LimitError, PaletteDBError, PictureError
from palettedb_proto import wire
from palettedb_server.context import RequestContext
from palettedb_server.gate import CallKind, Gate
from palettedb_server.http import forms, responses
from palettedb_server.http.route import COLLECTION, Route, split_query
from palettedb_server.idempotency import IdempotencyCache
from palettedb_server.progress import throttled

_JSON_BYTES = 8 * limits.METADATA_BYTES  # room for spaces and escapes
_POLL_SECONDS = 0.1


class Endpoints:
    """The ASGI application of one path. `is_overdue` says that the server is stopping, and waits no more."""

    def __init__(
        self,
        routes: list[Route],
        gate: Gate,
        writes: IdempotencyCache[Response],
        pool: concurrent.futures.Executor,
        is_overdue: Callable[[], bool],
    ) -> None:
        self.routes = {route.method: route for route in routes}
        self._gate, self._writes, self._pool, self._is_overdue = gate, writes, pool, is_overdue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self.routes["GET" if scope["method"] == "HEAD" else scope["method"]]
        try:
            exchange = _Exchange(route, Request(scope, receive), self._writes, self._is_overdue)
        except PaletteDBError as error:
            return await responses.failure(error)(scope, receive, send)
        self._pool.submit(exchange.work, self._gate)
        await exchange.answer(send)


class _Exchange:
    """The body stays unread, and so unsent, until the gate asks for it."""

    def __init__(
        self,
        route: Route,
        request: Request,
        writes: IdempotencyCache[Response],
        is_overdue: Callable[[], bool],
    ) -> None:
        self._route, self._request, self._writes, self._is_overdue = route, request, writes, is_overdue
        self._query = split_query(request.scope["query_string"])
        self.authorization = request.headers.get("Authorization", "")
        self.collection = self._query.get(COLLECTION, [""])[0]
        self._loop = asyncio.get_running_loop()
        self._parts: asyncio.Queue[Response | bytes | None] = asyncio.Queue()  # an answer, or lines and None
        self._has_lines = self._is_over = False
        self._watcher: asyncio.Task[None] | None = None

    def is_active(self) -> bool:
        return not (self._is_over or self._is_overdue())

    def cancel(self) -> None:
        self._is_over = True

    def peer(self) -> str:
        client = self._request.client
        return f"http:{wire.join_address(*client)}" if client else "http"

    # On the worker's thread

    def work(self, gate: Gate) -> None:
        route = self._route
        kind = CallKind(route.name, gate.lanes.choose(reads=route.reads, streams=route.streams), route.reads)
        try:
            last = gate.serve(kind, self, self._receive, self._run)
        except PaletteDBError as error:
            problem = responses.Problem(error.reason, error.message)
            last = responses.encoded({"error": problem}) if self._has_lines else responses.failure(error)
        self._put(last)
        self._put(None)

    def _receive(self) -> bytes:
        reading = asyncio.run_coroutine_threadsafe(self._read_body(), self._loop)
        while not concurrent.futures.wait([reading], _POLL_SECONDS).done:
            if not self.is_active():
                reading.cancel()
                raise CancelledError("the request did not arrive in time")
        body = reading.result()
        if body is None:
            raise self._too_large()
        return body

    def _run(self, body: bytes, context: RequestContext) -> Response | bytes:
        arguments = self._route.arguments(self._query, body, self._request.headers.get("Content-Type", ""))
        if not self._route.streams:
            if (
                write := None
                if self._route.reads
                else WriteId.parse(self._request.headers.get(WRITE_HEADER, ""))
            ):
                others = {name: each for name, each in arguments.items() if name != "picture"}
                stated = self._route.name.encode(), ascii(others).encode(), arguments.get("picture", b"")
                write = context.scoped(write, *stated)
            with attempting(Attempt(write)):
                return self._writes.once(
                    write,
                    lambda: responses.success(self._route.function(context, **arguments), self._request),
                )
        progress = throttled(lambda progress: self._put(responses.encoded({"progress": progress})))
        return responses.encoded({"result": self._route.function(context, progress=progress, **arguments)})

    def _put(self, part: Response | bytes | None) -> None:
        self._has_lines |= isinstance(part, bytes)
        self._loop.call_soon_threadsafe(self._parts.put_nowait, part)

    def _too_large(self) -> PaletteDBError:
        if "picture" in self._route.hints:
            return PictureError(
                f"the picture is larger than the limit of {limits.FILE_BYTES >> 20} MiB", "too_large"
            )
        return LimitError(f"the body is larger than the limit of {_JSON_BYTES >> 10} KiB")

    # On the event loop

    async def _read_body(self) -> bytes | None:
        """None if it is past the limit."""
        limit = limits.FILE_BYTES if "picture" in self._route.hints else _JSON_BYTES
        content_type = self._request.headers.get("Content-Type", "")
        if "picture" in self._route.hints and forms.MEDIA_TYPE in content_type:
            limit += _JSON_BYTES
        if int(self._request.headers.get("Content-Length", 0)) > limit:
            return None
        body = io.BytesIO()
        try:
            async for chunk in self._request.stream():
                if body.tell() + len(chunk) > limit:
                    return None
                body.write(chunk)
        except ClientDisconnect:
            self.cancel()  # the gate then does not start the work
            return b""
        self._watcher = asyncio.create_task(self._watch_for_hangup())
        return body.getvalue()

    async def _watch_for_hangup(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        self.cancel()

    async def answer(self, send: Send) -> None:
        part: Any = await self._parts.get()
        try:
            if isinstance(part, Response):
                return await part(self._request.scope, self._request.receive, send)
            headers = [(b"content-type", responses.NDJSON.encode())]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            while part is not None:
                await send({"type": "http.response.body", "body": part, "more_body": True})
                part = await self._parts.get()
            await send({"type": "http.response.body"})
        finally:
            self.cancel()
            if self._watcher:
                self._watcher.cancel()
