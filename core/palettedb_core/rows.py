"""A table's rows as items. Arrow, pandas, Polars and Hugging Face's tables are read without an import."""

import io
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Number
from os import PathLike
from typing import Any, Protocol, Self

from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.inputs import is_picture_value, without_wrapping
from palettedb_core.records import Failure, Item, Scalar, Value
from palettedb_core.scalars import is_list, plain
from palettedb_core.signatures import signature_of
from palettedb_core.validation import brief, check_id, check_metadata, check_scalar

SPLIT = "split"  # the field that says which part of a data set a picture is in
_PICTURE_NAMES = ("image", "img", "picture", "photo", "jpg", "jpeg", "png", "webp", "bytes", "content")
_PATH_NAMES = ("file_name", "filename", "path", "file", "image_path")
_ID_NAMES = ("id", "image_id", "img_id", "key", "__key__", "uid", "uuid", *_PATH_NAMES)
_ROWS_AT_ONCE = 64
_LONGEST_LIST = 100  # a longer one holds tokens or an embedding, by which nobody filters


class Tabular(Protocol):
    """An Arrow table or a data frame, named without importing its library."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True, slots=True)
class Columns:
    """Those of a table that hold its pictures and, if any does, their ids."""

    picture: str
    id: str | None

    @classmethod
    def among(
        cls, names: Sequence[str], pictures: Collection[str], picture: str | None, id: str | None
    ) -> Self:
        """The named ones, or else those that are found. `pictures` are of a type that can hold one."""
        for name in filter(None, (picture, id)):
            if name not in names:
                raise InvalidArgumentError(f"there is no column {brief(name)} among {_listed(names)}")
        usual = [name for name in pictures if name.lower() in _PICTURE_NAMES]
        if len(found := [picture] if picture else usual or list(pictures)) != 1:
            what = (
                f"the columns {_listed(found)} may all hold" if found else f"none of {_listed(names)} holds"
            )
            raise InvalidArgumentError(f"{what} pictures; name the picture column")
        if id is None:
            by_name = {name.lower(): name for name in names if name not in pictures}
            id = next((by_name[name] for name in _ID_NAMES if name in by_name), None)
        return cls(found[0], id or None)

    @classmethod
    def of_rows(cls, rows: Sequence[Mapping[str, Any]], picture: str | None, id: str | None) -> Self:
        """By the values of a few rows. Where none is a picture, a column of paths will do."""
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        pictures = [name for name in names if any(_shows_a_picture(name, row.get(name)) for row in rows)]
        named = [name for name in names if name.lower() in (*_PICTURE_NAMES, *_PATH_NAMES)]
        paths = [name for name in named if any(isinstance(row.get(name), str | PathLike) for row in rows)]
        return cls.among(names, pictures, picture or (None if pictures else next(iter(paths), None)), id)

    def id_in(self, row: Mapping[str, Any], otherwise: str) -> str:
        if self.id is None:
            return otherwise
        if (id := plain(row.get(self.id))) is None:
            raise InvalidArgumentError(f"the column {brief(self.id)} has no id")
        if isinstance(id, float) and id.is_integer():  # as pandas makes of whole numbers with a gap
            id = int(id)
        return check_id(id.hex() if isinstance(id, bytes) else str(id))

    def metadata_in(self, row: Mapping[str, Any]) -> dict[str, Value]:
        others = {name: value for name, value in row.items() if name not in (self.picture, self.id)}
        if is_picture_value(value := row.get(self.picture)):
            others.setdefault("path", value.get("path"))
        return plain_fields(others)


def plain_fields(fields: Mapping[str, Any]) -> dict[str, Value]:
    """Those that are text, numbers, dates, or short lists of words or whole numbers, as far as they fit."""
    kept: dict[str, Any] = {}
    for name, value in fields.items():
        if not name or name.startswith("$"):
            continue
        if not is_list(value):
            kept[name] = _scalar(value, name)
        elif len(value) <= _LONGEST_LIST and all(isinstance(plain(each), str | int | None) for each in value):
            kept[name] = [_scalar(each, name) for each in value]
    while True:
        try:
            return check_metadata(kept)
        except LimitError:  # a page of text must not cost the row its picture
            del kept[max(kept, key=lambda name: len(name) + len(str(kept[name])))]


def _scalar(value: object, name: str) -> Scalar | None:
    """A number that a field cannot hold, such as a hash of 64 bits, is kept as text."""
    if isinstance(value, str):
        return value
    try:
        return check_scalar(value, name)
    except InvalidArgumentError:
        return str(value) if isinstance(value, Number | uuid.UUID) else None


class UniqueIds:
    """Gives an id that comes again a number, as in `7#2`, so that no row replaces another."""

    def __init__(self) -> None:
        self._seen, self.repeats = Counter[str](), 0

    def __call__(self, id: str) -> str:
        self.repeats += id in self._seen
        while id in self._seen:
            self._seen[id] += 1
            id = f"{id}#{self._seen[id]}"
        self._seen[id] = 1
        return id


def items_of(
    table: Tabular | Iterable[Mapping[str, Any]],
    *,
    picture_column: str | None = None,
    id_column: str | None = None,
    prefix: str = "",
) -> Iterator[Item | Failure]:
    """A table's rows for `index`, with the other plain columns as metadata. A bad row is a Failure.

    Without an id column, ids are the rows' numbers. A `prefix` and a slash begin each.
    """
    rows = rows_in(table)
    if not (first := list(islice(rows, _ROWS_AT_ONCE))):
        return
    columns, unique = Columns.of_rows(first, picture_column, id_column), UniqueIds()
    # Every table has a row 0, and one must not replace another's.
    origin = "" if columns.id or prefix else f"table:{uuid.uuid4().hex}"
    for number, row in enumerate(chain(first, rows)):
        place = f"row {number}"
        try:
            id = unique(prefixed(prefix, columns.id_in(row, str(number))))
            fields = columns.metadata_in(row)
            yield Item(id, picture_at(place, row.get(columns.picture)), fields, origin or origin_of(fields))
        except InvalidArgumentError as error:
            yield Failure(place, error.reason, f"{place}: {error}")


def as_items(given: Iterable[Item | Failure] | Tabular) -> Iterable[Item | Failure]:
    """What `index` was given."""
    if hasattr(given, "__arrow_c_stream__") or hasattr(given, "itertuples") or hasattr(given, "column_names"):
        return items_of(given)  # type: ignore[arg-type]
    if not isinstance(given, Iterable):
        raise InvalidArgumentError(f"index takes a list of Item(id, image, metadata), not {brief(given)}")
    return given


def origin_of(fields: Mapping[str, Value]) -> str:
    """That of a row with an id. Each split may have that id, and one must not replace another's."""
    return f"{SPLIT}:{fields[SPLIT]}" if SPLIT in fields else ""


