"""A catalogue in CSV: the columns id and path, and any others as metadata."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from palettedb_cli.folders import Seen, id_start, seen_at
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import as_text
from palettedb_core.records import Scalar
from palettedb_core.tables import Table
from palettedb_core.validation import brief, check_field

_OWN_COLUMNS = ("id", "path")
_TRUTHS = {"true": True, "false": False}
_SPACES = " \u00a0\u202f'\u2019"  # between thousands
# No leading zero, and no more digits than a spreadsheet keeps: those are codes.
_NUMBERS = {
    point: re.compile(
        rf"[-\u2212]?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}}){{1,4}})([{point}]\d{{1,20}})?",
        re.ASCII,
    )
    for point, other in (".,", ",.")
}


class Catalogue(NamedTuple):
    """An empty cell is None among a row's fields. `kinds` says how each column was read."""

    files: list[Seen]
    fields: dict[str, dict[str, Any]]
    kinds: dict[str, str]


def read_catalogue(path: Path, prefix: str, as_texts: Sequence[str]) -> Catalogue:
    """All of it, so that a mistake in its last row stores nothing."""
    table = Table(path, _OWN_COLUMNS)
    table.refuse_repeats(table.columns)
    names = [check_field(name) for name in table.columns if name and name not in _OWN_COLUMNS]
    if unknown := [name for name in as_texts if name not in table.columns]:
        raise InvalidArgumentError(f"{path} has no column named {brief(unknown[0])}")
    rows: dict[str, tuple[str, dict[str, str]]] = {}
    for place, row in table.rows():
        if rows.setdefault(row["id"], (place, row))[1] != row:
            raise InvalidArgumentError(f"{place}: the id {brief(row['id'])} is on an earlier, different row")
    if not rows:
        raise InvalidArgumentError(f"{path} has a header but no rows")

    readers = {}
    for name in names:
        cells = {row[name]: place for place, row in rows.values() if row[name]}
        readers[name] = ("text", str) if name in as_texts else _reader(name, cells, table.delimiter)
    catalogue = Catalogue([], {}, {name: kind for name, (kind, _) in readers.items()})
    origin = as_text(path.parent.resolve())
    for _, row in rows.values():
        id, file = id_start(prefix) + row["id"], os.path.join(path.parent, row["path"])
        catalogue.files.append(
            seen_at(id, file if os.path.lexists(file) else file.replace("\\", "/"), origin)
        )
        catalogue.fields[id] = {
            name: read(row[name]) if row[name] else None for name, (_, read) in readers.items()
        }
    return catalogue


def _reader(name: str, cells: dict[str, str], delimiter: str) -> tuple[str, Callable[[str], Scalar]]:
    """A column has one type, which all of its cells must fit. `cells` tells where each is."""
    if cells and all(cell.lower() in _TRUTHS for cell in cells):
        return "true or false", lambda cell: _TRUTHS[cell.lower()]
    points = [point for point, number in _NUMBERS.items() if cells and all(map(number.fullmatch, cells))]
    if not points:
        return "text", str
    doubtful = [cell for cell in cells if "," in cell or ("." in cell and delimiter != ",")]
    if len(points) > 1 and doubtful:
        raise InvalidArgumentError(
            f"{cells[doubtful[0]]}: {doubtful[0]} in the column {brief(name)} may be "
            f"a fraction or thousands. Save it without separators of thousands, "
            f"or keep it as it is with --text {name}"
        )

    def number(cell: str) -> int | float:
        whole, _, fraction = cell.partition(points[0])
        digits = ("" if whole[0].isdigit() else "-") + re.sub(r"\D", "", whole)
        return float(f"{digits}.{fraction}") if fraction else int(digits)

    return "number", number
