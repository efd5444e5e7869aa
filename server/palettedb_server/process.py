"""The life of a server process: listen, warm up, serve, and drain on a signal."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from prometheus_client import start_http_server

import palettedb
from palettedb_core.cancellation import cancellable
from palettedb_core.errors import CancelledError, UnavailableError
from palettedb_proto import wire
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.telemetry import log

_POLL_SECONDS = 0.1


def run(folder: Path, settings: Settings, announce: Callable[[str], None]) -> None:
    """Serve until SIGTERM or SIGINT; a second one ends the process at once. Call it on the main thread."""
    signals: list[int] = []

    def on_signal(number: int, frame: object) -> None:
        if signals:
            os._exit(128 + number)
        signals.append(number)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    with palettedb.open(folder) as db, Server(db, settings, scratch=folder) as server:
        metrics_url = _serve_metrics(server, settings)
        log.info("warming up", extra={"fields": {"note": "the first start on a machine compiles kernels"}})
        with suppress(CancelledError), cancellable(lambda: bool(signals)):
            db.warm_up()
            server.set_healthy()
            log.info("serving", extra={"fields": {"address": server.address, "pictures": db.count()}})
            if metrics_url:
                announce(f"Metrics at {metrics_url}")
            announce(f"Listening on {'grpcs' if settings.tls_cert else 'grpc'}://{server.address}")
        while not signals:  # polled, since a handler that took a lock could deadlock this thread
            time.sleep(_POLL_SECONDS)
        log.info("draining")
    log.info("stopped")


def _serve_metrics(server: Server, settings: Settings) -> str | None:
    host, port = settings.metrics_host, settings.metrics_port
    if port is None:
        return None
    try:
        http, _ = start_http_server(port, host, server.metrics.registry)
    except OSError as error:
        raise UnavailableError(f"cannot serve metrics on {wire.join_address(host, port)}: {error}") from None
    return f"http://{wire.join_address(host, http.server_port)}/metrics"
