"""palettedb compile. Other commands say why a first run is slow, and pass on the engine's warnings."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from palettedb_cli.output import counted, note, progress_bar, say

NOTICE = "Compiling the search kernels for this machine. This can take a minute; later runs reuse them."
_SECONDS_APART = 3


def compile(
    native: Annotated[
        bool, typer.Option("--native", help="For this very processor, not its family.")
    ] = False,
) -> None:
    """Compile every kernel now, as for a container image, so that no later run waits."""
    from palettedb.compiling_ahead import compile_for
    from palettedb.kernels import targets

    chosen = ([] if native else targets.families(targets.own())) or [targets.own()]
    with progress_bar() as show:
        compile_for([each.variables() for each in chosen], show)
    say(f"Compiled the kernels for {' and '.join(each.processor for each in chosen)}.")


class _Announcer(logging.Handler):
    """A terminal also gets a count, now and then."""

    _begun, _last_said = 0, 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            return note(f"palettedb: {record.getMessage()}")
        if not self._begun or (sys.stderr.isatty() and time.monotonic() > self._last_said + _SECONDS_APART):
            note(f"Compiled {counted(self._begun, 'kernel')} so far." if self._begun else NOTICE)
            self._last_said = time.monotonic()
        self._begun += 1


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
