"""Serves the page and the HTTP API on loopback, to whoever has the secret in its address.

The page sends the secret in a header. A cookie would also go to every other port of this machine.
"""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Self, TypeAlias

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from palettedb_core import limits
from palettedb_core.api import PaletteDB
from palettedb_core.errors import AccessError, CancelledError, PaletteDBError, UnavailableError
from palettedb_core.methods import ABOUT
from palettedb_core.reasons import REASONS
from palettedb_core.signatures import HEAD_BYTES
from palettedb_server import ports
from palettedb_server.access import Tokens
from palettedb_server.collections import Collections, served
from palettedb_server.gate import Gate
from palettedb_server.http import responses, route
from palettedb_server.http.server import HttpServer
from palettedb_server.settings import Settings
from palettedb_server.web import query_files
from palettedb_server.web.blob_cache import BlobCache
from palettedb_server.web.reviews import Reviews

Handler: TypeAlias = Callable[[Request], Awaitable[Response]]

REGROUPED = 5000  # up to this many pictures, a list of duplicates that goes stale is made again unasked
_STATIC = Path(__file__).with_name("static")
_WORKERS = 8  # a browser opens six connections
_REFUSAL = "This page is for whoever started it. Open the whole address that “palettedb ui” printed.\n"


class Site:
    """Serves the page at `url` from when it is made until `stop`. It does not close the database.

    `location` is the folder or the server as a command would name it, and `collection` the one to start with.
    While `preparing` is true, the page says that kernels may compile.
    """

    def __init__(
        self,
        source: PaletteDB | Collections,
        location: str,
        port: int,
        preparing: bool = False,
        collection: str = "",
    ) -> None:
        self._location, self._collection, self.preparing = location, collection, preparing
        secret, blobs = secrets.token_hex(16), BlobCache()
        self._tokens, self._reviews = Tokens([secret]), Reviews("://" in location)
        settings = Settings(workers=_WORKERS, tokens=self._tokens)
        extra = [
            Route("/", self._page),
            Route("/status", self._private(self._status)),
            Route("/reviewed", self._private(self._reviewed)),
            Route("/kind", self._private(query_files.kind_of), methods=["POST"]),
            Route("/shelf", self._private(blobs.get)),
            Route("/shelf", self._private(blobs.put), methods=["PUT"]),
            Mount("/static", StaticFiles(directory=_STATIC)),
        ]
        try:
            listening = ports.listen(settings.host, port)
        except UnavailableError as error:
            raise UnavailableError(f"{error}; choose another --port") from None
        gate = Gate(served(source), settings)
        gate.models = None  # its one user has started it, and so chooses the models
        # Unlike a server's calls a review opens files, with the rights of whoever started the page.
        calls = [
            route.Route(self._reviews.make, "POST /v1/review", "Review", reads=True, streams=True),
            route.Route(query_files.query_frames, "POST /v1/query-frames", "QueryFrames", reads=True),
        ]
        self._server = HttpServer(
            gate, settings.host, listening, only_loopback_names=True, extra=extra, extra_calls=calls
        )
        self.url = f"{self._server.url}/?token={secret}"

    def stop(self) -> None:
        """Cancel the work under way, and close the port."""
        self._server.begin_stop(0)
        self._server.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _private(self, handler: Handler) -> Handler:
        async def checked(request: Request) -> Response:
            try:
                self._tokens.check(request.headers.get("Authorization", ""), writes=True)
                return await handler(request)
            except PaletteDBError as error:
                return responses.failure(error)
            except ClientDisconnect:
                return responses.failure(CancelledError("the request did not arrive"))

        return checked

    async def _page(self, request: Request) -> Response:
        try:
            self._tokens.check(f"Bearer {request.query_params.get('token', '')}", writes=True)
        except AccessError:
            return PlainTextResponse(_REFUSAL, 403)
        return FileResponse(_STATIC / "index.html")

    async def _reviewed(self, request: Request) -> Response:
        is_current = await run_in_threadpool(self._reviews.is_current, request.query_params.get("name", ""))
        return responses.json_answer({"is_current": is_current})

    async def _status(self, request: Request) -> Response:
        return responses.json_answer(
            {
                "location": self._location,
                "collection": self._collection,
                "preparing": self.preparing,
                "limits": {
                    "file_bytes": limits.FILE_BYTES,
                    "head_bytes": HEAD_BYTES,
                    "k": limits.K,
                    "colors": limits.QUERY_COLORS,
                    "frames": query_files.FRAMES_AT_ONCE,
                    "regrouped": REGROUPED,
                },
                "methods": {method: about._asdict() for method, about in ABOUT.items()},
                "reasons": REASONS,
            }
        )
