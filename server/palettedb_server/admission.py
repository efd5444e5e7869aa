"""Bounds the calls that run, and the requests that are held in memory."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from palettedb_core.errors import BusyError, CancelledError
from palettedb_proto.wire import OVERLOADED

_POLL_SECONDS = 0.1
_UPLOADS = 12  # requests that may be arriving, or waiting whole, besides those at work


class _Turns:
    """Lets so many threads in at once, first come first served."""

    def __init__(self, places: int) -> None:
        self.taken = 0
        self._places = places
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def enter(self, is_active: Callable[[], bool]) -> None:
        """Take a place, unless the caller gives up while waiting for it."""
        with self._lock:
            if self.taken < self._places:
                self.taken += 1
                return
            turn = threading.Event()
            self._waiting.append(turn)
        while not turn.wait(_POLL_SECONDS):
            if not is_active():
                with self._lock:
                    if not turn.is_set():
                        self._waiting.remove(turn)
                        raise CancelledError("the caller gave up while waiting")

    def leave(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()  # the place passes on without coming free
            else:
                self.taken -= 1


class Lane:
    """Lets `slots` calls run and `queue` more wait, and refuses the rest.

    A request is received before it takes a slot, so that a slow upload does not keep a worker idle.
    """

    def __init__(self, name: str, slots: int, queue: int) -> None:
        self.name = name
        self.threads = slots + queue
        self.admitted = 0
        self._in_memory = _Turns(slots + _UPLOADS)
        self._at_work = _Turns(slots)
        self._lock = threading.Lock()

    @property
    def running(self) -> int:
        return self._at_work.taken

    def run(
        self, receive: Callable[[], Any], work: Callable[[Any], Any], is_active: Callable[[], bool]
    ) -> Any:
        """Give `work(receive())` in its turn, or raise BusyError before anything is received."""
        with self._lock:
            if self.admitted == self.threads:
                raise BusyError(f"the server has too many {self.name} under way; try again later", OVERLOADED)
            self.admitted += 1
        try:
            self._in_memory.enter(is_active)
            try:
                request = receive()
                self._at_work.enter(is_active)
                try:
                    return work(request)
                finally:
                    self._at_work.leave()
            finally:
                self._in_memory.leave()
        finally:
            with self._lock:
                self.admitted -= 1
