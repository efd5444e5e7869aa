"""The embedded database. It checks arguments, and `palettedb_core.api.PaletteDB` documents its methods."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from palettedb.base_database import BaseDatabase
from palettedb.collection import edits, migration, schema, searcher, warm_up
from palettedb.collection.collection import Collection, filter_of
from palettedb.collection.pending import Pending
from palettedb.collection.schema import Registry
from palettedb.collection.skip_copies import BatchCheck, CopyCheck, Settle
from palettedb.collection.weights import weights_of
from palettedb.duplicates.search import find
from palettedb.evaluation import evaluate
from palettedb.library import records as library
from palettedb.methods.colors import COLORS, Wanted
from palettedb.pictures.picture import Picture
from palettedb.progress import reporter
from palettedb.tuning import reset, tune
from palettedb_core import filters, validation
from palettedb_core.api import Folders, OnProgress, Where
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import StoredFile
from palettedb_core.methods import METHODS
from palettedb_core.options import (
    DEFAULT_GENERATIONS,
    DEFAULT_METHOD,
    DEFAULT_SAMPLES,
    QueryOptions,
)
from palettedb_core.records import (
    CheckReport,
    Info,
    Record,
    Scalar,
)
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import DuplicateGroup, Hits
from palettedb_core.tuning import Evaluation, Label, TuneResult
from palettedb_core.validation import brief, check_id
from palettedb_storage import (
    MAP_SIZE,
    LmdbEnvironment,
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
    readonly: bool = False,
    progress: OnProgress | None = None,
) -> "Database":
    """Open the database in a folder. `map_size` is the most bytes that it may grow to.

    One that an earlier release wrote is migrated first, and `progress` hears of that. With `readonly`
    it is refused instead.
    """
    map_size = validation.check_count(map_size, "map_size", 2**47, least=2**20)
    store = open_store(folder_of(path), Registry(), create, map_size, bool(readonly), _stages(progress))
    return _upgraded(store, progress)


def attach(env: LmdbEnvironment, *, progress: OnProgress | None = None) -> "Database":
    """Keep the index in an application's own open environment, which `close` then leaves open."""
    return _upgraded(attach_store(env, Registry(), _stages(progress)), progress)


def _upgraded(store: Store, progress: OnProgress | None) -> "Database":
    try:
        migration.upgrade(store, progress)
    except BaseException:
        store.close()
        raise
    return Database(store)


def _stages(progress: OnProgress | None) -> Stages:
    return lambda stage: reporter(stage, progress)


class Database(BaseDatabase):
    """Every method may be called from any thread, and several processes may share a folder."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = self.collection = Collection(store)

    def _search(self, subject: Picture | str, options: QueryOptions) -> Hits:
        return searcher.search(self.collection, subject, options)

    def _search_colors(self, wanted: Wanted, ignore_background: bool, options: QueryOptions) -> Hits:
        return searcher.search_colors(self.collection, wanted, ignore_background, options)

    def _copy_check(
        self, level: Relation, among: Where | None, batch: list[Pending], settle: Settle
    ) -> BatchCheck:
        return CopyCheck(self.collection, level, among, batch, settle)

    def duplicates(
        self,
        where: Where | None = None,
        level: Relation = DEFAULT_LEVEL,
        *,
        prefer: Folders = (),
        protect: Folders = (),
        exclude: str | Iterable[str] = (),
        only: str | Iterable[str] = (),
        overruled: bool = False,
        as_indexed: bool = False,
        progress: OnProgress | None = None,
    ) -> list[DuplicateGroup]:
        return find(
            self.collection,
            where,
            validation.check_verified_level(level),
            prefer=validation.check_folders(prefer),
            protect=validation.check_folders(protect),
            exclude=validation.check_ids(exclude),
            only=validation.check_ids(only),
            overruled=bool(overruled),
            as_indexed=bool(as_indexed),
            progress=progress,
        )

    def files(self, ids: str | Iterable[str]) -> list[StoredFile]:
        return library.files(self.collection, validation.check_ids(ids))

    def stamps(self, folder: str) -> dict[str, str]:
        return library.stamps(self.collection, validation.check_origin(folder))

    def tune(
        self,
        method: str = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        refit_palette: bool = False,
        generations: int = DEFAULT_GENERATIONS,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        dry_run: bool = False,
        progress: OnProgress | None = None,
    ) -> TuneResult:
        return tune(
            self.collection,
            method,
            labels,
            refit_palette=refit_palette,
            generations=generations,
            samples=samples,
            seed=seed,
            dry_run=dry_run,
            progress=progress,
        )

    def reset_tuning(self, method: str | None = None, *, progress: OnProgress | None = None) -> None:
        reset(self.collection, method, progress)

    def evaluate(
        self,
        method: str = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        progress: OnProgress | None = None,
    ) -> Evaluation:
        return evaluate(self.collection, method, labels, samples=samples, seed=seed, progress=progress)

    def get(self, id: str) -> Record | None:
        id = check_id(id)
        with self.collection.snapshot() as snapshot:
            if (position := snapshot.position(id)) is None:
                return None
            row = snapshot.row(position, COLORS.columns)
            return library.shown(snapshot.record(position), row, snapshot.has_detail(position))

    def thumbnail(self, id: str) -> bytes:
        with self._store.records() as records:
            if (serial := records.serial(check_id(id))) is None:
                raise searcher.unknown_id(id)
            return records.thumbnail(serial)

    def delete(self, ids: str | Iterable[str] | None = None, *, where: Where | None = None) -> int:
        return edits.delete(self.collection, filters.check_deletion(ids, where), where)

    def count(self, where: Where | None = None) -> int:
        tree = filter_of(where)
        with self._store.read() as reader:
            return self._store.selector.allowed(reader, tree)[1]

    def id_page(self, where: Where | None, after: str | None, limit: int) -> list[str]:
        with self._store.read() as reader:
            return self._store.selector.ids(reader, filter_of(where), after, limit)

    def fields(self) -> dict[str, list[Scalar]]:
        with self._store.read() as reader:
            return self._store.selector.fields(reader)

    def info(self) -> Info:
        with self._store.read() as reader:
            generation, revision = reader.generation, reader.revision
            with_detail = min(map(reader.count_with_extra, schema.REQUIRED_EXTRAS), default=revision.count)
        parameters = {name: weights_of(generation, name) for name in METHODS}
        return Info(
            revision.count,
            reader.format.number,
            generation.number,
            revision.manifest.revision,
            self._store.disk_bytes(),
            generation.fitted,
            parameters,
            revision.count - with_detail,
        )

    def check(self, *, progress: OnProgress | None = None) -> CheckReport:
        return self._store.check(reporter("checking", progress))

    def backup(self, destination: str | os.PathLike[str]) -> None:
        back_up(self._store, folder_of(destination), _stages(None))

    def compact(self, *, progress: OnProgress | None = None) -> None:
        compact(self._store, _stages(progress))

    def verify_all_reads(self) -> None:
        """From now on, verify even the longest arrays before their first use."""
        self._store.verify_all_reads()

    def warm_up(self) -> None:
        """Load or compile the kernels and map the arrays now, so that no caller waits for that."""
        self.verify_all_reads()
        warm_up.run_kernels(self.collection.generation().palettes)
        for method in METHODS:
            self.query(warm_up.blocks(0), method=method)
        self.query_colors(["navy"])

    def close(self) -> None:
        self._store.close()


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
