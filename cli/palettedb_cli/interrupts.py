"""Ctrl-C during long work."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from palettedb_core.cancellation import cancellable


@contextmanager
def cancelled_by_ctrl_c() -> Iterator[None]:
    """A scope that Ctrl-C cancels between files, for an exact summary. A second press does not wait."""
    pressed = False

    def on_press(number: int, frame: object) -> None:
        nonlocal pressed
        if pressed:
            raise KeyboardInterrupt
        pressed = True

    before = signal.signal(signal.SIGINT, on_press)
    try:
        with cancellable(lambda: pressed):
            yield
    finally:
        signal.signal(signal.SIGINT, before)
