"""Prometheus metrics, and logs as one JSON object a line."""

import json
import logging
import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from palettedb_core.errors import PaletteDBError
from palettedb_server.admission import Lane
from palettedb_server.collections import Collections
from palettedb_server.spool import Spool

log = logging.getLogger("palettedb.server")

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class JsonFormatter(logging.Formatter):
    """The output is printable ASCII, so no user's text can forge a line or reach a terminal as a code."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def log_as_json(level: str) -> None:
    """Send this process's logs and warnings to standard error. `level` applies to the server's own."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the call's own entry has the cause
    log.setLevel(level.upper())


def _reading(read: Callable[[], float]) -> float:
    """A database in trouble must not take the other metrics with it."""
    try:
        return read()
    except (PaletteDBError, OSError):
        return math.nan


class ServerMetrics:
    """One server's Prometheus registry, with the figures of its calls, lanes and collections."""

    def __init__(self, collections: Collections, lanes: Iterable[Lane], spool: Spool) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.calls = Counter(
            "palettedb_calls", "Finished calls, by their gRPC status", ["method", "code"], registry=registry
        )
        self.seconds = Histogram(
            "palettedb_call_seconds", "Time in the server", ["method"], buckets=_SECONDS, registry=registry
        )
        for name, meaning, read in collections.gauges():
            Gauge(f"palettedb_{name}", meaning, registry=registry).set_function(partial(_reading, read))
        spooled = Gauge("palettedb_spool_bytes", "Disk that uploads hold or have claimed", registry=registry)
        spooled.set_function(lambda: spool.claimed)
        self._running = Gauge("palettedb_calls_running", "Calls at work", ["lane"], registry=registry)
        self._waiting = Gauge(
            "palettedb_calls_waiting", "Calls queued or arriving", ["lane"], registry=registry
        )
        for lane in lanes:
            self._watch(lane)

    def _watch(self, lane: Lane) -> None:
        self._running.labels(lane.name).set_function(lambda: lane.running)
        self._waiting.labels(lane.name).set_function(lambda: lane.admitted - lane.running)
