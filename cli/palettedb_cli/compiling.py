"""Says why a first run is slow. Importing this loads numba."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from palettedb_cli.output import note

NOTICE = "Compiling the search kernels for this machine. This can take a minute; later runs reuse them."


class _Announcer(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            self.said = True
            note(NOTICE)

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def announcing_compiles() -> Iterator[None]:
    """A kernel that is found on disk raises no such event, so later runs are silent."""
    with event.install_listener("numba:compile", _Announcer()):
        yield
