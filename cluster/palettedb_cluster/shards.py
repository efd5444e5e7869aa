"""Which shard an id belongs to."""

import hashlib
import re
from typing import NamedTuple, Self

from palettedb_core.errors import InvalidArgumentError
from palettedb_core.validation import brief

MOST_SHARDS = 1024


def key_of(id: str) -> bytes:
    """An id may be too long for an index of PostgreSQL's, and may hold a NUL, which its text cannot."""
    return hashlib.sha256(id.encode()).digest()


def slot_of(id: str) -> int:
    return int.from_bytes(key_of(id)[:4], "big") >> 1


class Shard(NamedTuple):
    """The ids whose slot, divided by `of`, leaves `number`."""

    number: int = 0
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if not (match and int(match[1]) < int(match[2]) <= MOST_SHARDS):
            raise InvalidArgumentError(
                f"a shard is N/COUNT, such as 0/2 or 1/2, of at most {MOST_SHARDS}; not {brief(text)}"
            )
        return cls(int(match[1]), int(match[2]))

    def holds(self, id: str) -> bool:
        return self.of == 1 or slot_of(id) % self.of == self.number

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


WHOLE = Shard()
