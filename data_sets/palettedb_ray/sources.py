"""The items of a Ray Data set or of a data set's files, as a Ray Data set of pickled ones."""

import math
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import ray.data

from palettedb_core.batches import batched
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, Item
from palettedb_core.rows import Columns, origin_of, picture_at, prefixed, rows_in
from palettedb_core.validation import brief
from palettedb_datasets.reading import Reading
from palettedb_datasets.shards import Listing, Shard, listed
from palettedb_ray import stages
from palettedb_ray.stages import Dataset, Table

Source: TypeAlias = Any
"""A Ray Data set, or one or several paths and URLs."""
Work: TypeAlias = Callable[..., Iterable[Table]]
"""A task that takes some items, and its other arguments."""

_SAMPLE_ROWS = 16
_TASKS_A_CORE, _CORES_A_READER = 2, 4
_ITEMS_AT_ONCE = 256


def listing_of(source: Source) -> Listing | None:
    """None for a Ray Data set."""
    if isinstance(source, ray.data.Dataset):
        return None
    paths = source if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
        raise InvalidArgumentError(f"a data set is a Ray Data set, a path or a URL, not {brief(source)}")
    return listed(list(map(os.fspath, paths)))


def over_files(
    listing: Listing, reading: Reading, known: Mapping[str, list[int]], work: Work, *arguments: Any
) -> Dataset:
    """A task reads and describes whole shards, unless there are too few of those to keep every core busy."""
    sized = list(batched(listing.shards, lambda shard: shard.size, is_timed=False))
    tasks = [pickle.dumps([(each, known.get(reading.stamp(each), [])) for each in some]) for some in sized]
    shards = stages.tuned(
        ray.data.from_arrow([pa.table({"shards": pa.array([it], pa.large_binary())}) for it in tasks])
    )
    sizes = [sum(each.size for each in some) for some in sized]
    if max(sizes) * _TASKS_A_CORE * stages.cores() <= sum(sizes):
        return stages.mapped(shards, _read_and_describe, reading, work, *arguments)
    # Ray would keep half of the cores for readers that asked for one, though they mostly wait.
    readers = ray.data.TaskPoolStrategy(size=math.ceil(stages.cores() / _CORES_A_READER))
    read = stages.mapped(shards, _read, reading, num_cpus=0, compute=readers)
    return stages.mapped(read, _describe, work, *arguments)


def over_rows(dataset: Dataset, reading: Reading, work: Work, *arguments: Any) -> Dataset:
    sample = dataset.limit(_SAMPLE_ROWS).iter_batches(batch_size=None, batch_format="pyarrow")
    if not (rows := [row for table in sample for row in _rows_of(table)]):
        raise InvalidArgumentError("the data set has no rows")
    columns = Columns.of_rows(rows, reading.picture_column, reading.id_column)
    if columns.id is None:
        raise InvalidArgumentError(
            "a Ray Data set's rows have no order, so they need ids; name the id column"
        )
    return stages.mapped(stages.tuned(dataset), _describe_rows, columns, reading, work, *arguments)


def pickled(values: Iterable[object]) -> Iterator[Table]:
    for some in batched(map(pickle.dumps, values), len, _ITEMS_AT_ONCE, is_timed=False):
        yield pa.table({"pickled": pa.array(some, pa.large_binary())})


def unpickled(table: Table) -> Iterator[Any]:
    return (pickle.loads(each.as_buffer()) for each in table.column(0))


def _items(table: Table, reading: Reading) -> Iterator[Item | Failure]:
    shards: Iterable[tuple[Shard, Sequence[int]]] = (each for some in unpickled(table) for each in some)
    return (item for shard, known in shards for item in reading.items(shard, known))


def _read(table: Table, reading: Reading) -> Iterator[Table]:
    return pickled(_items(table, reading))


def _read_and_describe(table: Table, reading: Reading, work: Work, *arguments: Any) -> Iterable[Table]:
    return work(_items(table, reading), *arguments)


def _describe(table: Table, work: Work, *arguments: Any) -> Iterable[Table]:
    return work(unpickled(table), *arguments)


def _describe_rows(
    table: Table, columns: Columns, reading: Reading, work: Work, *rest: Any
) -> Iterable[Table]:
    def item_of(row: Mapping[str, Any]) -> Item | Failure:
        id = place = "a row"
        try:
            id = prefixed(reading.prefix, columns.id_in(row, ""))
            place = f"the row {brief(id)}"
            fields = columns.metadata_in(row)
            return Item(id, picture_at(place, row[columns.picture]), fields, origin_of(fields))
        except InvalidArgumentError as error:
            return Failure(id, error.reason, f"{place}: {error}")

    return work(map(item_of, _rows_of(table)), *rest)


def _rows_of(table: Table) -> Iterator[Mapping[str, Any]]:
    """`read_images` gives columns of arrays, which Arrow would turn into flat lists."""
    arrays = {name: table[name] for name in table.column_names if "tensor" in str(table[name].type).lower()}
    rest = table.drop_columns(list(arrays))
    pixels = {
        name: (it for chunk in column.chunks for it in _arrays_in(chunk)) for name, column in arrays.items()
    }
    return ({**row, **{name: next(each) for name, each in pixels.items()}} for row in rows_in(rest))


def _arrays_in(chunk: Any) -> Any:
    is_arrows = isinstance(chunk, pa.FixedShapeTensorArray)
    return chunk.to_numpy_ndarray() if is_arrows else chunk.to_numpy(zero_copy_only=False)
