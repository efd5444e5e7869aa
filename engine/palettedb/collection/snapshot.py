"""One consistent reading of a collection: what a method searches, and what turns its finds into hits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from palettedb.collection.schema import extras_at, has_detail, stored_picture
from palettedb.collection.weights import weights_of
from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import QueryFrame
from palettedb.pictures.picture import Picture
from palettedb_core.filters import Filter
from palettedb_storage import Reader, Stored
from palettedb_storage.selector import Selector


class _Arrays(Mapping[str, Array]):
    """One segment's arrays. It loads any by name, and lists the columns."""

    def __init__(self, reader: Reader, number: int) -> None:
        self._reader, self._part = reader, reader.revision.parts[number]

    def __getitem__(self, name: str) -> Array:
        return self._reader.array(self._part, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._reader.generation.schema.names)

    def __len__(self) -> int:
        return len(self._reader.generation.schema.names)


class _ArraysBySegment(Sequence[Mapping[str, Array]]):
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def __getitem__(self, number: Any) -> Any:
        return _Arrays(self._reader, number)

    def __len__(self) -> int:
        return len(self._reader.revision.parts)


class _StoredSegments(Segments):
    """Made for each snapshot at no cost: the tables and the arrays are kept by the revision."""

    def __init__(self, reader: Reader) -> None:
        self.arrays, self.starts, self._reader = _ArraysBySegment(reader), reader.revision.starts, reader

    def table(self, name: str) -> Array:
        return self._reader.table(name)


class Snapshot:
    """Valid only inside `Collection.snapshot`, and so is its view, on any thread."""

    def __init__(self, reader: Reader, allowed: Array, count: int) -> None:
        self._reader = reader
        self.palettes = reader.generation.palettes
        self.generation = reader.generation.number
        self.stored_generation = reader.generation
        self.revision = reader.revision.manifest.revision
        self.next_serial = reader.revision.manifest.next_serial
        self.view = View(
            _StoredSegments(reader),
            allowed,
            count,
            lambda at: reader.thumbnail(reader.serial_at(at)),
            lambda at, name: reader.extra(reader.serial_at(at), name),
        )

    def weights(self, method: str) -> dict[str, float]:
        return weights_of(self._reader.generation, method)

    def id(self, position: int) -> str:
        return self._reader.id(self._reader.serial_at(position))

    def record(self, position: int) -> Stored:
        return self._reader.record(self._reader.serial_at(position))

    def position(self, id: str) -> int | None:
        """Where a stored id is, whether or not the filter allows it."""
        serial = self._reader.serial(id)
        return None if serial is None else self._reader.position_of(serial)

    def written_since(self, serial: int) -> Array:
        """A bool per position, true for the rows written since a snapshot whose `next_serial` this was."""
        return np.arange(len(self.view.allowed)) >= self._reader.position_of(serial)

    def matching(self, tree: Filter) -> Array:
        """A bool per position, for a filter that is used once."""
        return Selector().allowed(self._reader, tree)[0]

    def has_detail(self, position: int) -> bool:
        return has_detail(self._reader.extra_names(self._reader.serial_at(position)))

    def row(self, position: int, names: Iterable[str] | None = None) -> dict[str, Array]:
        """A copy of some or all of a row's columns."""
        return self._reader.row(position, names)

    def picture(self, position: int) -> Picture:
        """It holds copies, so it may outlive the snapshot."""
        extras = extras_at(self.view, position)
        return stored_picture(self.record(position), self.view.thumbnail(position), extras)

    def query_like(self, position: int) -> QueryFrame:
        return QueryFrame(self.picture(position), self.palettes, self.row(position))
