"""The embedded database. It checks arguments, and `palettedb_core.api.PaletteDB` documents its methods."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from palettedb.base_database import BaseDatabase
from palettedb.collection import descriptions, edits, lookups, migration, searcher, warm_up
from palettedb.collection.collection import Collection, filter_of
from palettedb.collection.query import Query
from palettedb.collection.schema import Choice, Registry, first_generation
from palettedb.collection.skip_copies import ClosestCopy, closest
from palettedb.collection.timeline import Timeline
from palettedb.collection.viewing import with_print
from palettedb.methods import registry
from palettedb.methods.colors import COLORS
from palettedb.methods.meaning import MEANING
from palettedb.progress import reporter
from palettedb_core import filters, validation
from palettedb_core.api import OnProgress, Where
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.options import QueryOptions
from palettedb_core.records import CheckReport, Failure, Info, Item, Record, Scalar
from palettedb_core.relations import Relation
from palettedb_core.results import Hits
from palettedb_core.rows import Tabular
from palettedb_core.tuning import Label
from palettedb_core.validation import brief
from palettedb_storage import (
    MAP_SIZE,
    LmdbEnvironment,
    Schema,
    Stages,
    Store,
    attach_store,
    back_up,
    compact,
    open_store,
)


def open(
    path: str | os.PathLike[str],
    create: bool = True,
    map_size: int = MAP_SIZE,
    *,
    features: str | Iterable[str] | None = None,
    thumbnails: bool | None = None,
    readonly: bool = False,
    progress: OnProgress | None = None,
) -> "Database":
    """Open the database in a folder. `map_size` is the most bytes that it may grow to.

    A new one gets these `features`, and with `thumbnails=False` keeps nothing viewable. One that exists
    must have whatever is asked for here.

    One that an earlier release wrote is migrated first, and `progress` hears of that. With `readonly`
    it is refused instead.
    """
    map_size = validation.check_count(map_size, "map_size", 2**47, least=2**20)
    choice = Choice.checked(features, thumbnails)
    store = open_store(folder_of(path), Registry(choice), create, map_size, bool(readonly), _stages(progress))
    return _upgraded(store, choice, progress)


def attach(
    env: LmdbEnvironment,
    *,
    features: str | Iterable[str] | None = None,
    thumbnails: bool | None = None,
    progress: OnProgress | None = None,
) -> "Database":
    """Keep the index in an application's own open environment, which `close` then leaves open."""
    choice = Choice.checked(features, thumbnails)
    return _upgraded(attach_store(env, Registry(choice), _stages(progress)), choice, progress)


def describe(
    items: Iterable[Item | Failure] | Tabular,
    features: str | Iterable[str] | None = None,
    thumbnails: bool = True,
) -> Iterator[Item | Failure]:
    """Decode and describe pictures with no database, for the `index` of a collection that was made so.

    Each item comes back with a `description` in place of its image, or as a Failure. Both can be pickled.
    """
    return descriptions.describe(items, first_generation(Choice.checked(features, thumbnails).schema()))


def _upgraded(store: Store, choice: Choice, progress: OnProgress | None) -> "Database":
    try:
        choice.require_met_by(store.generation().schema)
        db = Database(store)
        if migration.is_outdated(store):
            migration.upgrade(store, progress)
            db.collection.joint_indexer.finish()
    except BaseException:
        store.close()
        raise
    return db


def _stages(progress: OnProgress | None) -> Stages:
    return lambda stage: reporter(stage, progress)


