"""Bounds the calls that run, and the requests that are held in memory."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from palettedb_core.effort import large_work_in
from palettedb_core.errors import BusyError, CancelledError
from palettedb_proto.wire import OVERLOADED

_POLL_SECONDS = 0.1
_SPARE_THREADS = 8  # no lane can hold these, so a refusal always finds one
_UPLOADS = 12  # requests that may be arriving, or waiting whole, besides those at work
_LARGE_READS = 8  # fewer than that, so that they leave room for small ones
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

    A call whose work turns out large gives up its slot, and waits for one of the turns `large`. Past
    `most_large` such calls, one more is refused.
    """

    def __init__(
        self, name: str, slots: int, queue: int, large: _Turns | None = None, most_large: int | None = None
    ) -> None:
        self.name = name
        self.threads = slots + queue
        self.admitted = 0
        self._in_memory = _Turns(slots + _UPLOADS)
        self._at_work = _Turns(slots)
        self._large, self._most_large = large or _Turns(1), most_large
        self._gone_large: set[Call] = set()
        self._arriving: dict[Call, float] = {}  # since when, the oldest first
        self._lock = threading.Lock()

    @property
    def running(self) -> int:
        return self._at_work.taken + len(self._gone_large)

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
                return self._work(work, request, call)
            finally:
                self._in_memory.leave()
        finally:
            with self._lock:
                self.admitted -= 1

    def _work(self, work: Callable[[Any], Any], request: Any, call: Call) -> Any:
        self._at_work.enter(call)
        try:
            with large_work_in(lambda: self._large_turn(call)):
                return work(request)
        finally:
            with self._lock:
                if call in self._gone_large:
                    self._gone_large.remove(call)
                else:
                    self._at_work.leave()

    @contextmanager
    def _large_turn(self, call: Call) -> Iterator[None]:
        with self._lock:
            if call not in self._gone_large:
                if len(self._gone_large) == self._most_large:
                    raise BusyError("the server has too many large pictures; try again later", OVERLOADED)
                self._gone_large.add(call)
                self._at_work.leave()
        self._large.enter(call)
        try:
            yield
        finally:
            self._large.leave()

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


class Lanes:
    """Separate lanes, so that neither a bulk import nor a few long jobs can hold up searches."""

    def __init__(self, workers: int, queue: int, cores: int) -> None:
        large = _Turns(max(1, 3 * cores // 4))  # the other cores stay free for small calls
        self.reads = Lane("reads", workers, queue, large, _LARGE_READS)
        # A read waits for its peers in its slot, so servers that shared one lane could wait for each other.
        self.peers = Lane("calls of peers", workers, queue)
        self.writes = Lane("writes", max(1, workers // 2), queue, large)
        self.jobs = Lane("jobs", 4, 0, large)
        self.reflections = Lane("reflections", 8, 0)
        self.health_checks = Lane("health checks", 2, 128)
        self.all = (self.reads, self.peers, self.writes, self.jobs, self.reflections, self.health_checks)
        self.threads = sum(lane.threads for lane in self.all) + _SPARE_THREADS

    def choose(self, *, reads: bool, streams: bool) -> Lane:
        return self.jobs if streams else self.reads if reads else self.writes

    def are_idle(self) -> bool:
        """Health watches and reflection streams never end of themselves, and do not count."""
        return not any(lane.admitted for lane in (self.reads, self.peers, self.writes, self.jobs))
