"""One request, between the event loop that holds its connection and the thread that does its work."""

import asyncio
import concurrent.futures
import io
import os
from collections.abc import Callable, Coroutine
from typing import IO, Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from palettedb_core import limits
from palettedb_core.attempts import WRITE_HEADER, Attempt, WriteId, attempting
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import CancelledError, LimitError, PaletteDBError, PictureError
from palettedb_proto import wire
from palettedb_server.context import RequestContext
from palettedb_server.gate import CallKind, Gate
from palettedb_server.http import forms, responses
from palettedb_server.http.parameters import COLLECTION, split_query
from palettedb_server.http.route import Download, Route
from palettedb_server.idempotency import IdempotencyCache
from palettedb_server.progress import throttled

T = TypeVar("T")

_CHUNK_BYTES = 2**20
_JSON_BYTES = 8 * limits.METADATA_BYTES  # room for spaces and escapes
_POLL_SECONDS = 0.1


class PathApp:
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
    """One request and its answer. The body stays unread, and so unsent, until the gate asks for it."""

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
        self._parts: asyncio.Queue[Response | bytes | None] = asyncio.Queue()  # an answer, or parts and None
        self._headers = {"Content-Type": responses.NDJSON}  # of an answer in parts
        self._has_parts = self._is_over = self._is_cut_short = False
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
            last = responses.failure(error)
            if self._has_parts:
                self._is_cut_short = route.returns is Download
                problem = responses.Problem(error.reason, error.message)
                last = None if self._is_cut_short else responses.encoded({"error": problem})
        self._put(last)
        self._put(None)

    def _wait_for(self, step: Coroutine[Any, Any, T], late: str) -> T:
        future = asyncio.run_coroutine_threadsafe(step, self._loop)
        while not concurrent.futures.wait([future], _POLL_SECONDS).done:
            if not self.is_active():
                future.cancel()
                raise CancelledError(late)
        return future.result()

    def _receive(self) -> bytes:
        if (body := self._wait_for(self._read_body(), "the request did not arrive in time")) is None:
            raise self._too_large()
        return body

    def _run(self, body: bytes, context: RequestContext) -> Response | bytes:
        route, headers = self._route, self._request.headers
        arguments = route.arguments(self._query, body, headers.get("Content-Type", ""))
        if route.reports_progress:
            arguments["progress"] = throttled(lambda it: self._put(responses.encoded({"progress": it})))
        if route.returns is Download:
            return self._send_file(route.function(context, **arguments))
        if route.streams:
            return responses.encoded({"result": route.function(context, **arguments)})
        if write := None if route.reads else WriteId.parse(headers.get(WRITE_HEADER, "")):
            others = {name: each for name, each in arguments.items() if name not in route.uploads}
            files = (arguments.get(name, b"") for name in route.uploads)
            write = context.scoped(write, route.name.encode(), ascii(others).encode(), *files)
        with attempting(Attempt(write)):
            return self._writes.once(
                write, lambda: responses.success(route.function(context, **arguments), self._request)
            )

    def _send_file(self, file: IO[bytes]) -> bytes:
        """No faster than the client reads. The stated length shows it a download that was cut short."""
        self._headers = {
            "Content-Type": responses.BINARY,
            "Content-Length": str(os.fstat(file.fileno()).st_size),
        }
        while chunk := file.read(_CHUNK_BYTES):
            checkpoint()
            self._put(chunk)
            self._wait_for(self._parts.join(), "the download was not read in time")
        return b""

    def _put(self, part: Response | bytes | None) -> None:
        self._has_parts |= isinstance(part, bytes)
        self._loop.call_soon_threadsafe(self._parts.put_nowait, part)

    def _too_large(self) -> PaletteDBError:
        if self._route.uploads:
            return PictureError(
                f"the picture is larger than the limit of {limits.FILE_BYTES >> 20} MiB", "too_large"
            )
        return LimitError(f"the body is larger than the limit of {_JSON_BYTES >> 10} KiB")

    # On the event loop

    async def _read_body(self) -> bytes | None:
        """None if it is past the limit."""
        limit = limits.FILE_BYTES if self._route.uploads else _JSON_BYTES
        content_type = self._request.headers.get("Content-Type", "")
        if self._route.uploads and forms.MEDIA_TYPE in content_type:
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
            headers = [(name.lower().encode(), value.encode()) for name, value in self._headers.items()]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            while part is not None:
                await send({"type": "http.response.body", "body": part, "more_body": True})
                self._parts.task_done()
                part = await self._parts.get()
            if not self._is_cut_short:  # or else uvicorn closes the connection
                await send({"type": "http.response.body"})
        finally:
            self.cancel()
            if self._watcher:
                self._watcher.cancel()
