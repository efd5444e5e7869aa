"""Cells whose type is stated and not inferred: text after a mark, and JSON under a heading that says so."""

import json
from collections.abc import Collection

from palettedb_cli.catalogue.columns import CellLocations, Column
from palettedb_cli.csv_output import TEXT_MARK, marked
from palettedb_core import strict_json
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.validation import brief, check_changes

_JSON = ":json"
JSON_ID = f"id{_JSON}"


def unmarked(cell: str) -> str:
    return cell.removeprefix(TEXT_MARK)


def marked_column(cells: Collection[str]) -> Column | None:
    """The column as text, if any of its cells is marked as that."""
    if not any(cell.startswith(TEXT_MARK) for cell in cells):
        return None
    return Column("text", {cell: unmarked(cell) for cell in cells})


def json_column(places: CellLocations) -> Column:
    values = {}
    for cell, place in places.items():
        try:
            values[cell] = check_changes({"cell": strict_json.loads(cell, "the cell")})["cell"]
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{place}: {error.message}") from None
    return Column("JSON", values)


def json_text(cell: str, place: str) -> str:
    """The string that a cell spells in JSON."""
    if not isinstance(text := strict_json.loads(cell, f"{place}: {brief(cell)}"), str):
        raise InvalidArgumentError(f"{place}: {brief(cell)} is not a JSON string")
    return text


def is_plain_heading(field: str) -> bool:
    """Whether a field's name can head a column as it is."""
    is_taken = field.lower() in ("id", "path", "pdq") or field.endswith(_JSON) or field.startswith('"')
    return not is_taken and field.isprintable() and marked(field.strip()) == field


def json_heading(field: str) -> str:
    return (field if is_plain_heading(field) else json.dumps(field)) + _JSON


def field_named(heading: str, place: str) -> str | None:
    """The field of a `json_heading`, and None for any other."""
    if not heading.endswith(_JSON):
        return None
    name = heading.removesuffix(_JSON)
    return json_text(name, place) if name.startswith('"') else name
