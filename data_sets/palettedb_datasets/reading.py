"""A data set's rows as items for `index`, without the pictures that a collection has already."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Any

from palettedb_core import limits
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import CancelledError, PictureError
from palettedb_core.files import File
from palettedb_core.records import Failure, Item
from palettedb_core.rows import UniqueIds, picture_at, prefixed
from palettedb_datasets import names, parquet, samples
from palettedb_datasets.rows import Row, Wanted, failure_at
from palettedb_datasets.shards import Shard


@dataclass(frozen=True, slots=True)
class Reading:
    """How rows become items. `fields` are set on each."""

    picture_column: str | None = None
    id_column: str | None = None
    prefix: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)

    def stamp(self, shard: Shard) -> str:
        """Each row's stamp is this, a colon and its number. It begins with the shard's `edition`."""
        options = json.dumps([self.picture_column, self.id_column, self.prefix, self.fields], sort_keys=True)
        return f"{shard.edition}.{hashlib.sha256(options.encode()).hexdigest()[:8]}"

    def items(self, shard: Shard, known: Iterable[int] = ()) -> Iterator[Item | Failure]:
        """The items of the `known` rows have only an id. Nothing that is wrong with a shard raises."""
        wanted, stamp = Wanted(self.picture_column, self.id_column, frozenset(known)), self.stamp(shard)
        for row in _rows(shard, wanted):
            checkpoint()
            if isinstance(row, Failure):
                yield row
            elif row.picture is None:
                yield Item(prefixed(self.prefix, row.id))
            else:
                metadata = {**row.metadata, **self.fields}
                file = File("", f"{stamp}:{row.number}") if shard.version else None
                picture = picture_at(row.place, row.picture)
                yield Item(prefixed(self.prefix, row.id), picture, metadata, shard.origin, file)


class Tally:
    """Gives a set's items ids of their own, and takes out those that are known."""

    def __init__(self) -> None:
        self.ids, self.known = UniqueIds(), 0

    def fresh(self, items: Iterable[Item | Failure]) -> Iterator[Item | Failure]:
        for item in items:
            if isinstance(item, Failure):
                yield item
                continue
            id = self.ids(item.id)
            if item.image is None and item.description is None:
                self.known += 1
            else:
                yield replace(item, id=id)


def _rows(shard: Shard, wanted: Wanted) -> Iterator[Row | Failure]:
    readers = {names.PARQUET: parquet.rows_of, names.TAR: samples.rows_of_tar, names.ZIP: samples.rows_of_zip}
    read = readers.get(names.kind_of(shard.name) or "", _picture)
    if read is _picture and 0 in wanted.known:
        yield Row(0, shard.name, shard.name, None, {})
        return
    try:
        with shard.open() as file:
            yield from read(shard, file, wanted)
    except CancelledError:
        raise
    except Exception as error:  # each format and file system has errors of its own
        yield failure_at(shard.name, error)


def _picture(shard: Shard, file: IO[bytes], wanted: Wanted) -> Iterator[Row | Failure]:
    if shard.size > limits.FILE_BYTES:
        raise PictureError(f"it is larger than the limit of {limits.FILE_BYTES >> 20} MiB", "too_large")
    yield Row(0, shard.name, shard.name, file.read(), names.fields_of("", shard.name.rpartition("/")[0]))
