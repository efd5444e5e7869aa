"""A store on a folder or in an application's environment."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from palettedb_storage import environment, files, merge_policy, migration, staging
from palettedb_storage.layout import Progress, Stages
from palettedb_storage.manifest import Features, Manifest
from palettedb_storage.mapping import LmdbEnvironment, Map, Transaction
from palettedb_storage.store import Store
from palettedb_storage.writer import Writer


def unheard(stage: str) -> Progress:
    return lambda done, total: None


def open_store(
    path: Path,
    features: Features,
    create: bool,
    map_size: int,
    readonly: bool = False,
    stages: Stages = unheard,
) -> Store:
    """In this release's format, to which it migrates an earlier one."""
    initialise = partial(_initialise, features) if create and not readonly else None
    opened = environment.open_folder(path, map_size, initialise, writable=not readonly)
    return _ready(Store(opened, features, readonly), stages)


def open_store_as_stored(path: Path, features: Features) -> Store:
    """Read-only, in whatever format this or an earlier release wrote it."""
    store = Store(environment.open_folder(path, environment.MAP_SIZE, None, writable=False), features, True)
    try:
        with store.records() as records:
            features.current(records.stored_schema())
    except BaseException:
        store.close()
        raise
    return store


def attach_store(env: LmdbEnvironment, features: Features, stages: Stages = unheard) -> Store:
    return _ready(Store(environment.attach(env, partial(_initialise, features)), features), stages)


def _ready(store: Store, stages: Stages) -> Store:
    try:
        migration.migrate(store, stages)
        with store.records() as records:
            manifest = records.stored_manifest()
            store.features.current(records.stored_schema())
        if not store.is_readonly:
            store.tidy(manifest, merge=False)
            _remove_leftovers(store)
    except BaseException:
        store.close()
        raise
    return store


def _remove_leftovers(store: Store) -> None:
    """Of a killed backup or compaction."""
    if store.environment.is_attached:
        return
    staging.remove_abandoned(store.environment.path)
    data_file = files.real(store.environment.data_file)
    leftovers = [data_file.with_name(name) for name in (files.PARTIAL_FILE, files.SCRATCH_FILE)]
    if any(map(Path.exists, leftovers)):
        with files.locked(data_file, wait=False) as is_abandoned, suppress(OSError):
            for path in leftovers if is_abandoned else ():
                path.unlink(missing_ok=True)


def _initialise(features: Features, txn: Transaction, map: Map) -> None:
    first = features.first_generation()
    writer = Writer(txn, map, features, merge_policy.SIZES, Manifest(), first, may_build=False)
    writer.set_basis(first)
    writer.set_weights({})
    writer.finish()
