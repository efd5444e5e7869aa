"""The Flask application, and the server that runs it on loopback."""

import logging
import os
import socket
import threading
from typing import Any, Self

from flask import Flask, Response
from waitress import wasyncore
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from palettedb_core import errors, limits
from palettedb_core.api import PaletteDB
from palettedb_server.web import guard, routes

_HOST = "127.0.0.1"
_THREADS = 8  # a browser opens six connections
_STATUS_OF_KIND = {
    errors.InvalidArgumentError: 400,
    errors.AccessError: 403,
    errors.NotFoundError: 404,
    errors.BusyError: 409,
    errors.CancelledError: 409,
    errors.UnavailableError: 502,
    errors.DeadlineError: 504,
}


class Site:
    """Serves the page from when it is made until `stop`. It does not close the database.

    `name` is what the page calls the database. While `preparing` is true, it says that kernels may compile.
    """

    def __init__(self, db: PaletteDB, name: str, port: int, preparing: bool = False) -> None:
        self.preparing = preparing
        self._stopping = threading.Event()
        try:
            listener = socket.create_server((_HOST, port))
        except OSError as error:
            raise errors.UnavailableError(
                f"cannot listen on {_HOST}:{port} ({os.strerror(error.errno or 0)}): choose another --port"
            ) from None
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}/"
        logging.getLogger("waitress").setLevel(logging.ERROR)  # it warns of every screen of thumbnails
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            self._application(db, name),
            self._channels,
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=limits.FILE_BYTES + 1,
            recv_bytes=2**18,
            channel_request_lookahead=1,  # without it, a browser that hangs up goes unnoticed
        )
        self._thread = threading.Thread(target=self._server.run, name="site", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Cancel the work under way, and close the port."""
        self._stopping.set()
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _application(self, db: PaletteDB, name: str) -> Flask:
        app = Flask(__name__)
        app.config["STOPPING"] = self._stopping
        app.before_request(guard.refuse_strangers)
        app.after_request(guard.add_headers)
        app.register_error_handler(errors.PaletteDBError, _database_error)
        app.register_error_handler(HTTPException, _http_error)
        for make in (routes.collection_routes, routes.search_routes, routes.job_routes):
            app.register_blueprint(make(db), url_prefix="/api")

        @app.get("/")
        def page() -> Response:
            return app.send_static_file("index.html")

        @app.get("/api/status")
        def status() -> routes.Json:
            bounds = {"file_bytes": limits.FILE_BYTES, "k": limits.K, "colors": limits.QUERY_COLORS}
            return {"name": name, "preparing": self.preparing, "limits": bounds}

        return app


def _database_error(error: errors.PaletteDBError) -> tuple[routes.Json, int]:
    status = next((status for kind, status in _STATUS_OF_KIND.items() if isinstance(error, kind)), 500)
    return {"reason": error.reason, "message": error.message}, status


def _http_error(error: HTTPException) -> tuple[routes.Json, int]:
    return {"reason": "http", "message": error.description}, error.code or 500
