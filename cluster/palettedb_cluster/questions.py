"""What one server may ask of a shard. Each is answered in the same way by a peer and by the asker itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from palettedb.evaluation.sources import positions_of

from palettedb.collection import searcher
from palettedb.collection.collector import Collector
from palettedb.collection.skip_copies import ClosestCopy, closest
from palettedb.collection.snapshot import Snapshot
from palettedb.methods.base import QueryFrame
from palettedb.methods.colors import Wanted
from palettedb.pictures.picture import Picture
from palettedb_cluster.replica import Replica
from palettedb_core.api import Where
from palettedb_core.errors import BusyError, StorageError
from palettedb_core.options import QueryOptions
from palettedb_core.records import Scalar
from palettedb_core.relations import Relation
from palettedb_core.results import Hit

T = TypeVar("T")


class Question(ABC, Generic[T]):
    is_long: ClassVar[bool] = False
    """A long one is a job, and is not put to a second replica for being slow."""

    @abstractmethod
    def answer(self, replica: Replica) -> T: ...


class Subject(NamedTuple):
    """A decoded picture, with its packed row if it has been described already."""

    picture: Picture
    row: bytes = b""
    basis: int = -1

    def query(self, replica: Replica, snapshot: Snapshot) -> QueryFrame:
        generation = snapshot.stored_generation
        fits = self.row and self.basis == replica.basis_of(generation)
        return QueryFrame(self.picture, snapshot.palettes, generation.schema.unpack(self.row) if fits else {})


class Colors(NamedTuple):
    wanted: Wanted
    ignore_background: bool


@dataclass(frozen=True)
class Ranking(Question[list[Hit]]):
    subject: Subject | Colors
    options: QueryOptions
    count: int
    taken: Sequence[Scalar]
    without: Sequence[str]
    like: str | None

    def answer(self, replica: Replica) -> list[Hit]:
        with replica.db.collection.snapshot(self.options.where) as snapshot:
            if isinstance(self.subject, Colors):
                search = searcher.for_colors(*self.subject)
            else:
                search = searcher.for_query(snapshot, self.subject.query(replica, snapshot), self.options)
            collector = Collector(snapshot, search, self.options, self.like)
            return collector.leading(self.count, self.taken, self.without)


@dataclass(frozen=True)
class Closest(Question[ClosestCopy | None]):
    subject: Subject
    level: Relation
    among: Where | None
    without: Sequence[str]
    only: Sequence[str] | None

    def answer(self, replica: Replica) -> ClosestCopy | None:
        with replica.db.collection.snapshot(self.among) as snapshot:
            view = snapshot.view.without(positions_of(snapshot, self.without))
            if self.only is not None:
                view = view.at(positions_of(snapshot, self.only))
            query = self.subject.query(replica, snapshot)
            return closest(query, view, snapshot.stored_generation, self.level, snapshot.record)


@dataclass(frozen=True)
class Count(Question[int]):
    where: Where | None

    def answer(self, replica: Replica) -> int:
        return replica.db.count(self.where)


@dataclass(frozen=True)
class Ids(Question[list[str]]):
    where: Where | None
    after: str | None
    limit: int

    def answer(self, replica: Replica) -> list[str]:
        return replica.db.id_page(self.where, self.after, self.limit)


@dataclass(frozen=True)
class Fields(Question[dict[str, list[Scalar]]]):
    def answer(self, replica: Replica) -> dict[str, list[Scalar]]:
        return replica.db.fields()


@dataclass(frozen=True)
class IsTuned(Question[bool]):
    def answer(self, replica: Replica) -> bool:
        return not replica.needs_rebuild


@dataclass(frozen=True)
class Stamps(Question[dict[str, str]]):
    is_long = True
    folder: str

    def answer(self, replica: Replica) -> dict[str, str]:
        return replica.db.stamps(self.folder)


@dataclass(frozen=True)
class Problems(Question[tuple[str, ...]]):
    is_long = True

    def answer(self, replica: Replica) -> tuple[str, ...]:
        return replica.db.check().problems


@dataclass(frozen=True)
class Compaction(Question[str | None]):
    """The answer is why the copy cannot be compacted now. A damaged one is thrown away instead."""

    is_long = True

    def answer(self, replica: Replica) -> str | None:
        try:
            replica.compact()
        except (BusyError, StorageError) as error:
            if error.reason == "corrupt":
                raise
            return error.message
        return None


class Request(NamedTuple):
    """A question for a shard that holds every write up to a head, or, with no token, for a stale one."""

    collection: str
    position: int
    token: bytes
    shard: int
    shards: int
    question: Question[Any]
