"""Lets whoever makes a call see how far its videos and PDFs are, without a parameter on the way."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeAlias

_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class FileProgress:
    """How far one stage of the work on a long file has come. `name` is what an error would call the file.

    The stages are "sending", "reading" and "searching". Only the ratio of `done` to `total` has a meaning.
    """

    name: str
    stage: str
    done: int
    total: int


Watcher: TypeAlias = Callable[[FileProgress], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_sought: ContextVar[tuple[str, int] | None] = ContextVar("sought", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Tell `watcher` how far the long files of the calls in this block are, in place of any outer one.

    It may be called from any thread, but from one at a time. Raising from it stops the call.
    """
    token = _watcher.set(_throttled(watcher))
    try:
        yield
    finally:
        _watcher.reset(token)


def advance(name: str, stage: str, done: int, total: int) -> None:
    """Cheap enough to call for every frame. A stage should begin at 0, and end with `done` at `total`."""
    if watcher := _watcher.get():
        watcher(FileProgress(name, stage, min(done, total), total))


@contextmanager
def searching(name: str, frames: int) -> Iterator[None]:
    """Wraps the search for a file, deep in which `searched` is called. A still has no such stage."""
    token = _sought.set((name, frames) if frames > 1 else None)
    try:
        searched(0)
        yield
        searched(frames)
    finally:
        _sought.reset(token)


def searched(frames: int) -> None:
    if sought := _sought.get():
        advance(sought[0], "searching", frames, sought[1])


def _throttled(watcher: Watcher) -> Watcher:
    """Passes on the ends of each stage, and some of what lies between."""
    lock = threading.Lock()
    latest: FileProgress | None = None
    due = 0.0

    def tell(progress: FileProgress) -> None:
        nonlocal latest, due
        with lock:
            if progress != latest and (progress.done in (0, progress.total) or time.monotonic() >= due):
                latest, due = progress, time.monotonic() + _SECONDS
                watcher(progress)

    return tell
