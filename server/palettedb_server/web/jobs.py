"""Long work as lines of JSON: its progress, then a result or an error. Hanging up stops it."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from queue import SimpleQueue

from flask import Response

from palettedb_core.api import OnProgress
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import PaletteDBError
from palettedb_core.records import Progress
from palettedb_server.web.arguments import abandoned

_REPORT_SECONDS = 0.1


def streamed(work: Callable[[OnProgress], object]) -> Response:
    is_abandoned = abandoned()
    reports: SimpleQueue[Progress | None] = SimpleQueue()
    reported = -math.inf

    def report(progress: Progress) -> None:
        nonlocal reported
        checkpoint()  # a client of a remote database has no other
        if progress.fitness is not None or time.monotonic() - reported > _REPORT_SECONDS:
            reported = time.monotonic()
            reports.put(progress)

    def run() -> object:
        try:
            with cancellable(is_abandoned):
                return work(report)
        finally:
            reports.put(None)

    def events() -> Iterator[object]:
        with ThreadPoolExecutor(1, "job") as thread:
            outcome = thread.submit(run)
            for progress in iter(reports.get, None):
                yield {"progress": asdict(progress)}
        try:
            yield {"result": outcome.result()}
        except PaletteDBError as error:
            yield {"error": {"reason": error.reason, "message": error.message}}
        except Exception:  # the status is already sent, and a cut answer would read as a stopped server
            logging.getLogger(__name__).exception("a job failed")
            yield {"error": {"reason": "internal", "message": "an unexpected error stopped the work"}}

    return Response((json.dumps(event) + "\n" for event in events()), mimetype="application/x-ndjson")
