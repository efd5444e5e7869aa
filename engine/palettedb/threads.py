"""Runs a function over a stream on every core."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from palettedb.cores import cores
from palettedb_core.cancellation import cancellable, checkpoint

T = TypeVar("T")
R = TypeVar("R")


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], share: Callable[[T], float] | None = None
) -> Generator[R, None, None]:
    """Results in order, reading `items` on the caller's thread and only a little ahead.

    `share` is the part of the look-ahead that an item takes up. If `items` raises, the results so far
    come first. Closing the generator cancels the calls under way, and waits for them.
    """
    workers, source = cores(), iter(items)
    if workers == 1 or (isinstance(items, list) and len(items) == 1):
        for item in source:
            checkpoint()
            yield function(item)
        return
    pending: deque[tuple[Future[R], float]] = deque()
    ahead, failure, is_closed = 0.0, None, False

    def call(item: T) -> R:
        with cancellable(lambda: is_closed):
            return function(item)

    pool = ThreadPoolExecutor(workers, "palettedb")
    try:
        while True:
            checkpoint()
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            part = share(item) if share else 0.25 / workers
            pending.append((pool.submit(copy_context().run, call, item), part))
            ahead += part
            while pending and (pending[0][0].done() or (ahead >= 1 and len(pending) > workers)):
                ahead -= pending[0][1]
                yield pending.popleft()[0].result()
        while pending:
            checkpoint()
            yield pending.popleft()[0].result()
        if failure:
            raise failure
    finally:
        failure = None  # it refers to this frame, and the cycle would keep the items until a collection
        is_closed = True  # or Ctrl-C would wait for an hour of video
        pool.shutdown(cancel_futures=True)
