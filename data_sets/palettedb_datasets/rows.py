"""A shard's rows, and what its reader is asked for."""

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from palettedb_core.errors import PaletteDBError
from palettedb_core.records import Failure, Metadata
from palettedb_datasets.shards import cause_of


class Row(NamedTuple):
    """`number` tells it from the shard's other rows. One that is known already has no `picture`."""

    number: int
    id: str
    place: str
    picture: bytes | None
    metadata: Metadata


@dataclass(frozen=True, slots=True)
class Wanted:
    """The columns, where they are named, and the numbers of the rows whose pictures need not be read."""

    picture: str | None = None
    id: str | None = None
    known: Container[int] = ()


def failure_at(place: str, error: Exception) -> Failure:
    if isinstance(error, PaletteDBError):
        return Failure(place, error.reason, f"{place}: {error}")
    return Failure(place, "unreadable", f"{place} cannot be read: {cause_of(error)}")
