"""Holds the decodes of all threads together to a budget of memory, and gives that memory back."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from palettedb import forks
from palettedb.cores import memory
from palettedb_core.cancellation import checkpoint
from palettedb_core.effort import large_work
from palettedb_core.errors import InvalidArgumentError, PictureError

VARIABLE = "PALETTEDB_DECODE_MEMORY_MIB"
_DEFAULT_BYTES, _LEAST_BYTES = 2 * 2**30, 64 * 2**20
_SMALL_BYTES = 256 * 2**20  # enough for a phone's photo in any format
_WORKING_BYTES = 4 * 2**20


class _Lane:
    """Lends bytes in the order of asking, so that a stream of lesser decodes cannot starve a greater."""

    def __init__(self) -> None:
        self._used = 0
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def lend(self, size: int, capacity: int) -> Iterator[None]:
        with self._changed:
            self._queue.append(ticket := object())
            try:
                while self._queue[0] is not ticket or self._used + size > capacity:
                    checkpoint()
                    self._changed.wait(0.1)
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
            self._used += size
        try:
            yield
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()


_small, _large, _held = _Lane(), _Lane(), _Lane()
_chosen: int | None = None
# It gives glibc's free pages back, and changes no setting of the application's allocator.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def set_decode_memory(size: int | None) -> None:
    """Set the bytes that all decodes of this process may use together. None restores the default."""
    global _chosen
    if size is not None and not (isinstance(size, int) and size >= _LEAST_BYTES):
        raise InvalidArgumentError(
            f"the memory for decoding is at least {_LEAST_BYTES >> 20} MiB, not {size!r} bytes"
        )
    _chosen = size


def decode_memory() -> int:
    if _chosen is not None:
        return _chosen
    if not (text := os.environ.get(VARIABLE)):
        return max(_LEAST_BYTES, min(_DEFAULT_BYTES, memory() // 2))
    if not text.isdecimal() or int(text) << 20 < _LEAST_BYTES:
        raise InvalidArgumentError(f"{VARIABLE} is a whole number from {_LEAST_BYTES >> 20}, not {text!r}")
    return int(text) << 20


@contextmanager
def reserve(size: int) -> Iterator[None]:
    """Wait until `size` bytes are free. Small decodes have a quarter of the budget to themselves."""
    keep_working_memory()
    budget = decode_memory()
    for_small, for_large = budget // 4, budget - budget // 4
    if size > for_large:
        raise PictureError(
            f"needs {size >> 20:,} MiB to decode, past the limit of {for_large >> 20:,} MiB for one picture",
            "too_large",
        )
    try:
        if size <= min(_SMALL_BYTES, for_small // 2):
            with _small.lend(size, for_small):
                yield
        else:
            with large_work(), _large.lend(size, for_large):
                yield
    finally:
        if size > _LEAST_BYTES and _malloc_trim:
            _malloc_trim(ctypes.c_size_t(0))


@contextmanager
def hold(size: int) -> Iterator[None]:
    """Wait for `size` bytes of a second budget, for work on whole pictures. Larger work runs alone."""
    checkpoint()
    budget = decode_memory()
    with forks.postponed(), _held.lend(min(size, budget), budget):
        yield


@cache
def keep_working_memory() -> None:
    """glibc keeps twice the largest block that it has freed. With less, each search faults in its pages."""
    bytes(_WORKING_BYTES)
