"""Gives a schema features that no row has yet, in one small commit where a rebuild would remake every row.

Each segment gets their columns with no rows, which stand for zeros, and flags that are all set.
"""

from collections.abc import Callable, Mapping

import numpy as np

from palettedb_storage.manifest import Generation
from palettedb_storage.store import Store


def widen(
    store: Store,
    generation: Generation,
    weights: Callable[[Generation], Mapping[str, Mapping[str, float] | None]],
) -> None:
    """As `rebuild`, for a generation that only adds features. Each one's boolean column marks its absence."""
    store.require_writable()
    store.prepare(schema := generation.schema)
    with store.write() as writer:
        writer.seal()  # the tail's rows are packed for the old schema
        for feature in schema.features.keys() - writer.generation.schema.features.keys():
            kinds = {name: schema.dtype[name] for name in schema.columns_of(feature)}
            empty = {name: np.zeros((0, *kind.shape), kind.base) for name, kind in kinds.items()}
            indexes = store.features.build(feature, empty, generation.palettes)
            for segment in writer.manifest.segments:
                flags = {
                    name: np.ones(segment.rows, bool) for name, kind in kinds.items() if kind.kind == "b"
                }
                writer.put_arrays(segment.group, {**empty, **indexes, **flags})
        writer.drop_groups([writer.generation.basis])
        writer.set_basis(generation)
        writer.set_weights(weights(writer.generation))
