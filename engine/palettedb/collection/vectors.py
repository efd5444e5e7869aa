"""A caller's named vectors: their names in the schema, and their places in a record's first row."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np

from palettedb.collection.record_store import RecordStore
from palettedb.collection.rows import lacks, with_vectors
from palettedb.collection.vector_schema import vector_lengths, with_vector_names
from palettedb.kernels.compiling import Array
from palettedb.methods.vectors import column_of, unit_of
from palettedb.methods.vectors.feature import NAMED
from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.records import Vector, Vectors
from palettedb_core.vectors import check_vector
from palettedb_storage import Entry, Schema

Units: TypeAlias = Mapping[str, Array | None]
"""Vectors by name, as a row holds them. None removes one."""


def units_of(checked: Vectors | None) -> Units:
    return {name: None if each is None else unit_of(each) for name, each in (checked or {}).items()}


def checked_unit(vector: Vector) -> Array:
    """Of a query. An array is converted faster than the list that its check gives."""
    checked = check_vector(vector)
    return unit_of(vector if isinstance(vector, np.ndarray) else checked)


def new_names(schema: Schema, given: Iterable[Units]) -> dict[str, int]:
    """Each with the length of its first vector. What is going to be refused leaves no name behind."""
    lengths = known = vector_lengths(schema)
    for units in given:
        if new := {name: len(it) for name, it in units.items() if it is not None and name not in lengths}:
            lengths = lengths if _refusal(units, lengths | new, known) else lengths | new
    return {name: length for name, length in lengths.items() if name not in known}


def add_names(records: RecordStore, lengths: Mapping[str, int]) -> None:
    """Outside the write lock. Another writer may be quicker, with another length."""
    if lengths:
        records.change_schema(partial(with_vector_names, lengths), None, wait=True)


def _refusal(
    units: Units, lengths: Mapping[str, int], known: Mapping[str, int]
) -> InvalidArgumentError | None:
    for name, unit in units.items():
        if unit is None and name not in lengths:
            return unknown_name(name, known)
        if name not in lengths or len(lengths) > limits.VECTOR_NAMES:
            return LimitError(f"{name!r} would be past the limit of {limits.VECTOR_NAMES} names of vectors")
        if unit is not None and len(unit) != lengths[name]:
            return wrong_length(name, len(unit), lengths[name])
    return None


def unknown_name(name: str, known: Iterable[str]) -> InvalidArgumentError:
    has = f"it has {', '.join(map(repr, known))}" if known else "it has none"
    return InvalidArgumentError(
        f"this collection has no vectors named {name[:200]!r}; {has}", "missing_feature"
    )


def wrong_length(name: str, length: int, expected: int) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"the vector has {length:,} numbers, and those named {name!r} have {expected:,}"
    )


def require_fitting(units: Units, schema: Schema) -> None:
    """Under the write lock, after `add_names`."""
    known = vector_lengths(schema)
    new = {name: len(it) for name, it in units.items() if it is not None and name not in known}
    if error := _refusal(units, known | new, known):
        raise error
    if new:  # it has been dropped since
        raise unknown_name(min(new), known)


def units_in(head: Entry | None, schema: Schema) -> Units:
    """With None for each name that the record lacks."""
    return {
        name: schema.unpack(head.row, [column := column_of(NAMED + name)])[column]
        if head and not lacks(head, NAMED + name, schema)
        else None
        for name in vector_lengths(schema)
    }


def with_units(head: Entry, units: Units, schema: Schema) -> Entry:
    return with_vectors(head, {NAMED + name: unit for name, unit in units.items()}, schema)
