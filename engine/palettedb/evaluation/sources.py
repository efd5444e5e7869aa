"""What evaluation and tuning read: a snapshot of the collection, or an excerpt copied out of one."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Palettes, QueryFrame


class Searchable(Protocol):
    @property
    def view(self) -> View: ...

    @property
    def palettes(self) -> Palettes: ...

    def id(self, position: int) -> str: ...

    def position(self, id: str) -> int | None: ...

    def query_like(self, position: int) -> QueryFrame: ...


class Snapshots(Protocol):
    """Each query takes a snapshot of its own, because LMDB reuses no space while an old one is open."""

    def snapshot(self) -> AbstractContextManager[Searchable]: ...


def positions_of(reader: Searchable, ids: Iterable[str]) -> Array:
    """The positions of those ids that are stored."""
    return np.array([at for at in map(reader.position, ids) if at is not None], np.int64)
