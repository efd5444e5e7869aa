"""Bounds the calls that run, and so the memory that they hold."""

import threading
from collections import deque
from collections.abc import Callable

from palettedb_core.errors import BusyError, CancelledError
from palettedb_proto.wire import OVERLOADED

_POLL_SECONDS = 0.1


class Lane:
    """Lets `slots` calls run and `queue` more wait, first come first served, and refuses the rest."""

    def __init__(self, name: str, slots: int, queue: int) -> None:
        self.name = name
        self.threads = slots + queue
        self.running = 0
        self.waiting: deque[threading.Event] = deque()
        self._slots = slots
        self._queue = queue
        self._lock = threading.Lock()

    def enter(self, is_active: Callable[[], bool]) -> None:
        """Take a slot, unless the caller gives up while waiting for it."""
        with self._lock:
            if self.running < self._slots:
                self.running += 1
                return
            if len(self.waiting) >= self._queue:
                raise BusyError(f"the server has too many {self.name} under way; try again later", OVERLOADED)
            turn = threading.Event()
            self.waiting.append(turn)
        while not turn.wait(_POLL_SECONDS):
            if not is_active():
                with self._lock:
                    if not turn.is_set():
                        self.waiting.remove(turn)
                        raise CancelledError("the caller gave up while waiting")

    def leave(self) -> None:
        with self._lock:
            if self.waiting:
                self.waiting.popleft().set()  # the slot passes on without coming free
            else:
                self.running -= 1
