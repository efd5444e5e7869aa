"""Describes the stored pictures again, when this release's features are later than the stored ones."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

from palettedb.collection.schema import outdated, remade_row
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Palettes
from palettedb.progress import reporter
from palettedb.threads import ordered_map
from palettedb_core.api import OnProgress
from palettedb_storage import Entry, Features, Generation, Store
from palettedb_storage.formats import CURRENT
from palettedb_storage.migration import older_format, require_room
from palettedb_storage.rebuild import rebuild, sole_rebuilder

log = logging.getLogger("palettedb.migration")


def is_outdated(store: Store) -> bool:
    """Whether its format or its features are an earlier release's."""
    with store.records() as records:
        return (
            records.format != CURRENT or records.stored_schema().features != store.features.schema().features
        )


def upgrade(store: Store, progress: OnProgress | None) -> None:
    """Returns when the features are this release's. If it is stopped, the next call carries on."""
    if not is_outdated(store):
        return
    schema = store.features.schema()
    if store.is_readonly:
        raise older_format(store, "was indexed by an earlier release")
    with sole_rebuilder(store, wait=True):
        with store.read() as reader:
            old = reader.generation
            schema.refuse_newer(old.schema)
            if old.schema.features == schema.features:  # another process has done it meanwhile
                return
            if not reader.revision.manifest.resumable:
                require_room(reader, schema)
            log.warning("Rebuilding the index of %s from its thumbnails", store.environment.path)
        new = upgraded(old, store.features)
        rebuild(store, new, lambda _: {}, remaker(old, new), reporter("rebuilding", progress), resumable=True)
    log.info("The index of %s is rebuilt", store.environment.path)


def upgraded(old: Generation, features: Features) -> Generation:
    """With these features, and with its own palettes as far as they were fitted and still fit."""
    built_in = features.first_palettes()
    kept = _still_fitting(old.palettes, built_in) if old.fitted else {}
    return replace(old, schema=features.schema(), palettes={**built_in, **kept}, fitted=bool(kept))


def remaker(old: Generation, new: Generation) -> Callable[[list[Entry]], Iterable[bytes]]:
    stale = outdated(old, new)
    return lambda entries: ordered_map(lambda entry: remade_row(entry, old, new, stale), entries)


def _still_fitting(fitted: Palettes, built_in: Palettes) -> dict[str, Array]:
    """Palettes whose names start alike were fitted together, and stay if all have their names and shapes."""

    def shapes(palettes: Palettes, like: str) -> dict[str, object]:
        prefix = like.partition(".")[0] + "."
        return {name: (each.dtype, each.shape) for name, each in palettes.items() if name.startswith(prefix)}

    return {name: each for name, each in fitted.items() if shapes(fitted, name) == shapes(built_in, name)}