class Database(BaseDatabase):
    """Every method may be called from any thread, and several processes may share a folder."""

    _has_the_files = True

    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = self.collection = Collection(store)

    def _search(self, query: Query, options: QueryOptions) -> Hits:
        checkpoint()
        with self.collection.snapshot(options.where) as snapshot:
            return searcher.search(snapshot, query, options)

    def _schema(self) -> Schema:
        return self.collection.generation().schema

    def _unembedded(self, limit: int) -> tuple[int, list[str]]:
        with self._store.read() as reader:
            return lookups.unembedded(reader, limit)

    def _closest(
        self, level: Relation, among: Where | None, query: Query, without: Iterable[str]
    ) -> ClosestCopy | None:
        with self.collection.snapshot(among) as snapshot:
            return closest(snapshot, snapshot.view.without(snapshot.positions(without)), query, level)

    def _whole(
        self, progress: OnProgress | None, where: Where | None = None
    ) -> AbstractContextManager[Collection]:
        return nullcontext(self.collection)

    def _to_tune(
        self, progress: OnProgress | None, labels: Sequence[Label]
    ) -> AbstractContextManager[Collection]:
        return nullcontext(self.collection)

    def stamps(self, folder: str) -> dict[str, str]:
        with self._store.read() as reader:
            return lookups.stamps(reader, validation.check_origin(folder))

    def _get_all(self, ids: Sequence[str]) -> list[Record]:
        with self.collection.snapshot() as snapshot:
            schema = snapshot.generation.schema
            columns, positions = lookups.shown_columns(schema), snapshot.positions(ids).tolist()
            return [lookups.shown(snapshot.record(at), snapshot.row(at, columns), schema) for at in positions]

    def _thumbnail(self, id: str, at: float | None, fine_print: bool) -> bytes | None:
        with self._store.records() as records:
            if (serial := records.serial(id)) is None:
                return None
            if at is not None:
                serials = [serial, *records.record_value(serial).later]
                serial = serials[Timeline.of_rows(list(map(records.record, serials))).frame_at(at)]
            thumbnail = records.thumbnail(serial)
            return with_print(thumbnail, records.extras(serial)) if fine_print else thumbnail

    def delete(self, ids: str | Iterable[str] | None = None, *, where: Where | None = None) -> int:
        return edits.delete(self.collection, filters.check_deletion(ids, where), where)

    def count(self, where: Where | None = None) -> int:
        tree = filter_of(where)
        with self._store.read() as reader:
            return self._store.selector.count(reader, tree)

    def id_page(self, where: Where | None, after: str | None, limit: int) -> list[str]:
        with self._store.read() as reader:
            return self._store.selector.ids(reader, filter_of(where), after, limit)

    def fields(self) -> dict[str, list[Scalar]]:
        with self._store.read() as reader:
            return self._store.selector.fields(reader)

    def info(self) -> Info:
        with self._store.read() as reader:
            revision, shortfall = reader.revision, lookups.shortfall(reader)
        counts = revision.count, reader.format.number, revision.manifest.revision, self._store.disk_bytes()
        return lookups.info_of(reader.generation, shortfall, *counts)

    def check(self, *, progress: OnProgress | None = None) -> CheckReport:
        return self._store.check(reporter("checking", progress))

    def backup(self, destination: str | os.PathLike[str]) -> None:
        back_up(self._store, folder_of(destination), _stages(None))

    def compact(self, *, progress: OnProgress | None = None) -> None:
        compact(self._store, _stages(progress))
        self.collection.joint_indexer.finish()

    def verify_all_reads(self) -> None:
        """From now on, verify even the longest arrays before their first use."""
        self._store.verify_all_reads()

    def warm_up(self) -> None:
        """Load or compile the kernels and map the arrays now, so that no caller waits for that."""
        self.verify_all_reads()
        warm_up.run_kernels()
        features = self.collection.generation().schema.features
        for method in registry.METHODS.values():
            if features.keys() & method.needs and method is not MEANING:
                self.query(warm_up.blocks(0), method=method.name)
        if COLORS.name in features:
            self.query_colors(["navy"])

    def close(self, *, wait: bool = True) -> None:
        """With `wait`, it first finishes the index that a large collection builds in the background."""
        try:
            self.collection.joint_indexer.close(wait)
        finally:
            self._store.close()

    def __exit__(self, *exception: object) -> None:
        self.close(wait=exception[0] is None)


def folder_of(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not (name := os.fsdecode(path)) or "\0" in name:
        raise InvalidArgumentError(f"a database is named by the path of its folder, not {brief(path)}")
    if re.match(r"\w+://", name):
        raise InvalidArgumentError(
            "that is an address, not a folder; palettedb_client.connect reaches a server"
        )
    if os.fsencode(full := os.path.realpath(name)).decode(errors="replace") != full:
        raise InvalidArgumentError(f"LMDB needs a path in UTF-8, which {brief(full)} is not")
    return Path(name)
