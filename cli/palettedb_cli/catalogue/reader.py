"""A catalogue in CSV: the columns id and path, and any others as metadata."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from palettedb_cli.catalogue.columns import refuse_rounded_codes, text_column, typed_columns
from palettedb_cli.folders import FoundFile, found_at, id_start
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import as_text
from palettedb_core.tables import Table
from palettedb_core.validation import brief, check_field

_OWN_COLUMNS = ("id", "path")


class Catalogue(NamedTuple):
    """An empty cell is None among a row's fields. `kinds` says how each column was read."""

    files: list[FoundFile]
    fields: dict[str, dict[str, Any]]
    kinds: dict[str, str]


def read_catalogue(path: Path, prefix: str, texts: Sequence[str]) -> Catalogue:
    """All of it, so that a mistake in its last row stores nothing. The columns in `texts` stay text."""
    table = Table(path, _OWN_COLUMNS)
    table.refuse_repeats(table.columns)
    names = [check_field(name) for name in table.columns if name and name not in _OWN_COLUMNS]
    if unknown := [name for name in texts if name not in table.columns]:
        raise InvalidArgumentError(f"{path} has no column named {brief(unknown[0])}")
    rows: dict[str, tuple[str, dict[str, str]]] = {}
    for place, row in table.rows():
        if rows.setdefault(row["id"], (place, row))[1] != row:
            if "id" not in texts:  # rounding makes ids equal
                refuse_rounded_codes("id", {row["id"]: place})
            raise InvalidArgumentError(f"{place}: the id {brief(row['id'])} is on an earlier, different row")
    if not rows:
        raise InvalidArgumentError(f"{path} has a header but no rows")

    cells = {name: {row[name]: place for place, row in rows.values() if row[name]} for name in ("id", *names)}
    for name in (name for name in cells if name not in texts):
        refuse_rounded_codes(name, cells[name])
    typed = typed_columns({name: cells[name] for name in names if name not in texts}, table.delimiter)
    columns = {name: typed.get(name) or text_column(cells[name]) for name in names}
    catalogue = Catalogue([], {}, {name: column.kind for name, column in columns.items()})
    origin = as_text(path.parent.resolve())
    for _, row in rows.values():
        id, file = id_start(prefix) + row["id"], os.path.join(path.parent, os.path.expanduser(row["path"]))
        catalogue.files.append(
            found_at(id, file if os.path.lexists(file) else file.replace("\\", "/"), origin)
        )
        catalogue.fields[id] = {name: column.values.get(row[name]) for name, column in columns.items()}
    return catalogue
