"""Lets whoever makes a call stop its work, without a parameter on every function on the way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock, Semaphore

from palettedb_core.errors import CancelledError

_is_cancelled: ContextVar[Callable[[], bool] | None] = ContextVar("is_cancelled", default=None)


@contextmanager
def cancellable(is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """Stop the calls made in this block once `is_cancelled`, or that of an enclosing block, says so."""
    outer = _is_cancelled.get()
    token = _is_cancelled.set(is_cancelled if outer is None else lambda: is_cancelled() or outer())
    try:
        yield
    finally:
        _is_cancelled.reset(token)


def checkpoint() -> None:
    """Raise CancelledError if the caller has given up."""
    is_cancelled = _is_cancelled.get()
    if is_cancelled is not None and is_cancelled():
        raise CancelledError("the call was cancelled")


@contextmanager
def holding(lock: "Lock | Semaphore", poll_seconds: float) -> Iterator[None]:
    """As `with lock`, but the wait for it can be cancelled."""
    while not lock.acquire(timeout=poll_seconds):
        checkpoint()
    try:
        yield
    finally:
        lock.release()
