"""Thins out a long call's progress for a caller at the end of a connection."""

import threading
import time

from palettedb_core.api import OnProgress
from palettedb_core.cancellation import checkpoint
from palettedb_core.records import Progress

_SECONDS = 0.05


def throttled(send: OnProgress) -> OnProgress:
    """Passes on the ends of each stage and every point of the fitness curve, and some of the rest."""
    lock = threading.Lock()
    stage, due = "", 0.0

    def report(progress: Progress) -> None:
        nonlocal stage, due
        checkpoint()  # a client of a remote database has no other
        with lock:
            notable = (
                progress.stage != stage or progress.done == progress.total or progress.fitness is not None
            )
            if notable or time.monotonic() >= due:
                stage, due = progress.stage, time.monotonic() + _SECONDS
                send(progress)

    return report
