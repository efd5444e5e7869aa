"""What a described set holds, and which of its rows take part in a search."""

import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from palettedb.kernels.compiling import Array
from palettedb_core.records import Failure
from palettedb_ray import described, stages
from palettedb_ray.stages import PART, Dataset, Table

_PART_ROWS, _ROW_BYTES = 2**20, 40
_REPEATS = pa.schema({"key": pa.int64(), "rank": pa.int64(), "rows": pa.int64()})
_NONE = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Census:
    """`repeated` has the keys of several rows, in order, with the least of their `ranks` and their count.

    Of the files that take part, only the `asking` are searched for, if any are, and no `hidden` one is found.
    """

    rows: int
    frames: int
    row_bytes: float
    values: set[str | None]  # some of the field's, and at least two if there are two
    repeated: Array
    ranks: Array
    counts: Array
    asking: Array | None = None
    hidden: Array = field(default_factory=lambda: _NONE)

    def is_first(self, table: Table) -> Array:
        """Whether each row stands for its file."""
        at, is_repeated = looked_up(self.repeated, table["key"].to_numpy())
        is_first = ~is_repeated
        is_first[is_repeated] = self.ranks[at[is_repeated]] == table["rank"].to_numpy()[is_repeated]
        return is_first

    def searched(self, table: Table) -> Table:
        table = described.pictures(table)
        return table.filter(self.is_first(table) & ~looked_up(self.hidden, table["key"].to_numpy())[1])

    def asks(self, keys: Array) -> Array:
        return np.ones(len(keys), bool) if self.asking is None else looked_up(self.asking, keys)[1]


def looked_up(ordered: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key is among some ordered ones, and whether it is there at all."""
    at = ordered.searchsorted(keys)
    return at, ordered.searchsorted(keys, "right") > at


def take(light: Dataset, size: int, on_failure: Callable[[Failure], None]) -> Census:
    """`light` is a described set of `size` bytes, without its entries."""
    totals = [row for table in stages.tables_of(stages.mapped(light, _totals)) for row in table.to_pylist()]
    failures = (pickle.loads(each) for row in totals for each in row["failures"])
    for failure in sorted(failures, key=lambda each: (each.id, each.message)):
        on_failure(failure)
    rows, frames = (sum(row[name] for row in totals) for name in ("rows", "frames"))
    repeats, parts = _REPEATS.empty_table(), math.ceil(rows / _PART_ROWS)
    if rows:
        found = stages.shuffled(stages.mapped(light, _counted, parts), parts, rows * _ROW_BYTES, _repeats)
        repeats = stages.collected(found, _REPEATS).sort_by("key")
    keys, ranks, counts = (each.to_numpy() for each in repeats.columns)
    return Census(
        rows, frames, size / max(rows, 1), {it for row in totals for it in row["values"]}, keys, ranks, counts
    )


def _totals(table: Table) -> Table:
    found, failures = described.pictures(table), table["failure"].drop_null().to_pylist()
    return pa.table(
        {
            "rows": [found.num_rows],
            "frames": [
                (pc.sum(pc.binary_length(found["layouts"])).as_py() or 0) // described.LAYOUT.itemsize
            ],
            "values": pa.array([pc.unique(found["value"])[:2].to_pylist()], pa.list_(pa.large_string())),
            "failures": pa.array([failures], pa.list_(pa.large_binary())),
        }
    )


def _counted(table: Table, parts: int) -> Table:
    """Counted in each block first, so that a million rows of one file do not all meet in one task."""
    table = described.pictures(table).select(["key", "rank"])
    counted = _by_key(table.append_column("rows", pa.array(np.ones(table.num_rows, np.int64))))
    return counted.append_column(PART, pa.array(counted["key"].to_numpy() % parts))


def _repeats(table: Table) -> Table:
    return (counted := _by_key(table)).filter(pc.greater(counted["rows"], 1))


def _by_key(table: Table) -> Table:
    counted = table.group_by("key", use_threads=False).aggregate([("rank", "min"), ("rows", "sum")])
    return pa.table([counted[name] for name in ("key", "rank_min", "rows_sum")], schema=_REPEATS)
