"""What one server may ask of a shard. Each is answered in the same way by a peer and by the asker itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from palettedb.collection import lookups
from palettedb.collection.collector import Collector
from palettedb.collection.lookups import Shortfall
from palettedb.collection.query import Query
from palettedb.collection.ranking import require_answerable
from palettedb.collection.schema import without_features
from palettedb.collection.searcher import search_for
from palettedb.collection.skip_copies import ClosestCopy, closest, options_at
from palettedb.collection.snapshot import Snapshot
from palettedb.methods import registry
from palettedb.methods.identity import IDENTITY
from palettedb.methods.pdq import PDQ_FEATURE
from palettedb.methods.vectors import MODEL
from palettedb_cluster.replica import Replica
from palettedb_core.api import Where
from palettedb_core.errors import (
    BusyError,
    InvalidArgumentError,
    NotFoundError,
    StorageError,
    UnavailableError,
)
from palettedb_core.options import QueryOptions
from palettedb_core.records import Scalar
from palettedb_core.relations import Relation
from palettedb_core.results import Hit

T = TypeVar("T")


class ShardRequest(ABC, Generic[T]):
    """A value that the codec can carry, whose answer is a T."""

    is_long: ClassVar[bool] = False
    """A long one is a job, and is not put to a second replica for being slow."""

    @property
    def searches(self) -> int:
        """How many times longer than a plain search it may take."""
        return 1

    @abstractmethod
    def answer(self, replica: Replica) -> T: ...


@dataclass(frozen=True)
class _Search(ShardRequest[T]):
    query: Query

    @property
    def searches(self) -> int:
        return len(self.query.pictures)

    @contextmanager
    def _snapshot(self, replica: Replica, where: Where | None, options: QueryOptions) -> Iterator[Snapshot]:
        """A copy that is still adding a feature answers as it did before, or not at all."""
        earlier, method = replica.adding, registry.METHODS[options.method]
        with replica.db.collection.snapshot(where) as snapshot:
            if adding := {*earlier, *replica.adding}:  # the snapshot lies between the two
                refusal = UnavailableError(f"its copy is still adding {' and '.join(sorted(adding))}")
                before = without_features(adding, snapshot.generation.schema)
                try:
                    require_answerable(before, method, self.query, options)
                except InvalidArgumentError:
                    raise refusal from None
                has_bare_hashes = snapshot.view.lacks(IDENTITY.name) is not False
                if has_bare_hashes and PDQ_FEATURE.name in adding & {*method.needs}:
                    raise refusal
            yield snapshot


@dataclass(frozen=True)
class Ranking(_Search[list[Hit]]):
    """The best `count` hits, as `Collector.leading` gives them. The query brings the pictures of `like`."""

    options: QueryOptions
    count: int
    taken: Sequence[Scalar]
    without: Sequence[str]
    like: str | None

    def answer(self, replica: Replica) -> list[Hit]:
        with self._snapshot(replica, self.options.where, self.options) as snapshot:
            search = search_for(snapshot, self.query, self.options)
            collector = Collector(snapshot, search, self.options, self.like)
            return collector.leading(self.count, self.taken, self.without)


@dataclass(frozen=True)
class Closest(_Search[ClosestCopy | None]):
    """For `skip_copies`: the closest copy at a level, among the records that match and lack these ids."""

    level: Relation
    among: Where | None
    without: Sequence[str]

    def answer(self, replica: Replica) -> ClosestCopy | None:
        with self._snapshot(replica, self.among, options_at(self.level)) as snapshot:
            view = snapshot.view.without(snapshot.positions(self.without))
            return closest(snapshot, view, self.query, self.level)


@dataclass(frozen=True)
class Lacking(ShardRequest[Shortfall | None]):
    """What its records lack, or None while it is adding a feature."""

    def answer(self, replica: Replica) -> Shortfall | None:
        if replica.adding:
            return None
        with replica.db.collection.store.read() as reader:
            return lookups.shortfall(reader)


@dataclass(frozen=True)
class Unembedded(ShardRequest[tuple[int, list[str]]]):
    """How many of its pictures lack the model's vector, and the ids of so many."""

    is_long = True
    limit: int

    def answer(self, replica: Replica) -> tuple[int, list[str]]:
        if MODEL in replica.adding:
            raise UnavailableError("its copy is still adding the model")
        with replica.db.collection.store.read() as reader:
            return lookups.unembedded(reader, self.limit)


@dataclass(frozen=True)
class Count(ShardRequest[int]):
    """How many of its records match."""

    where: Where | None

    def answer(self, replica: Replica) -> int:
        return replica.db.count(self.where)


@dataclass(frozen=True)
class Ids(ShardRequest[list[str]]):
    """The next page of its ids that match."""

    where: Where | None
    after: str | None
    limit: int

    def answer(self, replica: Replica) -> list[str]:
        return replica.db.id_page(self.where, self.after, self.limit)


@dataclass(frozen=True)
class Thumbnail(ShardRequest[bytes | None]):
    """That of a record's frame, if it has the record."""

    id: str
    at: float
    fine_print: bool

    def answer(self, replica: Replica) -> bytes | None:
        with suppress(NotFoundError):
            return replica.db.thumbnail(self.id, self.at, fine_print=self.fine_print)
        return None


@dataclass(frozen=True)
class Fields(ShardRequest[dict[str, list[Scalar]]]):
    """Its share of `fields`."""

    def answer(self, replica: Replica) -> dict[str, list[Scalar]]:
        return replica.db.fields()


@dataclass(frozen=True)
class IsRebuilt(ShardRequest[bool]):
    """Whether it has the ledger's schema and palettes."""

    def answer(self, replica: Replica) -> bool:
        return not replica.is_outdated


@dataclass(frozen=True)
class Stamps(ShardRequest[dict[str, str]]):
    """The stamps of its files under a folder, by id."""

    is_long = True
    folder: str

    def answer(self, replica: Replica) -> dict[str, str]:
        return replica.db.stamps(self.folder)


@dataclass(frozen=True)
class Problems(ShardRequest[tuple[str, ...]]):
    """What `check` finds in its copy."""

    is_long = True

    def answer(self, replica: Replica) -> tuple[str, ...]:
        return replica.db.check().problems


@dataclass(frozen=True)
class Compaction(ShardRequest[str | None]):
    """Compacts its copy, or says why it cannot now. A damaged one is thrown away instead."""

    is_long = True

    def answer(self, replica: Replica) -> str | None:
        try:
            replica.compact()
        except (BusyError, StorageError) as error:
            if error.reason == "corrupt":
                raise
            return error.message
        return None


class Envelope(NamedTuple):
    """A request for a shard that holds every write up to a head, or, with no token, for a stale one."""

    collection: str
    position: int
    token: bytes
    shard: int
    shards: int
    request: ShardRequest[Any]
