"""Proposes the pairs that may be edits. No key brings those together, so each picture meets every partition.

A partition has the indexes and the columns of some pictures, and no thumbnail. A machine maps it once.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ray

from palettedb.collection.rows import stored_picture
from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.methods.copies import COPY_FEATURE
from palettedb.methods.copies.pairs import SAME_COLUMNS, promising, shortlist_arrays
from palettedb_core.relations import EDITED
from palettedb_ray import described, graph, stages
from palettedb_ray.census import Census, looked_up
from palettedb_ray.stages import PART, Dataset, Table

SEGMENT_FRAMES = 16_384  # on average, since keys are shared out by their remainder
SEGMENTS = 8  # in a partition
_ALIGNMENT, _ROWS_AT_ONCE = 64, 1024
_KEYS = "keys"


def built(dataset: Dataset, census: Census) -> list[list[Any]]:
    """For each partition, Ray's references to its blocks."""
    segments, partitions = math.ceil(census.frames / SEGMENT_FRAMES), []
    for wanted in np.array_split(np.arange(segments), math.ceil(segments / SEGMENTS)):
        rows = stages.mapped(dataset, _columns, census, segments, wanted)
        size = len(wanted) * census.frames / segments * described.generation().schema.dtype.itemsize
        partitions.append(
            stages.materialized(stages.shuffled(rows, len(wanted), size, _build)).to_arrow_refs()
        )
    return partitions


def proposed(dataset: Dataset, partitions: list[list[Any]], census: Census) -> Array:
    """(pair, 2): the key of a file, and that of one which lines up with it."""
    return np.concatenate([graph.rows_in(stages.mapped(dataset, _search, census, it)) for it in partitions])


def _columns(table: Table, census: Census, segments: int, wanted: Array) -> Table:
    table = census.searched(table)
    table = table.filter(np.isin(table["key"].to_numpy() % segments, wanted))
    entries = list(map(described.entry_of, table["entry"]))
    keys = table["key"].to_numpy().repeat([1 + len(each.later) for each in entries])
    rows = pa.array([frame.row for each in entries for frame in (each, *each.later)], pa.large_binary())
    return pa.table({PART: keys % segments, "key": keys, "row": rows})


def _build(table: Table) -> Iterator[Table]:
    """A row for each array of each segment."""
    order = pc.sort_indices(table, [("key", "ascending"), ("row", "ascending")]).to_numpy()
    for start in range(0, len(order), SEGMENT_ROWS):
        arrays = _segment(table["row"], at := order[start : start + SEGMENT_ROWS])
        arrays[_KEYS] = table["key"].to_numpy()[at]
        while arrays:
            name, array = arrays.popitem()
            stated = json.dumps([table[PART][0].as_py(), start, name, array.dtype.str, array.shape])
            padded = array.tobytes() + bytes(-array.nbytes % _ALIGNMENT)
            yield pa.table({"stated": [stated], "data": pa.array([padded], pa.large_binary())})


def _segment(packed: Any, order: Array) -> dict[str, Array]:
    dtype = described.generation().schema.dtype
    names = {*COPY_FEATURE.columns, *SAME_COLUMNS}
    columns = {name: np.empty(len(order), dtype[name]) for name in sorted(names)}
    for start in range(0, len(order), _ROWS_AT_ONCE):
        some = order[start : start + _ROWS_AT_ONCE].tolist()
        rows = np.frombuffer(b"".join(packed[at].as_buffer() for at in some), dtype)
        for name, column in columns.items():
            column[start : start + len(rows)] = rows[name]
    return columns | shortlist_arrays(columns.__getitem__, EDITED)


def _mapped(blocks: list[Any]) -> tuple[View, Array]:
    """The partition in Ray's shared memory, and the key of each of its rows."""
    by_place = defaultdict[tuple[int, int], dict[str, Array]](dict)
    for block in (each for each in ray.get(blocks) if each.num_rows):
        for stated, data in zip(block["stated"].to_pylist(), block["data"], strict=True):
            part, start, name, dtype, shape = json.loads(stated)
            by_place[part, start][name] = np.frombuffer(data.as_buffer(), dtype, math.prod(shape)).reshape(
                shape
            )
    arrays = [by_place[each] for each in sorted(by_place)]
    keys = np.concatenate([np.zeros(0, np.int64), *(each[_KEYS] for each in arrays)])
    return View.whole(Segments(arrays, [len(each[_KEYS]) for each in arrays])), keys


def _search(table: Table, census: Census, blocks: list[Any]) -> Table:
    table = census.searched(table)
    table = table.filter(census.asks(table["key"].to_numpy()))
    if not table.num_rows:
        return graph.as_table([])
    index, keys = _mapped(blocks)
    if not (index := index.only(~looked_up(census.hidden, keys)[1])).count:
        return graph.as_table([])

    def found_by(key: int, packed: Any) -> Iterator[tuple[int, Array]]:
        for frame in ((entry := described.entry_of(packed)), *entry.later):
            yield key, keys[promising(stored_picture(frame), index, lambda rows: keys[rows] != key)]

    asked = zip(table["key"].to_pylist(), table["entry"], strict=True)
    return graph.as_table(each for key, packed in asked for each in found_by(key, packed))
