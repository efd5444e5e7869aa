"""Within one server, applies a write once however often it arrives, and none after a later one."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from palettedb_core.attempts import WriteId, superseded
from palettedb_core.cancellation import checkpoint

_CLIENTS = 16_384
_ANSWER_BYTES = 32 * 2**20  # for all that are remembered
_ENTRY_BYTES = 300  # besides the answer itself
_POLL_SECONDS = 0.1


class Repeats:
    """It remembers the latest epochs and answers. Across a cluster, PostgreSQL's receipts do the same."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: list[WriteId] = []
        self._epochs: OrderedDict[str, int] = OrderedDict()
        self._answers: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._size = 0

    def once(self, write: WriteId, work: Callable[[], bytes]) -> bytes:
        """The answer of the attempt that succeeded first."""
        with self._changed:
            self._await_earlier(write)
            if (answer := self._answers.get(write[:2])) is not None:
                return answer
            self._running.append(write)
        try:
            answer = work()
            return answer
        finally:
            with self._changed:
                if answer is not None:
                    self._remember(write, answer)
                self._running.remove(write)
                self._changed.notify_all()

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
        if write.epoch < self._epochs.get(write.client, 0):
            raise superseded()

    def _remember(self, write: WriteId, answer: bytes) -> None:
        self._answers[write[:2]] = answer
        self._size += _ENTRY_BYTES + len(answer)
        while self._size > _ANSWER_BYTES:
            self._size -= _ENTRY_BYTES + len(self._answers.popitem(last=False)[1])
