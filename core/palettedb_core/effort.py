"""Lets whoever makes a call learn that its work has turned out large, and have it wait for a turn."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias

Turn: TypeAlias = Callable[[], AbstractContextManager[None]]

_turn: ContextVar[Turn] = ContextVar("turn", default=nullcontext)
_on_long: ContextVar[Callable[[], None]] = ContextVar("on_long", default=lambda: None)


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


@contextmanager
def if_long(notify: Callable[[], None]) -> Iterator[None]:
    """`notify` may raise, to make the call again in another way."""
    token = _on_long.set(notify)
    try:
        yield
    finally:
        _on_long.reset(token)


def turns_out_long() -> None:
    """Says, before anything is changed, that a small request is for a long record."""
    _on_long.get()()
