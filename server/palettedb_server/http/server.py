"""The HTTP server: uvicorn on a thread of its own, with the work on a pool."""

import asyncio
import math
import socket
import ssl
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn
from starlette import routing
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from uvicorn.protocols.http.h11_impl import H11Protocol

from palettedb_proto import wire
from palettedb_server.gate import Gate
from palettedb_server.http import responses
from palettedb_server.http.exchange import PathApp
from palettedb_server.http.guard import OriginGuard
from palettedb_server.http.lingering_close import LingeringClose
from palettedb_server.http.route import Route
from palettedb_server.http.routes import ROUTES
from palettedb_server.idempotency import IdempotencyCache

_HEAD_BYTES = 512 * 2**10  # the address holds filters and metadata
_IDLE_SECONDS = 620  # past the 60 s to 600 s of balancers, which must be the ones to close
_POLL_SECONDS = 0.05
_LAST_ANSWERS_SECONDS = 2.0


class HttpServer:
    """Serves the API with its `extra_calls`, and any `extra` routes, until `begin_stop` and `join`."""

    def __init__(
        self,
        gate: Gate,
        host: str,
        listening: socket.socket,
        tls: ssl.SSLContext | None = None,
        *,
        only_loopback_names: bool,
        extra: Sequence[routing.BaseRoute] = (),
        extra_calls: Sequence[Route] = (),
    ) -> None:
        self.url = f"{'https' if tls else 'http'}://{wire.join_address(host, listening.getsockname()[1])}"
        self._pool = ThreadPoolExecutor(gate.lanes.threads, "http")
        self._gate, self._deadline = gate, math.inf
        self._writes: IdempotencyCache[Response] = IdempotencyCache(lambda response: len(response.body))
        self._disconnections = 0
        calls = [*ROUTES, *extra_calls]
        routes = [self._route(path, calls) for path in dict.fromkeys(route.path for route in calls)]
        app = Starlette(routes=[*routes, *extra], exception_handlers=dict.fromkeys((404, 405), _no_route))
        config = uvicorn.Config(
            LingeringClose(OriginGuard(app, only_loopback_names), lambda: self._deadline < math.inf),
            http=self._protocol(),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ssl_context_factory=(lambda config, default: tls) if tls else None,
            timeout_keep_alive=_IDLE_SECONDS,
            h11_max_incomplete_event_size=_HEAD_BYTES,
        )
        self._server = uvicorn.Server(config)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, args=(listening,), name="http", daemon=True)
        self._thread.start()

    def disconnect(self) -> None:
        """End every connection, and go on listening."""

        async def abort() -> None:
            self._disconnections += 1
            for connection in list(self._server.server_state.connections):
                connection.transport.abort()

        asyncio.run_coroutine_threadsafe(abort(), self._loop).result()

    def begin_stop(self, grace: float) -> None:
        """Refuse new calls, and cancel those that are still under way in `grace` seconds."""
        self._deadline = time.monotonic() + grace
        self._server.should_exit = True

    def join(self) -> None:
        while not self._gate.lanes.are_idle():
            time.sleep(_POLL_SECONDS)
        self._thread.join(_LAST_ANSWERS_SECONDS)
        self._deadline = -math.inf
        self._pool.shutdown()
        self._server.force_exit = True  # a client that neither reads nor hangs up is not waited for
        self._thread.join(_LAST_ANSWERS_SECONDS)

    def _protocol(self) -> type[H11Protocol]:
        listener = self

        class Protocol(H11Protocol):
            """uvicorn learns of a connection only after its handshake, which may straddle a `disconnect`."""

            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options)
                self._disconnections = listener._disconnections

            def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
                super().connection_made(transport)
                if self._disconnections != listener._disconnections:
                    transport.abort()

        return Protocol

    def _run(self, listening: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._server.serve([listening]))

    def _route(self, path: str, calls: Sequence[Route]) -> routing.Route:
        routes = [route for route in calls if route.path == path]
        endpoints = PathApp(
            routes, self._gate, self._writes, self._pool, lambda: time.monotonic() > self._deadline
        )
        return routing.Route(path, endpoints, methods=list(endpoints.routes))


async def _no_route(request: Request, error: Any) -> Response:
    problem = responses.Problem(
        "no_route", f"{error.detail}: /v1/openapi.json lists the routes and their methods"
    )
    response = responses.json_answer(problem, error.status_code)
    response.headers.update(error.headers or {})
    return response
