"""Serves the page and the HTTP API on loopback."""

from pathlib import Path
from typing import Self

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from palettedb_core import limits
from palettedb_core.api import PaletteDB
from palettedb_core.errors import UnavailableError
from palettedb_core.methods import ABOUT
from palettedb_server.collections import Collections, served
from palettedb_server.gate import Gate
from palettedb_server.http import answers
from palettedb_server.http.listener import Listener
from palettedb_server.settings import Settings

_STATIC = Path(__file__).with_name("static")
_WORKERS = 8  # a browser opens six connections


class Site:
    """Serves the page from when it is made until `stop`. It does not close the database.

    `name` is what the page calls the database. While `preparing` is true, it says that kernels may compile.
    """

    def __init__(
        self, source: PaletteDB | Collections, name: str, port: int, preparing: bool = False
    ) -> None:
        self._name, self.preparing = name, preparing
        settings = Settings(workers=_WORKERS)
        extra = [
            Route("/", _page),
            Route("/status", self._status),
            Mount("/static", StaticFiles(directory=_STATIC)),
        ]
        try:
            self._listener = Listener(
                Gate(served(source), settings), settings.host, port, only_loopback_names=True, extra=extra
            )
        except UnavailableError as error:
            raise UnavailableError(f"{error}; choose another --port") from None
        self.url = f"{self._listener.url}/"

    def stop(self) -> None:
        """Cancel the work under way, and close the port."""
        self._listener.begin_stop(0)
        self._listener.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    async def _status(self, request: Request) -> Response:
        return answers.json_answer(
            {
                "name": self._name,
                "preparing": self.preparing,
                "limits": {"file_bytes": limits.FILE_BYTES, "k": limits.K, "colors": limits.QUERY_COLORS},
                "methods": {method: about._asdict() for method, about in ABOUT.items()},
            }
        )


async def _page(request: Request) -> Response:
    return FileResponse(_STATIC / "index.html")
