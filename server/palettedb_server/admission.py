"""Bounds the calls that run, and the requests that are held in memory."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from palettedb_core.errors import BusyError, CancelledError
from palettedb_proto.wire import OVERLOADED

_POLL_SECONDS = 0.1
_UPLOADS = 12  # requests that may be arriving, or waiting whole, besides those at work
UPLOAD_SECONDS = 30.0  # half the SDK's timeout, so that a call behind stalled ones is still answered


class Call(Protocol):
    def is_active(self) -> bool: ...

    def cancel(self) -> object: ...


class _Turns:
    """Lets so many threads in at once, first come first served."""

    def __init__(self, places: int) -> None:
        self.taken = 0
        self._places = places
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def enter(self, call: Call, make_room: Callable[[], None] = lambda: None) -> None:
        """Take a place, unless the caller gives up while waiting for it."""
        with self._lock:
            if self.taken < self._places:
                self.taken += 1
                return
            turn = threading.Event()
            self._waiting.append(turn)
        while not turn.wait(_POLL_SECONDS):
            if not call.is_active():
                with self._lock:
                    if not turn.is_set():
                        self._waiting.remove(turn)
                        raise CancelledError("the caller gave up while waiting")
            make_room()

    def leave(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()  # the place passes on without coming free
            else:
                self.taken -= 1


class Lane:
    """Lets `slots` calls run and `queue` more wait, and refuses the rest.

    A request is received before it takes a slot, so that a slow upload does not keep a worker idle.
    One that is still arriving after UPLOAD_SECONDS is cancelled, but only if another call needs its place.
    """

    def __init__(self, name: str, slots: int, queue: int) -> None:
        self.name = name
        self.threads = slots + queue
        self.admitted = 0
        self._in_memory = _Turns(slots + _UPLOADS)
        self._at_work = _Turns(slots)
        self._arriving: dict[Call, float] = {}  # since when, the oldest first
        self._lock = threading.Lock()

    @property
    def running(self) -> int:
        return self._at_work.taken

    def run(self, receive: Callable[[], Any], work: Callable[[Any], Any], call: Call) -> Any:
        """Give `work(receive())` in its turn, or raise BusyError before anything is received."""
        with self._lock:
            if self.admitted == self.threads:
                raise BusyError(f"the server has too many {self.name} under way; try again later", OVERLOADED)
            self.admitted += 1
        try:
            self._in_memory.enter(call, self._cancel_a_stalled_upload)
            try:
                request = self._receive(receive, call)
                self._at_work.enter(call)
                try:
                    return work(request)
                finally:
                    self._at_work.leave()
            finally:
                self._in_memory.leave()
        finally:
            with self._lock:
                self.admitted -= 1

    def _receive(self, receive: Callable[[], Any], call: Call) -> Any:
        with self._lock:
            self._arriving[call] = time.monotonic()
        try:
            return receive()
        finally:
            with self._lock:
                self._arriving.pop(call, None)

    def _cancel_a_stalled_upload(self) -> None:
        with self._lock:
            oldest = next(iter(self._arriving), None)
            if oldest is None or time.monotonic() - self._arriving[oldest] < UPLOAD_SECONDS:
                return
            del self._arriving[oldest]
        oldest.cancel()
