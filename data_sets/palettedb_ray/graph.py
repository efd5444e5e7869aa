"""The pairs of keys, which alone reach the driver, and the tasks into which it cuts them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csgraph, csr_array

from palettedb.kernels.compiling import Array
from palettedb_ray import stages
from palettedb_ray.stages import Dataset, Table

_PAIRS = pa.schema({"key": pa.int64(), "other": pa.int64()})


def as_table(found: Iterable[tuple[int, Array]]) -> Table:
    """From each key with the keys that were found for it, among which it may be itself."""
    pairs = [(key, other) for key, others in found for other in others.tolist() if other != key]
    return table_of(pairs, _PAIRS)


def table_of(rows: Sequence[Sequence[int]], schema: Any) -> Table:
    return pa.table(list(np.array(rows, np.int64).reshape(-1, len(schema)).T), schema=schema)


def rows_in(dataset: Dataset, schema: Any = _PAIRS) -> Array:
    return np.column_stack([each.to_numpy() for each in stages.collected(dataset, schema).columns])


def distinct(rows: Array, but: Array | None = None) -> Array:
    """In order, whatever order they came in, and without some."""
    both = rows if but is None else np.concatenate([but, rows])
    order = np.lexsort(both.T[::-1])  # which is stable, so a row of `but` comes before its equals
    is_kept, both = order >= len(both) - len(rows), both[order]
    is_kept[1:] &= (both[1:] != both[:-1]).any(axis=1)
    kept: Array = both[is_kept]
    return kept


class Families(NamedTuple):
    """The connected components. `keys` are in order. By `ranks`, a family is together and neighbours near."""

    keys: Array
    labels: Array
    ranks: Array

    @classmethod
    def of(cls, pairs: Array, lone: Array | None = None) -> "Families":
        """`lone` keys are in it even without a pair."""
        keys = np.unique(pairs if lone is None else np.append(pairs, lone))
        if not len(keys):
            return cls(keys, keys, keys)
        first, second = keys.searchsorted(pairs).T
        edges = np.append(first, second), np.append(second, first)
        matrix = csr_array((np.ones(len(edges[0]), bool), edges), (len(keys), len(keys)))
        labels = csgraph.connected_components(matrix, directed=False)[1]
        visited = np.argsort(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
        return cls(keys, labels, np.argsort(np.lexsort((visited, labels))))

    def sizes(self) -> Array:
        """That of each key's family."""
        sizes: Array = np.bincount(self.labels)[self.labels]
        return sizes

    def places(self) -> Array:
        """Each key's rank within its family."""
        sizes = np.bincount(self.labels)
        places: Array = self.ranks - (np.cumsum(sizes) - sizes)[self.labels]
        return places

    def followers(self, crowd: int) -> Array:
        """The keys of all but the first, of each family that has so many."""
        keys: Array = self.keys[(self.sizes() >= crowd) & (self.places() > 0)]
        return keys
