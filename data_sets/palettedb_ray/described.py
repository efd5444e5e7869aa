"""The described set: a row for each picture, with all that the verdict needs and no more.

A picture's *key* is the start of its file's digest. Keys only route rows; digests say what is identical.
"""

import hashlib
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from palettedb.collection.entries import picture_entry, take_all
from palettedb.collection.rows import lacks
from palettedb.collection.schema import first_generation, schema_of
from palettedb.duplicates.leaks import value_text
from palettedb.methods.copies.features.layout import FREQUENCIES, LENGTH
from palettedb_core.batches import batched
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, Item
from palettedb_core.validation import check_metadata
from palettedb_ray.stages import Table
from palettedb_storage import Entry, Generation, packing

LAYOUT = np.dtype([("copies.frame", "i1", FREQUENCIES**2), ("size.pixels", "<u4", 2)])
SCHEMA = pa.schema(
    {
        "key": pa.int64(),
        "rank": pa.int64(),  # the least of a key's rows stands for them all
        "value": pa.large_string(),  # of the field that leaks go across
        "failure": pa.large_binary(),  # pickled; such a row has nothing else
        "layouts": pa.large_binary(),  # a LAYOUT for each frame
        "entry": pa.large_binary(),
    }
)


@cache
def _generation() -> Generation:
    return first_generation(schema_of(["copies"]))


def generation(weights: Any = None) -> Generation:
    """That of every entry here, with a collection's tuning if there is any."""
    return replace(_generation(), weights=weights) if weights else _generation()


def of_items(items: Iterable[Item | Failure], across: str | None) -> Iterator[Table]:
    def entries() -> Iterator[Entry | Failure]:
        for taken in take_all(items):
            if isinstance(taken, Failure):
                yield taken
                continue
            assert taken.source
            try:
                entry, _ = picture_entry(taken.source, generation())
            except InvalidArgumentError as error:
                yield Failure(taken.item.id, error.reason, error.message)
            else:
                yield entry._replace(
                    record=entry.record._replace(
                        id=taken.item.id, metadata=check_metadata(taken.item.metadata)
                    )
                )

    return of_entries(entries(), across)


def of_entries(entries: Iterable[Entry | Failure], across: str | None) -> Iterator[Table]:
    rows = ({"failure": pickle.dumps(it)} if isinstance(it, Failure) else _row(it, across) for it in entries)
    for some in batched(rows, lambda row: len(row.get("entry", b"")), is_timed=False):
        yield pa.Table.from_pylist(some, SCHEMA)


def _row(entry: Entry, across: str | None) -> dict[str, Any]:
    record, schema = entry.record, generation().schema
    metadata = {name: it for name, it in record.metadata.items() if name == across}
    # A record of an earlier release may lack what another of the same file has.
    lacking = sum(lacks(entry, name, schema) for name in schema.features)
    return {
        "key": int.from_bytes(record.digest[:8]) >> 1,
        "rank": lacking << 56 | int.from_bytes(hashlib.sha256(record.id.encode()).digest()[:7]),
        "value": value_text(metadata.get(across or "")),
        "layouts": b"".join(map(_layout, (entry, *entry.later))),
        "entry": packing.pack_frames(
            (entry._replace(record=record._replace(metadata=metadata)), *entry.later)
        ),
    }


def _layout(frame: Entry) -> bytes:
    """Flat pictures share a layout of zeros, but are `same` only if equal. So each gets one of its own."""
    layout = np.zeros((), LAYOUT)
    for name, value in generation().schema.unpack(frame.row, list(LAYOUT.names or ())).items():
        layout[name] = value
    if not layout["copies.frame"].any():
        seed = hashlib.sha256(layout.tobytes() + frame.thumbnail).digest()
        bits = np.unpackbits(np.frombuffer(seed, np.uint8))[: FREQUENCIES**2]
        layout["copies.frame"] = np.where(bits, 1, -1) * (LENGTH // FREQUENCIES)
    return layout.tobytes()


def entry_of(packed: Any) -> Entry:
    """From a value of the column `entry`."""
    head, *later = packing.unpack_frames(packed.as_py())
    return head._replace(later=tuple(later))


def record_alone(packed: Any) -> bytes:
    """Such a value without its pictures, for a file that another row stands for."""
    return packing.pack_frames([Entry(entry_of(packed).record, b"", b"")])


def pictures(table: Table) -> Table:
    """The rows that are no failures."""
    return table.filter(table["key"].is_valid()) if table["key"].null_count else table
