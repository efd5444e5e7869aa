"""Reads a catalogue: the columns id, path and pdq, and any others as metadata."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from palettedb_cli.catalogue.columns import (
    CellLocations,
    Column,
    refuse_rounded_codes,
    text_column,
    typed_columns,
)
from palettedb_cli.catalogue.literals import (
    JSON_ID,
    field_named,
    json_column,
    json_text,
    marked_column,
    unmarked,
)
from palettedb_cli.folders import FoundFile, found_at, id_start
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import as_text
from palettedb_core.tables import Table
from palettedb_core.validation import brief, check_field, check_pdq

_MOST_BYTES = 2**30  # about ten million hashes


class Row(NamedTuple):
    """A catalogue's row, with a path, a hash or both. `cells` are those of the metadata columns."""

    path: str
    pdq: str | None
    cells: tuple[str, ...]


class Catalogue(NamedTuple):
    """A whole file's rows by id, and its metadata columns by field."""

    path: Path
    rows: Mapping[str, Row]
    columns: Mapping[str, Column]

    def fields(self, id: str) -> dict[str, Any]:
        """A row's metadata, with None for an empty cell."""
        pairs = zip(self.columns.items(), self.rows[id].cells, strict=True)
        return {name: column.values.get(cell) for (name, column), cell in pairs}

    def files(self) -> list[FoundFile]:
        """The files that rows name, with the catalogue's folder as their origin."""
        found, origin = [], as_text(self.path.parent.resolve())
        for id, row in self.rows.items():
            if row.path:
                file = os.path.join(self.path.parent, os.path.expanduser(row.path))
                found.append(found_at(id, file if os.path.lexists(file) else file.replace("\\", "/"), origin))
        return found


def open_table(path: Path) -> Table:
    return Table(path, ("id", "path"), or_else="pdq", most_bytes=_MOST_BYTES)


def needs_hashes(table: Table) -> bool:
    """Whether a table with a pdq column has a row that is nothing without it."""
    return not {"id", "path"}.issubset(table.columns) or not all(row["path"] for _, row in table.rows(()))


def read_catalogue(table: Table, prefix: str, texts: Sequence[str], with_hashes: bool) -> Catalogue:
    """Every row, so that a mistake in the last stores nothing. The columns in `texts` stay text.

    `with_hashes` takes the pdq column for hashes and not for metadata, and reads the literals of an export.
    """
    table.refuse_repeats(table.columns)
    if unknown := [name for name in texts if name not in (*table.columns, *table.headings)]:
        raise InvalidArgumentError(f"{table.path} has no column named {brief(unknown[0])}")
    own = ("", "id", "path", *((JSON_ID, "pdq") if with_hashes else ()))
    headings = {name: it for name, it in zip(table.columns, table.headings, strict=True) if name not in own}
    places: dict[str, dict[str, str]] = {name: {} for name in headings}
    rows: dict[str, Row] = {}
    odd_ids, start = {}, id_start(prefix)
    for place, cells in table.rows(() if with_hashes else None):
        pdq = _hash_in(cells, place) if with_hashes else None
        id = _id_in(cells, pdq, place) if with_hashes else cells["id"]
        row = Row(cells.get("path", ""), pdq, tuple(cells[name] for name in headings))
        if "+" in id and id == cells.get("id") and "id" not in texts:
            odd_ids[id] = place
        if rows.setdefault(start + id, row) != row:
            refuse_rounded_codes("id", odd_ids)  # rounding makes ids equal
            remedy = "" if "id" in cells else ". Give the file an id column"
            raise InvalidArgumentError(f"{place}: the id {brief(id)} is on an earlier, different row{remedy}")
        for name, cell in zip(headings, row.cells, strict=True):
            if cell:
                places[name].setdefault(cell, place)
    if not rows:
        raise InvalidArgumentError(f"{table.path} has a header but no rows")
    refuse_rounded_codes("id", odd_ids)
    by_heading = {headings[name]: cells for name, cells in places.items()}
    kept = {heading for name, heading in headings.items() if name in texts or heading in texts}
    return Catalogue(table.path, rows, _columns(table, by_heading, kept, with_hashes))


def _hash_in(cells: Mapping[str, str], place: str) -> str | None:
    if not cells["pdq"] and cells.get("path"):
        return None
    try:
        return check_pdq(unmarked(cells["pdq"]))
    except InvalidArgumentError as error:
        cause = error.message if cells["pdq"] else "the row has neither a path nor a pdq hash"
        raise InvalidArgumentError(f"{place}: {cause}") from None


def _id_in(cells: Mapping[str, str], pdq: str | None, place: str) -> str:
    """A row's id. In a list without that column, it is the hash."""
    if JSON_ID in cells:
        id = json_text(cells[JSON_ID], place)
    else:
        id = unmarked(cells["id"]) if "id" in cells else pdq or ""
    if not id:
        raise InvalidArgumentError(f"{place}: the row has no id")
    return id


def _columns(
    table: Table, places: Mapping[str, CellLocations], texts: set[str], with_literals: bool
) -> dict[str, Column]:
    """The columns by field, in the order of `places`, which is by heading."""
    fields, stated = {heading: heading for heading in places}, {}
    for heading, cells in places.items():
        if heading in texts:
            stated[heading] = (with_literals and marked_column(cells)) or text_column(cells)
        elif with_literals and (field := field_named(heading, str(table.path))) is not None:
            fields[heading], stated[heading] = field, json_column(cells)
        elif with_literals and (column := marked_column(cells)):
            stated[heading] = column
        else:
            refuse_rounded_codes(heading, cells)
    if len(set(fields.values())) < len(fields):
        raise InvalidArgumentError(f"{table.path} has a field both as plain cells and as JSON")
    inferred = typed_columns({name: it for name, it in places.items() if name not in stated}, table.delimiter)
    return {check_field(field): (stated | inferred)[heading] for heading, field in fields.items()}