def prefixed(prefix: str, id: str) -> str:
    return f"{prefix.rstrip('/')}/{id}" if prefix else id


def picture_at(place: str, value: Any) -> Any:
    """An image argument whose errors name its place."""
    if not (_is_picture(value := without_wrapping(value)) or isinstance(value, str | PathLike)):
        raise InvalidArgumentError("it has no picture", "not_a_picture")
    if isinstance(value, bytes):
        value = io.BytesIO(value)
        value.name = place
    return value


def rows_in(table: Any) -> Iterator[Mapping[str, Any]]:
    """Each row by column, converting only a few at a time."""
    if hasattr(table, "itertuples"):
        levels = [name for name in table.index.names if name is not None and name not in table.columns]
        frame = table.reset_index(levels) if levels else table
        names = list(map(str, frame.columns))
        return (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))
    if hasattr(table, "iter_rows"):
        return map(_checked, table.iter_rows(named=True))
    if isinstance(table, Mapping) and hasattr(table, "column_names"):  # Hugging Face's, of its splits
        return ({SPLIT: str(name), **row} for name, split in table.items() for row in rows_in(split))
    if hasattr(table, "with_format") and hasattr(table, "iter"):  # which would decode each picture itself
        return chain.from_iterable(map(rows_in, table.with_format("arrow").iter(_ROWS_AT_ONCE)))
    if hasattr(table, "read_next_batch"):
        return chain.from_iterable(map(rows_in, table))
    if hasattr(table, "to_pylist"):
        parts = (table.slice(start, _ROWS_AT_ONCE) for start in range(0, len(table), _ROWS_AT_ONCE))
        return chain.from_iterable(map(_converted, parts))
    return map(_checked, table if isinstance(table, Iterable) else [table])


def _converted(part: Any) -> Iterable[Mapping[str, Any]]:
    """Text that is not UTF-8, or a date past Python's, is a missing value."""

    def value(cell: Any) -> Any:
        with suppress(ValueError, OverflowError):
            return cell.as_py()

    columns = [list(map(value, each)) for each in part.columns]
    return (dict(zip(part.column_names, row, strict=True)) for row in zip(*columns, strict=True))


def _checked(row: object) -> Mapping[str, Any]:
    if not isinstance(row, Mapping):
        raise InvalidArgumentError(
            f"a table is an Arrow table, a data frame, or rows by column, and no row is {brief(row)}"
        )
    return row


def _is_picture(value: object) -> bool:
    if hasattr(type(value), "__array_interface__"):
        return len(getattr(value, "shape", (0, 0))) >= 2
    return isinstance(value, bytes | bytearray | memoryview) or is_picture_value(value)


def _shows_a_picture(column: str, value: object) -> bool:
    """Bytes may as well be a hash."""
    if isinstance(value, bytes) and column.lower() not in _PICTURE_NAMES:
        return signature_of(value) is not None
    return _is_picture(value)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(brief, names[:30]))
