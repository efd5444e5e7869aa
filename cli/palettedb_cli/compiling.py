"""Says why a first run is slow, and passes on the engine's warnings."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from palettedb_cli.output import note

NOTICE = "Compiling the search kernels for this machine. This can take a minute; later runs reuse them."


class _Announcer(logging.Handler):
    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            note(f"palettedb: {record.getMessage()}")
        elif not self.said:
            self.said = True
            note(NOTICE)


@contextmanager
def announcing_compiles() -> Iterator[None]:
    """A kernel that is found on disk is not logged, so later runs are silent."""
    log, announcer = logging.getLogger("palettedb.kernels"), _Announcer()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(announcer)
    try:
        yield
    finally:
        log.removeHandler(announcer)
        log.setLevel(level)
