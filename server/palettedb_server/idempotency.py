"""Within one server, applies a write once however often it arrives, and none after a later one.

A write's id stops a repeat. Its epoch stops a delete that its client gave up, and followed with other writes.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from palettedb_core.attempts import WriteId, superseded
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import CancelledError

T = TypeVar("T")

_CLIENTS = 16_384
_ANSWER_BYTES = 32 * 2**20  # for all that are remembered
_ENTRY_BYTES = 300  # besides the answer itself
_POLL_SECONDS = 0.1


class IdempotencyCache(Generic[T]):
    """The latest writes' answers by their ids, and each client's epoch. A cluster also keeps receipts."""

    def __init__(self, size_of: Callable[[T], int]) -> None:
        self._size_of = size_of
        self._changed = threading.Condition()
        self._running: list[WriteId] = []
        self._epochs: OrderedDict[str, int] = OrderedDict()
        self._answers: OrderedDict[tuple[str, int], T] = OrderedDict()
        self._size = 0

    def once(self, write: WriteId | None, work: Callable[[], T], is_long: bool = False) -> T:
        """The answer of the attempt that succeeded first.

        A write of a later epoch waits for those under way, so one that `is_long` gives way to it.
        """
        if write is None:
            return work()
        with self._changed:
            self._await_earlier(write)
            if (answer := self._answers.get(write[:2])) is not None:
                return answer
            self._running.append(write)
        try:
            answer = self._until_overtaken(write, work) if is_long else work()
            return answer
        finally:
            with self._changed:
                if answer is not None:
                    self._remember(write, answer)
                self._running.remove(write)
                self._changed.notify_all()

    def _is_overtaken(self, write: WriteId) -> bool:
        return write.epoch < self._epochs.get(write.client, 0)

    def _until_overtaken(self, write: WriteId, work: Callable[[], T]) -> T:
        try:
            with cancellable(lambda: self._is_overtaken(write)):
                return work()
        except CancelledError:
            checkpoint()
            if self._is_overtaken(write):
                raise superseded() from None
            raise

    def _await_earlier(self, write: WriteId) -> None:
        if write.epoch > self._epochs.get(write.client, 0):
            self._epochs[write.client] = write.epoch
            self._epochs.move_to_end(write.client)
            if len(self._epochs) > _CLIENTS:
                self._epochs.popitem(last=False)
        while any(
            each.client == write.client and (each.epoch < write.epoch or each.number == write.number)
            for each in self._running
        ):
            self._changed.wait(_POLL_SECONDS)
            checkpoint()
        if self._is_overtaken(write):
            raise superseded()

    def _remember(self, write: WriteId, answer: T) -> None:
        self._answers[write[:2]] = answer
        self._size += _ENTRY_BYTES + self._size_of(answer)
        while self._size > _ANSWER_BYTES:
            self._size -= _ENTRY_BYTES + self._size_of(self._answers.popitem(last=False)[1])
