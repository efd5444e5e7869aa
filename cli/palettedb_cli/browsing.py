"""palettedb ui"""

import signal
import threading
from contextlib import suppress
from typing import Annotated, Any

import typer

from palettedb_cli.arguments import Location, open_database
from palettedb_cli.output import note, say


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
            with suppress(KeyboardInterrupt):
                _on_stop_signals(signal.default_int_handler)
                say(f"Open {site.url} in a browser. Ctrl-C stops the page.")
                if isinstance(db, Database):
                    db.warm_up()
                    site.preparing = False
                threading.Event().wait()
            _on_stop_signals(signal.SIG_DFL)  # a search that is compiling cannot be cancelled
            note("Stopping. Ctrl-C again quits at once.")


def _on_stop_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
