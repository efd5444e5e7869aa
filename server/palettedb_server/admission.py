"""Bounds the calls that run, and the requests that are held in memory."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from palettedb_core.effort import large_work_in
from palettedb_core.errors import BusyError, CancelledError
from palettedb_proto.wire import OVERLOADED
from palettedb_server.fair_semaphore import FairSemaphore, Permit, Tenant

_SPARE_THREADS = 8  # no lane can hold these, so a refusal always finds one
_UPLOADS = 12  # requests that may be arriving, or waiting whole, besides those at work
_FIRSTS = 32  # tenants with nothing under way that start at once in a full lane; half for any one token
_FIRST_JOBS = 8
_FIRST_LONG_FILES = 4
_LARGE_READS = 8  # for each tenant: fewer than _UPLOADS, so that they leave room for its small ones
UPLOAD_SECONDS = 30.0  # half the SDK's timeout, so that a call behind stalled ones is still answered
STALL_SECONDS, STALL_BYTES = 60.0, 64 * 2**10  # a long file that arrives more slowly is cancelled


class Call(Protocol):
    """A call as a lane sees it: it may be cancelled, and its caller may have left."""

    def is_active(self) -> bool: ...

    def cancel(self) -> object: ...


class Lane:
    """Lets `slots` calls run and `queue` more wait. Past that, a tenant gets its share and no more.

    A request is received before it takes a slot, so that a slow upload does not keep a worker idle.
    One that is still arriving after UPLOAD_SECONDS is cancelled, but only if another call needs its place.

    A call whose work turns out large gives up its slot, and waits for one of the turns `large`. Past
    `most_large` such calls of a tenant, one more is refused.
    """

    def __init__(
        self,
        name: str,
        slots: int,
        queue: int,
        large: FairSemaphore | None = None,
        most_large: int | None = None,
        firsts: int = _FIRSTS,
    ) -> None:
        self.name, self._slots = name, slots
        self._admitted = FairSemaphore(slots + queue, firsts)
        self._in_memory = FairSemaphore(slots + _UPLOADS, firsts)
        self._at_work = FairSemaphore(slots, firsts)
        self.threads = self._admitted.most
        self._large, self._most_large = large or FairSemaphore(1), most_large
        self._gone_large: set[Permit] = set()
        self._arriving: dict[Call, tuple[float, Tenant]] = {}  # since when, the oldest first
        self._lock = threading.Lock()

    @property
    def admitted(self) -> int:
        return self._admitted.taken

    @property
    def running(self) -> int:
        return self._at_work.taken + len(self._gone_large)

    @property
    def is_crowded(self) -> bool:
        """Whether it matters whose the next call is."""
        return self.admitted >= self._slots

    def run(self, receive: Callable[[], Any], work: Callable[[Any], Any], call: Call, tenant: Tenant) -> Any:
        """Give `work(receive())` in its turn, or raise BusyError before anything is received."""

        def make_room() -> None:
            _check_waiting(call)
            self._cancel_a_stalled_upload(tenant)

        if not (admitted := self._admitted.take(tenant)):
            raise BusyError(f"the server has too many {self.name} under way; try again later", OVERLOADED)
        with ExitStack() as held:
            held.callback(self._admitted.leave, admitted)
            held.callback(self._in_memory.leave, self._in_memory.wait_for(tenant, make_room))
            request = self._receive(receive, call, tenant)
            slot = self._at_work.wait_for(tenant, lambda: _check_waiting(call))
            held.callback(self._end_work, slot)
            with large_work_in(lambda: self._large_turn(call, slot)):
                return work(request)

    def _end_work(self, slot: Permit) -> None:
        with self._lock:
            self._gone_large.discard(slot)
        self._at_work.leave(slot)

    def _go_large(self, slot: Permit) -> None:
        with self._lock:
            if slot not in self._gone_large:
                if sum(each.tenant == slot.tenant for each in self._gone_large) == self._most_large:
                    raise BusyError("the server has too many large pictures; try again later", OVERLOADED)
                self._gone_large.add(slot)
                self._at_work.leave(slot)

    @contextmanager
    def _large_turn(self, call: Call, slot: Permit) -> Iterator[None]:
        self._go_large(slot)
        turn = self._large.wait_for(slot.tenant, lambda: _check_waiting(call))
        try:
            yield
        finally:
            self._large.leave(turn)

    def _receive(self, receive: Callable[[], Any], call: Call, tenant: Tenant) -> Any:
        with self._lock:
            self._arriving[call] = time.monotonic(), tenant
        try:
            return receive()
        finally:
            with self._lock:
                self._arriving.pop(call, None)

    def _cancel_a_stalled_upload(self, waiting: Tenant) -> None:
        """Never that of a tenant who holds less than the one that waits."""
        long_ago, weight = time.monotonic() - UPLOAD_SECONDS, self._in_memory.weight
        with self._lock:
            for call, (since, tenant) in self._arriving.items():
                if since > long_ago:
                    return
                if weight(tenant) >= weight(waiting):
                    del self._arriving[call]
                    break
            else:
                return
        call.cancel()


def _check_waiting(call: Call) -> None:
    if not call.is_active():
        raise CancelledError("the caller gave up while waiting")


class _LongLane(Lane):
    """For videos and PDFs, whose upload and work may each take an hour.

    Its turns for large work are its own, so that a huge picture never waits for a video.
    """

    def __init__(self, name: str, slots: int, queue: int, large: FairSemaphore | None = None) -> None:
        super().__init__(name, slots, queue, large, firsts=_FIRST_LONG_FILES)

    def _go_large(self, slot: Permit) -> None:
        """It keeps its slot, which bounds the decoded videos in memory."""

    def _receive(self, receive: Callable[[], Any], call: Call, tenant: Tenant) -> Any:
        """An upload is cancelled only if it stalls, however long it takes."""
        return receive()


@contextmanager
def cancelled_if_stalled(call: Call, received: Callable[[], int]) -> Iterator[None]:
    """On a thread, since gRPC's wait for a message ends only with its call."""
    ended = threading.Event()

    def watch() -> None:
        before = 0
        while not ended.wait(STALL_SECONDS):
            if received() < before + STALL_BYTES:
                call.cancel()
            before = received()

    threading.Thread(target=watch, name="watching an upload", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class _HealthLane(Lane):
    """Anyone may check health, so no check waits behind requests that do not arrive.

    While too many are arriving, a check is answered unread, as one about the whole server.
    """

    def __init__(self) -> None:
        super().__init__("health checks", 128, 0, firsts=0)
        self._readers = threading.Semaphore(_UPLOADS)

    def _receive(self, receive: Callable[[], Any], call: Call, tenant: Tenant) -> Any:
        if not self._readers.acquire(blocking=False):
            return b""
        try:
            return receive()
        finally:
            self._readers.release()


class Lanes:
    """Separate lanes, so that no bulk import, long job or video can hold up searches."""

    def __init__(self, workers: int, queue: int, cores: int) -> None:
        large = FairSemaphore(max(1, 3 * cores // 4))  # the other cores stay free for small calls
        self.reads = Lane("reads", workers, queue, large, _LARGE_READS)
        # A read waits for its peers in its slot, so servers that shared one lane could wait for each other.
        self.peers = Lane("calls of peers", workers, queue)
        self.writes = Lane("writes", max(1, workers // 2), queue, large)
        self.jobs = Lane("jobs", 4, 0, large, firsts=_FIRST_JOBS)
        long_turns = max(2, cores // 2)  # with one, a clip would wait for a film
        long = FairSemaphore(long_turns)
        self.long_reads = _LongLane("long reads", workers, _UPLOADS, long)  # all that it admits may upload
        self.long_writes = _LongLane("long writes", workers, _UPLOADS, long)
        self.long_peers = _LongLane("long calls of peers", long_turns, queue)
        self.reflections = Lane("reflections", 8, 0)
        self.health_checks = _HealthLane()
        self.long = (self.long_reads, self.long_peers, self.long_writes)
        self._ending = (self.reads, self.peers, self.writes, self.jobs, *self.long)
        self.all = (*self._ending, self.reflections, self.health_checks)
        self.threads = sum(lane.threads for lane in self.all) + _SPARE_THREADS

    def choose(self, *, reads: bool, streams: bool) -> Lane:
        return self.jobs if streams else self.reads if reads else self.writes

    def for_long_files(self, *, reads: bool) -> Lane:
        return self.long_reads if reads else self.long_writes

    def are_idle(self) -> bool:
        """Health watches and reflection streams never end of themselves, and do not count."""
        return not any(lane.admitted for lane in self._ending)
