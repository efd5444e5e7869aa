"""palettedb ui"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, NamedTuple, cast

import typer

from palettedb_cli.arguments import Location, local_folder, open_database
from palettedb_cli.connections import connect_to
from palettedb_cli.output import note, say
from palettedb_core.api import PaletteDB
from palettedb_core.cancellation import cancellable
from palettedb_core.errors import CancelledError, NotFoundError

if TYPE_CHECKING:
    from palettedb import Database
    from palettedb_server.collections import Collections

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_POLL_SECONDS = 0.1
_MOST_OPEN, _IDLE_SECONDS = 8, 300.0


class _PageSource(NamedTuple):
    """What the page shows. `warm_up` is set where the kernels run in this process."""

    source: "PaletteDB | Collections"
    location: str
    collection: str = ""
    warm_up: Callable[[], object] | None = None


def ui(
    location: Location,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 picks a free one.")] = 8765,
    collections: Annotated[
        bool, typer.Option("--collections", help="DB is a folder of databases, to pick among.")
    ] = False,
) -> None:
    """Serve a page for your own browser: browse, search, review duplicates and tune."""
    opening = _server if "://" in location else _sub_folders if collections else _folder
    with opening(location) as shown:
        from palettedb_server.web.site import Site

        with Site(shown.source, shown.location, port, bool(shown.warm_up), shown.collection) as site:
            is_stopped = _watch_for_stop()
            say(f"Open {site.url} in a browser. Keep that address to yourself. Ctrl-C stops the page.")
            if shown.warm_up:
                with suppress(CancelledError), cancellable(is_stopped):
                    shown.warm_up()
                site.preparing = False
            while not is_stopped():
                time.sleep(_POLL_SECONDS)


@contextmanager
def _folder(location: str) -> Iterator[_PageSource]:
    with open_database(location) as db:
        yield _PageSource(db, os.path.abspath(location), warm_up=cast("Database", db).warm_up)


@contextmanager
def _sub_folders(location: str) -> Iterator[_PageSource]:
    from palettedb_server.process import sub_folders

    root = local_folder(location, "--collections takes a folder that holds databases")
    if not root.is_dir():
        raise NotFoundError(f"no such folder: {location}")
    with sub_folders(root, _MOST_OPEN, _IDLE_SECONDS) as served:
        if not (names := served.collections.names()):
            raise NotFoundError(f"no sub-folder of {location} is a database")
        yield _PageSource(served.collections, os.path.abspath(location), names[0], served.warm_up)


@contextmanager
def _server(location: str) -> Iterator[_PageSource]:
    from palettedb_server.web.remote import RemoteCollections

    scheme, _, rest = location.partition("://")
    host, _, named = rest.partition("/")
    address = f"{scheme}://{host}"
    with RemoteCollections(lambda name: connect_to(f"{address}/{name}")) as remote:
        first = named.removesuffix("/") or next(iter(remote.names()), "")
        with remote.use(first) as db:
            db.count()  # a wrong address, name or token is an error here rather than on the page
        yield _PageSource(remote, address, first)


def _watch_for_stop() -> Callable[[], bool]:
    """A test for a stop signal. KeyboardInterrupt could land anywhere inside the kernel compiler."""
    received: list[int] = []

    def on_signal(number: int, frame: object) -> None:
        received.append(number)
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        note("Stopping. Ctrl-C again quits at once.")

    for number in _STOP_SIGNALS:
        signal.signal(number, on_signal)
    return lambda: bool(received)
