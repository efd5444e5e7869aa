"""palettedb ui"""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from palettedb_cli.arguments import Location, open_database
from palettedb_cli.output import note, say
from palettedb_core.cancellation import cancellable
from palettedb_core.errors import CancelledError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_POLL_SECONDS = 0.1


def ui(
    location: Location,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 picks a free one.")] = 8765,
) -> None:
    """Serve a page for this machine's browser: browse, search, review duplicates and tune."""
    with open_database(location) as db:
        from palettedb.database import Database
        from palettedb_server.web.site import Site

        db.count()  # a wrong address or token is an error here rather than on the page
        with Site(db, location, port, isinstance(db, Database)) as site:
            is_stopped = _watch_for_stop()
            say(f"Open {site.url} in a browser. Ctrl-C stops the page.")
            if isinstance(db, Database):
                with suppress(CancelledError), cancellable(is_stopped):
                    db.warm_up()
                site.preparing = False
            while not is_stopped():
                time.sleep(_POLL_SECONDS)


def _watch_for_stop() -> Callable[[], bool]:
    """A flag rather than KeyboardInterrupt, which could land anywhere inside the kernel compiler."""
    received: list[int] = []

    def on_signal(number: int, frame: object) -> None:
        received.append(number)
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        note("Stopping. Ctrl-C again quits at once.")

    for number in _STOP_SIGNALS:
        signal.signal(number, on_signal)
    return lambda: bool(received)
