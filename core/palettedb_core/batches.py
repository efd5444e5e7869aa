"""Cuts a long run of pictures into requests or commits of a moderate size."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

BATCH_BYTES = 8 * 2**20
BATCH_ITEMS = 256
BATCH_SECONDS = 2.0  # what a slow source has given does not wait for a full batch, where it could be lost


def batched(
    entries: Iterable[T],
    size: Callable[[T], int] = lambda _: 0,
    most: int = BATCH_ITEMS,
    key: Callable[[T], Hashable] | None = None,
    is_timed: bool = True,
) -> Iterator[list[T]]:
    """An entry larger than BATCH_BYTES goes alone, and no batch holds one key twice.

    Where it `is_timed`, a batch also ends after BATCH_SECONDS.
    If `entries` raises, what it gave before that comes first.
    """
    batch: list[T] = []
    keys: set[Hashable] = set()
    patience = BATCH_SECONDS if is_timed else math.inf
    total, due = 0, time.monotonic() + patience
    try:
        for entry in entries:
            entry_size = size(entry)
            if batch and (total + entry_size > BATCH_BYTES or (key and key(entry) in keys)):
                yield batch
                batch, keys, total, due = [], set(), 0, time.monotonic() + patience
            batch.append(entry)
            total += entry_size
            if key:
                keys.add(key(entry))
            if len(batch) == most or time.monotonic() > due:
                yield batch
                batch, keys, total, due = [], set(), 0, time.monotonic() + patience
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
