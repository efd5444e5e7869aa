"""Makes a fork wait until no other thread is half-way through work that the child would need.

A child has only the thread that forked, so another thread's lock or import would never end there.
"""

# Hooks run last to first, and those of these two take locks that the awaited work needs.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any

from PIL import Image

# Libraries would import these at their first use, on whichever thread that is.
for _name in ("encodings.cp437", "lmdb._envid", "mmap", "numpy.fft", "numpy.ma", "numpy.random", "zipfile"):
    with suppress(ModuleNotFoundError):  # one is private to its library
        import_module(_name)
Image.preinit()

_changed = threading.Condition()
_working: set[int] = set()
_forking: dict[int, ExitStack] = {}
_locks: list[Any] = []


@contextmanager
def postponed() -> Iterator[None]:
    """No other thread forks during this block. It may nest, and must not wait for one yet to begin."""
    thread = threading.get_ident()
    if thread in _working:
        yield
        return
    try:
        with _changed:
            if _forking:
                _changed.wait_for(lambda: not _forking or thread in _forking)
            _working.add(thread)
        yield
    finally:
        with _changed:
            _working.discard(thread)
            if _forking:  # only a fork waits for this
                _changed.notify_all()


def wait_for(*locks: Any) -> None:
    """A fork also takes these reentrant locks of a library's, which other code than ours may hold."""
    _locks.extend(locks)


def _before() -> None:
    thread = threading.get_ident()
    with _changed:
        held = _forking[thread] = ExitStack()
        if thread in _working:  # as from a signal handler. The others may be waiting for this thread
            return
        _changed.wait_for(lambda: not _working)
    for lock in _locks:
        held.enter_context(lock)


def _in_parent() -> None:
    with _changed:
        _forking.pop(threading.get_ident(), ExitStack()).close()
        _changed.notify_all()


def _in_child() -> None:
    global _changed
    _changed, thread = threading.Condition(), threading.get_ident()
    _forking.pop(thread, ExitStack()).close()
    _forking.clear()
    _working.intersection_update({thread})


os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
