"""Brings the entries that a task needs to it, and puts them where the engine can search them."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from palettedb.kernels.compiling import Array
from palettedb_ray import described, stages
from palettedb_ray.census import Census, looked_up
from palettedb_ray.stages import PART, Dataset, Table
from palettedb_storage import Entry, Stored

_RECORD_BYTES = 300


class Arrived(NamedTuple):
    """A task's number, an entry for each of its `keys`, which are in order, and the other records of those.

    Each id has a number at its end, since the rows of a data set may share one.
    """

    task: int
    keys: Array
    entries: list[Entry]
    repeats: list[Stored]

    def share_of(self, rows: Array, tasks: Array) -> Array:
        """Of rows that begin with two keys, in order of `tasks`: this task's, with places in `entries`."""
        rows = rows[slice(*tasks.searchsorted([self.task, self.task + 1]))]
        places, is_here = looked_up(self.keys, rows[:, :2])
        return np.column_stack([places, rows[:, 2:]])[is_here.all(axis=1)]


def own_id(id: str) -> str:
    return id.rpartition("\0")[0]


def delivered(
    dataset: Dataset,
    census: Census,
    routes: Array,
    with_repeats: bool,
    work: Callable[..., Any],
    *arguments: Any,
) -> Dataset:
    """`routes` is (route, 2), in order: a key, and the number of a task. `work` takes what has `Arrived`."""
    keys, tasks = map(np.ascontiguousarray, routes.T)
    size = len(keys) * census.row_bytes + with_repeats * int(census.counts.sum()) * _RECORD_BYTES

    def run(table: Table, *arguments: Any) -> Any:
        return work(_arrived(table), *arguments)

    run.__name__ = work.__name__
    rows = stages.mapped(dataset, _route, census, keys, tasks, with_repeats)
    return stages.shuffled(rows, len(np.unique(tasks)), size, run, *arguments)


def _route(table: Table, census: Census, keys: Array, tasks: Array, with_repeats: bool) -> Any:
    table = described.pictures(table)
    own, is_first = table["key"].to_numpy(), census.is_first(table)
    starts = keys.searchsorted(own)
    counts = (keys.searchsorted(own, "right") - starts) * (is_first | with_repeats)
    rows = np.arange(len(own)).repeat(counts)
    parts = tasks[starts[rows] + np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]]
    for start in range(0, len(rows), len(own) or 1):  # a block's worth, since a row may go to many tasks
        some, column = rows[start : start + len(own)].tolist(), table["entry"]
        entries = [column[at].as_py() if is_first[at] else described.record_alone(column[at]) for at in some]
        yield pa.table(
            {
                PART: parts[start : start + len(own)],
                "key": own[some],
                "entry": pa.array(entries, pa.large_binary()),
            }
        )


def _arrived(table: Table) -> Arrived:
    rows = zip(table["key"].to_pylist(), map(described.entry_of, table["entry"]), strict=True)
    firsts, repeats, numbers = dict[int, Entry](), list[Stored](), count()
    for key, entry in sorted(rows, key=lambda row: (row[0], not row[1].row, _identity(row[1].record))):
        record = entry.record._replace(id=f"{entry.record.id}\0{next(numbers):08x}")
        if key in firsts:
            repeats.append(record)
        elif entry.row:  # or its first was deleted from a cluster during the run
            firsts[key] = entry._replace(record=record)
    return Arrived(table[PART][0].as_py(), np.array(list(firsts), np.int64), list(firsts.values()), repeats)


def _identity(record: Stored) -> Sequence[Any]:
    return record.id, record.digest, repr(record.metadata)
