"""Cuts a long run of pictures into requests of a moderate size."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

BATCH_BYTES = 8 * 2**20
BATCH_ITEMS = 256


def batched(
    entries: Iterable[T],
    size: Callable[[T], int],
    most: int = BATCH_ITEMS,
    key: Callable[[T], Hashable] | None = None,
) -> Iterator[list[T]]:
    """An entry larger than BATCH_BYTES goes alone, and no batch holds one key twice."""
    batch: list[T] = []
    keys: set[Hashable] = set()
    total = 0
    for entry in entries:
        entry_size = size(entry)
        if batch and (total + entry_size > BATCH_BYTES or (key and key(entry) in keys)):
            yield batch
            batch, keys, total = [], set(), 0
        batch.append(entry)
        total += entry_size
        if key:
            keys.add(key(entry))
        if len(batch) == most:
            yield batch
            batch, keys, total = [], set(), 0
    if batch:
        yield batch
