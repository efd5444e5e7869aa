"""Bounds the files that are decoded at once, so that a short one never waits for long ones to end.

Only decoding shows how long a file takes. So each begins in the short lane, and after a trial it moves to the
long one. If that is full while another file waits to begin, it gives way, and begins again there later.
"""

import os
import threading
import time
from collections import deque

from palettedb.cores import cores
from palettedb_core.cancellation import checkpoint

TRIAL_SECONDS = 2.0
UNATTENDED_SECONDS = 20.0


class _Lane:
    def __init__(self) -> None:
        self.running: set[Turn] = set()
        self.waiting: deque[Turn] = deque()

    @property
    def has_room(self) -> bool:
        """A file whose items nobody takes does not count: a kept traceback may hold it for ever."""
        since = time.monotonic() - UNATTENDED_SECONDS
        return sum(each.attended > since for each in self.running) < max(2, cores())


class Turn:
    """One file's place in the lanes."""

    def __init__(self) -> None:
        self._is_long, self._began, self._thread = False, 0.0, threading.get_ident()
        self.attended = 0.0

    def __enter__(self) -> None:
        lane = _long if self._is_long else _short
        with _changed:
            # A thread that reads two files in step would wait for itself.
            self._is_second = any(each._thread == self._thread for each in _short.running | _long.running)
            lane.waiting.append(self)
            try:
                while not (self._is_second or (lane.waiting[0] is self and lane.has_room)):
                    checkpoint()
                    _changed.wait(0.1)
                self._began = self.attended = time.monotonic()
                lane.running.add(self)
            finally:
                lane.waiting.remove(self)
                _changed.notify_all()

    def __exit__(self, *exception: object) -> None:
        with _changed:
            _short.running.discard(self)
            _long.running.discard(self)
            _changed.notify_all()

    def must_give_way(self) -> bool:
        """If so, it is to be left, and entered again."""
        self.attended = time.monotonic()
        if self._is_long or self._is_second or self.attended < self._began + TRIAL_SECONDS:
            return False
        with _changed:
            if _long.has_room:
                _short.running.discard(self)
                _long.running.add(self)
                _changed.notify_all()
                self._is_long = True
                return False
            self._is_long = bool(_short.waiting) and not _short.has_room
            return self._is_long


def _reset() -> None:
    global _changed, _short, _long
    _changed, _short, _long = threading.Condition(), _Lane(), _Lane()


_changed, _short, _long = threading.Condition(), _Lane(), _Lane()
os.register_at_fork(after_in_child=_reset)
