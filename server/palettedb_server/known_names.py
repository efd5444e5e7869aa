"""Tells a collection's name from a made-up one, which must not earn a share of its own."""

import threading
import time
from contextlib import suppress

from palettedb_core.errors import PaletteDBError
from palettedb_server.collections import Collections

_PATIENCE_SECONDS = 1.0  # for another thread's listing, during which a call holds no place in any lane


class KnownNames:
    """A cache of the collections' names. A miss lists them again, once for calls that ask together."""

    def __init__(self, collections: Collections) -> None:
        self._collections, self._lock = collections, threading.Lock()
        self._names: frozenset[str] = frozenset()
        self._listed = -1.0

    def __contains__(self, name: str) -> bool:
        asked = time.monotonic()
        if name not in self._names and self._lock.acquire(timeout=_PATIENCE_SECONDS):
            try:
                if self._listed <= asked:
                    self._listed = time.monotonic()
                    with suppress(PaletteDBError, OSError):  # the call itself will meet the cause
                        self._names = frozenset(self._collections.names())
            finally:
                self._lock.release()
        return name in self._names
