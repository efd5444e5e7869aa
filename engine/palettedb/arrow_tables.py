"""Hits and groups as flat Arrow tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from palettedb.duplicates.leaks import value_text
from palettedb_core.errors import InvalidArgumentError, PictureError
from palettedb_core.extras import required
from palettedb_core.records import Value
from palettedb_core.results import DuplicateGroup, Hit, Hits, field_column, parts_as_json, roles
from palettedb_core.validation import brief

_FILE = {"path": "string", "file_size": "int64", "format": "string"}
_HIT = {"id": "string", "relation": "string", "score": "double", "is_copy": "bool", **_FILE}
_FRAMES = {"spans": "string", "pages": "string"}
_GROUP = {"group": "int64", "id": "string", "keeper": "string", "relation": "string", "role": "string"}
_MEMBER = {"width": "int64", "height": "int64", **_FILE, "reason": "string", "stays_because": "string"}


def table(
    result: Sequence[DuplicateGroup] | Hits | Sequence[Hits | PictureError] | Mapping[str, Hits],
    across: str | None = None,
) -> Any:
    """An Arrow table, with a row for each hit, or for each picture of each group.

    Of several queries' hits, the column `query` has the key in the mapping, or the place in the list.
    Groups have a column for the field in which they differ. `across` names it, in case there are none.
    """
    if isinstance(result, Mapping):
        return _of_hits(result.items(), "string")
    given: list[Any] = list(result) if isinstance(result, Iterable) else [None]
    if isinstance(result, Hits) or (given and all(isinstance(each, Hit) for each in given)):
        return _of_hits([(None, given)], "null").drop_columns("query")
    if all(isinstance(each, DuplicateGroup) for each in given):
        return _of_groups(
            given, across or next((name for it in roles(given) for name in it[2].metadata), None)
        )
    if all(isinstance(each, Hits | PictureError) for each in given):
        return _of_hits(((n, it) for n, it in enumerate(given) if isinstance(it, Hits)), "int64")
    raise InvalidArgumentError(f"table takes what a query or duplicates gave, not {brief(result)}")


def _of_groups(groups: Sequence[DuplicateGroup], across: str | None) -> Any:
    """The field in which they differ is a column of text."""
    types, rows = _GROUP | _MEMBER, list(roles(groups))
    columns: dict[str, list[Any]] = {
        "group": [number for number, *_ in rows],
        "keeper": [groups[number - 1].keeper for number, *_ in rows],
        "role": [role for _, role, _ in rows],
    }
    columns |= {name: [getattr(it, name) for *_, it in rows] for name in types.keys() - columns.keys()}
    if across is not None:
        types[name := field_column(across, types)] = "string"
        columns[name] = [value_text(it.metadata.get(across)) for *_, it in rows]
    return _typed(columns, types)


def _of_hits(answers: Iterable[tuple[Any, Sequence[Hit]]], query_type: str) -> Any:
    rows = [(query, hit) for query, hits in answers for hit in hits]
    types = {"query": query_type} | _HIT | _FRAMES
    columns = {name: [getattr(hit, name) for _, hit in rows] for name in _HIT}
    columns |= {name: [parts_as_json(getattr(hit, name)) for _, hit in rows] for name in _FRAMES}
    made = _typed(columns | {"query": [query for query, _ in rows]}, types)
    for field in dict.fromkeys(field for _, hit in rows for field in hit.metadata):
        values = [hit.metadata.get(field) for _, hit in rows]
        made = made.append_column(field_column(field, made.column_names), _array(values))
    return made


def _array(values: list[Value | None]) -> Any:
    """A field of several types is text."""
    pa, kinds = _pyarrow(), {type(each) for each in values if each is not None}
    if kinds <= {int, float} and len(kinds) == 2:
        return pa.array([each if each is None else float(each) for each in values])  # type: ignore[arg-type]
    is_uniform = len(kinds) == 1 and kinds <= {bool, int, float, str}
    return pa.array(values if is_uniform else list(map(value_text, values)))


def _typed(columns: Mapping[str, list[Any]], types: Mapping[str, str]) -> Any:
    pa = _pyarrow()
    return pa.table({name: pa.array(columns[name], kind) for name, kind in types.items()})


def _pyarrow() -> Any:
    with required("datasets", "a table"):
        import pyarrow
    return pyarrow
