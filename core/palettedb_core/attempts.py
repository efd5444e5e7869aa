"""One attempt at a write that its client may send again, while an earlier attempt is still on its way."""

import hashlib
import math
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from palettedb_core.errors import BusyError, InvalidArgumentError

WRITE_HEADER = "palettedb-write"


class WriteId(NamedTuple):
    """`client` is random, and `number` is the same in every attempt at one of its writes.

    `epoch` is a fencing token. The client raises it whenever it is left in doubt about an attempt, and once
    one of its writes is stored, no attempt from an earlier epoch can be.
    """

    client: str
    number: int
    epoch: int

    @classmethod
    def parse(cls, header: str) -> Self | None:
        if not header:
            return None
        if not (parts := re.fullmatch(r"([\w-]{16,64})\.(\d{1,18})\.(\d{1,18})", header, re.ASCII)):
            raise InvalidArgumentError(
                f"the header {WRITE_HEADER} is CLIENT.NUMBER.EPOCH: 16 to 64 random letters and digits, "
                "and two whole numbers"
            )
        return cls(parts[1], int(parts[2]), int(parts[3]))

    def of_caller(self, token: bytes) -> Self:
        """Apart from the ids of any other token."""
        return self._replace(client=hashlib.sha256(token + self.client.encode()).hexdigest())

    def of_request(self, *parts: bytes) -> Self:
        """Apart from any other request that has its number by mistake, which would pass for a repeat."""
        digest = hashlib.sha256(b"%d" % self.number)
        for part in parts:
            digest.update(b":%d:" % len(part))
            digest.update(part)
        return self._replace(number=int.from_bytes(digest.digest()[:8]) >> 1)

    def __str__(self) -> str:
        return f"{self.client}.{self.number}.{self.epoch}"


@dataclass(frozen=True, slots=True)
class Attempt:
    """`deadline` is by `time.monotonic`. `key` tells it from the write's other attempts."""

    write: WriteId | None = None
    deadline: float = math.inf
    key: int = field(default_factory=lambda: secrets.randbits(63))

    def part(self, number: int) -> "Attempt":
        """For one of several parts of its request, which may write one id again."""
        return replace(self, write=self.write and self.write.of_request(b"%d" % number))


_current: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


@contextmanager
def attempting(attempt: Attempt) -> Iterator[None]:
    token = _current.set(attempt)
    try:
        yield
    finally:
        _current.reset(token)


def current_attempt() -> Attempt:
    return _current.get() or Attempt()


def superseded() -> BusyError:
    """If its client still waits for it, another of its writes raised the epoch, and it sends this again."""
    return BusyError("a later write of this client has overtaken this one; send it again", "overloaded")
