"""One request, between the event loop that holds its connection and the thread that does its work."""

import asyncio
import concurrent.futures
import os
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from typing import IO, Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from palettedb_core.attempts import WRITE_HEADER, Attempt, WriteId, attempting
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import CancelledError, PaletteDBError
from palettedb_core.progress import watching
from palettedb_core.signatures import HEAD_BYTES
from palettedb_proto import wire
from palettedb_server.context import RequestContext
from palettedb_server.gate import CallKind, Gate
from palettedb_server.http import responses
from palettedb_server.http.bodies import Body
from palettedb_server.http.parameters import COLLECTION, split_query
from palettedb_server.http.route import Download, Route
from palettedb_server.idempotency import IdempotencyCache
from palettedb_server.progress import throttled

T = TypeVar("T")

_CHUNK_BYTES = 2**20
_PIECE_BYTES = 2**19  # of a body, which its thread takes at once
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
        length = int(request.headers.get("Content-Length", 0))
        self._body = Body(request.headers.get("Content-Type", ""), length, bool(route.uploads))
        self._piece_bytes = _PIECE_BYTES if 0 < length <= _PIECE_BYTES else HEAD_BYTES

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

    def _receive(self, context: RequestContext) -> Body:
        """It goes on where it was, if it is called again in another lane."""
        body = self._body
        body.check_length()
        while not body.is_complete:
            if body.has_begun:
                body.settle(context)
            piece, is_last = self._wait_for(self._read_piece(), "the request did not arrive in time")
            checkpoint()
            context.received += len(piece)
            body.take(piece, is_last)
        body.settle(context)
        return body

    def _run(self, body: Body, context: RequestContext) -> Response | bytes:
        route = self._route
        arguments = route.arguments(self._query, body)
        if route.reports_progress:
            arguments["progress"] = throttled(self._put_progress)
        if route.returns is Download:
            return self._send_file(route.function(context, **arguments))
        if route.streams:
            return responses.encoded({"result": route.function(context, **arguments)})
        in_lines = route.reports_files and responses.NDJSON in self._request.headers.get("Accept", "")
        with watching(self._put_progress) if in_lines else nullcontext():
            response = self._once(body, context, arguments)
        return b'{"result": %b}\n' % bytes(response.body).rstrip() if in_lines else response

    def _once(self, body: Body, context: RequestContext, arguments: dict[str, Any]) -> Response:
        route, request = self._route, self._request
        if write := None if route.reads else WriteId.parse(request.headers.get(WRITE_HEADER, "")):
            others = {name: each for name, each in arguments.items() if name not in route.uploads}
            files = (body.identity(arguments.get(name, b"")) for name in route.uploads)
            write = context.scoped(write, route.name.encode(), ascii(others).encode(), *files)
        with attempting(Attempt(write)):
            return self._writes.once(
                write,
                lambda: responses.success(route.function(context, **arguments), request),
                context.is_long,
            )

    def _put_progress(self, progress: object) -> None:
        self._put(responses.encoded({"progress": progress}))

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

    # On the event loop

    async def _read_piece(self) -> tuple[bytes, bool]:
        """And whether it is the last. The first of a long body is short, since it may be refused."""
        chunks, size = [], 0
        while size < self._piece_bytes:
            message = await self._request.receive()
            if message["type"] == "http.disconnect":
                self.cancel()
                break
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            if not message.get("more_body"):
                self._watcher = asyncio.create_task(self._watch_for_hangup())
                return b"".join(chunks), True
        self._piece_bytes = _PIECE_BYTES
        return b"".join(chunks), False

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
