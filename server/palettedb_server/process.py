"""The life of a server process: listen, warm up, serve, reload on SIGHUP, and drain on a signal."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from prometheus_client import start_http_server

import palettedb
from palettedb.models.loading import model_named
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import CancelledError, UnavailableError
from palettedb_proto import wire
from palettedb_server import ports
from palettedb_server.access import TokenSource
from palettedb_server.collections import Collections, SingleDatabase
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.telemetry import log

_POLL_SECONDS = 0.1


class Backend(NamedTuple):
    """What a server process serves, with its hooks. `warm_up` makes it ready, and gives what to log."""

    collections: Collections
    warm_up: Callable[[], dict[str, int]]
    attach: Callable[[Server], None] | None = None
    is_healthy: Callable[[], bool] = lambda: True
    reload: Callable[[], None] = lambda: None


@contextmanager
def one_database(
    folder: Path, features: list[str] | None = None, thumbnails: bool | None = None
) -> Iterator[Backend]:
    def warm_up() -> dict[str, int]:
        db.warm_up()
        return {"pictures": db.count()}

    with palettedb.open(folder, features=features, thumbnails=thumbnails) as db:
        yield Backend(SingleDatabase(db, scratch=folder), warm_up)
        db.close(wait=False)  # the next start builds the index, where a stop must be quick


@contextmanager
def sub_folders(root: Path, most_open: int, idle_seconds: float) -> Iterator[Backend]:
    def warm_up() -> dict[str, int]:
        with tempfile.TemporaryDirectory() as scratch, palettedb.open(scratch) as db:
            db.warm_up()
        return {"collections": len(folders.names())}

    with FolderCollections(root, most_open, idle_seconds) as folders:
        yield Backend(folders, warm_up)


def run(
    opening: AbstractContextManager[Backend],
    settings: Settings,
    read_tokens: Callable[[], list[TokenSource]],
    announce: Callable[[str], None],
) -> None:
    """Serve until SIGTERM or SIGINT; a second one ends the process at once. Call it on the main thread."""
    stops: list[int] = []  # both are polled, since a handler that took a lock could deadlock this thread
    hangups: list[int] = []

    def on_stop(number: int, frame: object) -> None:
        if stops:
            os._exit(128 + number)
        stops.append(number)

    def reload() -> None:
        _log_reload("tokens", server.gate.reload_tokens(read_tokens()))
        if settings.tls_cert:
            _log_reload("certificate", server.reload_certificate())
        backend.reload()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_stop)
    signal.signal(signal.SIGHUP, lambda number, frame: hangups.append(number))
    with ExitStack() as stack:
        with suppress(CancelledError), cancellable(lambda: bool(stops)):
            backend = stack.enter_context(opening)
            checkpoint()
            server = stack.enter_context(Server(backend.collections, settings, backend.attach))
            reloading = stack.enter_context(_on_hangups(hangups, reload))
            _warm_up(backend, server, settings, announce)
            was_healthy = True
            while not (stops or reloading.done()):
                if (is_healthy := backend.is_healthy()) != was_healthy:
                    server.set_healthy(was_healthy := is_healthy)
                    log.warning("healthy" if is_healthy else "unhealthy")
                time.sleep(_POLL_SECONDS)
        log.info("draining")
    log.info("stopped")


def _warm_up(backend: Backend, server: Server, settings: Settings, announce: Callable[[str], None]) -> None:
    metrics_url = _serve_metrics(server, settings)
    log.info("warming up", extra={"fields": {"note": "the first start on a machine compiles kernels"}})
    for name in settings.models:
        model_named(name)
    facts = backend.warm_up()
    server.set_healthy()
    log.info("serving", extra={"fields": {"address": server.address, **facts}})
    if metrics_url:
        announce(f"Metrics at {metrics_url}")
    if server.http_url:
        announce(f"HTTP at {server.http_url}")
    announce(f"Listening on {'grpcs' if settings.tls_cert else 'grpc'}://{server.address}")


@contextmanager
def _on_hangups(hangups: list[int], reload: Callable[[], None]) -> Iterator[Future[None]]:
    """On a thread of its own, since a server takes calls while it warms up. Only an error ends it early."""
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(_POLL_SECONDS):
            if hangups:
                hangups.clear()
                reload()

    with ThreadPoolExecutor(1, "reload") as pool:
        watching = pool.submit(watch)
        try:
            yield watching
        finally:
            is_over.set()
    watching.result()


def _log_reload(what: str, problems: list[str]) -> None:
    if problems:
        log.error("reloaded in part", extra={"fields": {"what": what, "message": "; ".join(problems[:10])}})
    else:
        log.info("reloaded", extra={"fields": {"what": what}})


def _serve_metrics(server: Server, settings: Settings) -> str | None:
    host, port = settings.metrics_host, settings.metrics_port
    if port is None:
        return None
    ports.check_free(host, port)
    try:
        http, _ = start_http_server(port, host, server.metrics.registry)
    except OSError as error:
        raise UnavailableError(f"cannot serve metrics on {wire.join_address(host, port)}: {error}") from None
    return f"http://{wire.join_address(host, http.server_port)}/metrics"
