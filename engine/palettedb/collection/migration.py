"""Brings the stored rows to another generation, as when this release's features are later than theirs.

Fitted palettes are kept by name and shape, so one that changes its meaning needs a new name.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from palettedb.collection.rows import remade_row
from palettedb.collection.schema import current, first_generation
from palettedb.collection.vector_schema import only_gains_vectors
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Palettes, Weights
from palettedb.progress import reporter
from palettedb.threads import ordered_map
from palettedb_core.api import OnProgress
from palettedb_storage import Entry, Generation, Store
from palettedb_storage.formats import CURRENT
from palettedb_storage.migration import older_format, require_room
from palettedb_storage.rebuild import Remake, rebuild, sole_rebuilder
from palettedb_storage.widening import widen

log = logging.getLogger("palettedb.migration")


def is_outdated(store: Store) -> bool:
    """Whether its format or its features are an earlier release's."""
    with store.records() as records:
        return records.format != CURRENT or (stored := records.stored_schema()) != current(stored)


def upgrade(store: Store, progress: OnProgress | None) -> None:
    """For one that `is_outdated`. If it is stopped, the next call carries on."""
    if store.is_readonly:
        raise older_format(store, "was indexed by an earlier release")
    with sole_rebuilder(store, wait=True):
        with store.read() as reader:
            old = reader.generation
            if old.schema == (schema := current(old.schema)):  # another process has done it meanwhile
                return
            if not reader.revision.manifest.resumable:
                require_room(reader, schema)
            log.warning("Rebuilding the index of %s from its thumbnails", store.environment.path)
        new = upgraded(old)
        rebuild(store, new, lambda _: {}, remaker(old, new), reporter("rebuilding", progress), resumable=True)
    log.info("The index of %s is rebuilt", store.environment.path)


def upgraded(old: Generation) -> Generation:
    """With this release's features, and with its own palettes as far as they were fitted and still fit."""
    built_in = first_generation(schema := current(old.schema)).palettes
    kept = _still_fitting(old.palettes, built_in) if old.fitted else {}
    return replace(old, schema=schema, palettes={**built_in, **kept}, fitted=bool(kept))


def remaker(old: Generation, new: Generation) -> Callable[[list[Entry]], Iterable[bytes]]:
    has_same_palettes = old.palettes_digest == new.palettes_digest
    return lambda frames: ordered_map(lambda it: remade_row(it, old.schema, new, has_same_palettes), frames)


def switch(
    store: Store,
    old: Generation,
    new: Generation,
    weights: Callable[[Generation], Mapping[str, Weights | None]],
    remake: Remake,
    progress: Callable[[int, int], None],
    resumable: bool = False,
) -> None:
    """As `rebuild`, which it spares a generation that only gains vectors."""
    if only_gains_vectors(old.schema, new.schema) and old.palettes_digest == new.palettes_digest:
        widen(store, new, weights)
    else:
        rebuild(store, new, weights, remake, progress, resumable)


def _still_fitting(fitted: Palettes, built_in: Palettes) -> dict[str, Array]:
    """Palettes whose names start alike were fitted together, and stay if all have their names and shapes."""

    def shapes(palettes: Palettes, like: str) -> dict[str, object]:
        prefix = like.partition(".")[0] + "."
        return {name: (each.dtype, each.shape) for name, each in palettes.items() if name.startswith(prefix)}

    return {name: each for name, each in fitted.items() if shapes(fitted, name) == shapes(built_in, name)}
