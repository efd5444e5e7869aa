"""Lets whoever makes a call learn that its work has turned out large, and have it wait for a turn."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias

Turn: TypeAlias = Callable[[], AbstractContextManager[None]]

_turn: ContextVar[Turn] = ContextVar("turn", default=nullcontext)


@contextmanager
def large_work_in(turn: Turn) -> Iterator[None]:
    """Run each large piece of the calls made in this block inside `turn()`, on whichever thread it is."""
    token = _turn.set(turn)
    try:
        yield
    finally:
        _turn.reset(token)


def large_work() -> AbstractContextManager[None]:
    """Wraps what takes seconds and much memory, such as decoding a huge picture."""
    return _turn.get()()
