"""Records that a search can read: one consistent reading of a collection, or some that are in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from palettedb.collection.query import Query
from palettedb.collection.rows import stored_picture
from palettedb.collection.schema import absent_flag, features_in
from palettedb.collection.timeline import Timeline
from palettedb.collection.weights import weights_of
from palettedb.indexes.view import Joint, Segments, View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Palettes, view_of
from palettedb.methods.frames import FRAMES
from palettedb.pictures.picture import Picture
from palettedb_core.filters import Filter
from palettedb_core.records import Metadata
from palettedb_storage import Blocks, Entry, Generation, Reader, Stored
from palettedb_storage.selector import Selector


class Searchable(ABC):
    """Rows by position. A record's position is that of its head."""

    view: View
    generation: Generation
    has_videos: bool

    @abstractmethod
    def record(self, position: int) -> Stored: ...

    @abstractmethod
    def frame(self, position: int) -> Entry:
        """A copy of one row, with its thumbnail and its extras."""

    @abstractmethod
    def picture(self, position: int) -> Picture:
        """It holds copies, so it may outlive a snapshot."""

    @abstractmethod
    def position(self, id: str) -> int | None:
        """Where a stored id is, whether or not the view allows it."""

    @property
    def palettes(self) -> Palettes:
        return self.generation.palettes

    def id(self, position: int) -> str:
        return self.record(position).id

    def weights(self, method: str) -> dict[str, float]:
        return weights_of(self.generation, method)

    def positions(self, ids: Iterable[str]) -> Array:
        """Of those ids that are stored."""
        return np.array([at for at in map(self.position, ids) if at is not None], np.int64)

    def is_partial(self, head: int) -> bool:
        """Whether a record is known by the first of its frames alone."""
        lacks = self.view.lacks(FRAMES.name)
        return lacks if isinstance(lacks, bool) else bool(lacks[head])

    def timeline(self, head: int) -> Timeline:
        rows = self.view.rows_of([head]).tolist()
        return Timeline.of_rows(list(map(self.record, rows)), self.is_partial(head))

    def query_like(self, head: int) -> Query:
        """It holds copies, so it may outlive a snapshot."""
        first, *later = map(self.frame, self.view.rows_of([head]).tolist())
        return Query.of_entry(first._replace(later=tuple(later)), self.generation)


class Snapshots(Protocol):
    """Each query takes a snapshot of its own, because LMDB reuses no space while an old one is open."""

    def snapshot(self) -> AbstractContextManager[Searchable]: ...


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
        self.loose_extents = reader.revision.loose_extents
        self.joint = [
            Joint(each.extents, each.rows, partial(reader.joint_table, each))
            for each in reader.revision.sealed.joint
        ]

    def table(self, name: str) -> Array:
        return self._reader.table(name)

    def loose_table(self, name: str) -> Array:
        return self._reader.table(name, only_loose=True)


class Snapshot(Searchable):
    """Valid only inside `Collection.snapshot`, and so is its view, on any thread."""

    def __init__(self, reader: Reader, allowed: Array, count: int) -> None:
        self._reader, self.generation = reader, reader.generation
        self.has_videos = bool(reader.revision.manifest.extras.get(FRAMES.name))

        def lacks(feature: str) -> Array | bool:
            if feature not in reader.generation.schema.features:
                return True
            return False if (flags := reader.flags(absent_flag(feature))) is None else flags

        self.view = View(
            _StoredSegments(reader),
            allowed,
            count,
            lambda at: reader.thumbnail(reader.serial_at(at)),
            lambda at, name: reader.extra(reader.serial_at(at), name),
            lacks,
            reader.blocks(),
        )

    def id(self, position: int) -> str:
        return self._reader.id(self._reader.serial_at(position))

    def record(self, position: int) -> Stored:
        return self._reader.record(self._reader.serial_at(position))

    def frame(self, position: int) -> Entry:
        return self._reader.frame(self._reader.serial_at(position))

    def position(self, id: str) -> int | None:
        serial = self._reader.serial(id)
        return None if serial is None else self._reader.position_of(serial)

    def matching(self, tree: Filter) -> Array:
        """A bool per position, for a filter that is used once."""
        return Selector().allowed(self._reader, tree)[0]

    def row(self, position: int, names: Iterable[str]) -> dict[str, Array]:
        """A copy of some of a row's columns."""
        return self._reader.row(position, names)

    def metadata(self, id: str) -> Metadata:
        """Of an id that is stored."""
        return self.record(self.positions([id]).item()).metadata

    def picture(self, position: int) -> Picture:
        record, extras = self.record(position), self._reader.extras(self._reader.serial_at(position))
        return Picture(self.view.thumbnail(position), record.width, record.height, record.digest, extras)


class EntrySet(Searchable):
    """Entries in memory, with indexes of their own. Each head comes just before its later frames."""

    def __init__(self, entries: Sequence[Entry], generation: Generation) -> None:
        self.generation, schema = generation, generation.schema
        self.frames = frames = [frame for entry in entries for frame in (entry, *entry.later)]
        self.has_videos = any(FRAMES.name in entry.extras for entry in entries)
        lengths = np.array([len(entry.later) for entry in entries], np.int64)
        self.heads: Array = np.cumsum(lengths + 1) - lengths - 1
        self._positions = {
            entry.record.id: at for entry, at in zip(entries, self.heads.tolist(), strict=True)
        }
        rows = np.frombuffer(b"".join(frame.row for frame in frames), schema.dtype)

        def lacks(feature: str) -> Array | bool:
            if feature not in schema.features:
                return True
            return flags.copy() if (flags := rows[absent_flag(feature)]).any() else False

        view = view_of(
            rows,
            features_in(schema),
            generation.palettes,
            lambda at: frames[at].thumbnail,
            lambda at: frames[at].extras,
        )
        many = self.heads[lengths > 0]
        blocks = Blocks(many, many + 1, lengths[lengths > 0]) if len(many) else None
        self.view = replace(view, lacks=lacks, blocks=blocks)

    def snapshot(self) -> AbstractContextManager[Self]:
        """So that it reads like a collection too."""
        return nullcontext(self)

    def record(self, position: int) -> Stored:
        return self.frames[position].record

    def frame(self, position: int) -> Entry:
        return self.frames[position]

    def picture(self, position: int) -> Picture:
        return stored_picture(self.frames[position])

    def position(self, id: str) -> int | None:
        return self._positions.get(id)
