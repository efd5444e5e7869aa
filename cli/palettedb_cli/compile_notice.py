"""Says why a first run is slow, and passes on the kernel cache's warnings."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from palettedb_cli.output import counted, note

NOTICE = "Compiling the search kernels for this machine. This can take a minute; later runs reuse them."
_SECONDS_APART = 3


class _CompileNotice(logging.Handler):
    """Prints NOTICE at the first kernel, and on a terminal a count every few seconds."""

    _begun, _last_said = 0, 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            return note(f"palettedb: {record.getMessage()}")
        if not self._begun or (sys.stderr.isatty() and time.monotonic() > self._last_said + _SECONDS_APART):
            note(f"Compiled {counted(self._begun, 'kernel')} so far." if self._begun else NOTICE)
            self._last_said = time.monotonic()
        self._begun += 1


@contextmanager
def compile_notice() -> Iterator[None]:
    """A scope in which compiling is announced. A kernel that is found on disk is not."""
    log, announcer = logging.getLogger("palettedb.kernels"), _CompileNotice()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(announcer)
    try:
        yield
    finally:
        log.removeHandler(announcer)
        log.setLevel(level)
