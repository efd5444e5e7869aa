"""Gives each column of a catalogue one type, which all of its cells must fit, so that filters work on it."""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from palettedb_cli.catalogue import numbers
from palettedb_cli.catalogue.dates import DateError, is_date, read_dates
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Scalar, Value
from palettedb_core.validation import brief

CellLocations: TypeAlias = Mapping[str, str]
"""A column's distinct cells, each with where it is."""

_SAMPLED = 1000
_TRUTHS = {"true": True, "false": False}
_NO_VALUE = re.compile(r"n/?a|<na>|na[nt]|null|-|#[a-z/0]+[!?]?", re.IGNORECASE)


class Column(NamedTuple):
    """A column's type in words, and the value of each cell's text. A cell that is not there has none."""

    kind: str
    values: Mapping[str, Value | None]


def text_column(cells: Iterable[str], kind: str = "text") -> Column:
    return Column(kind, {cell: cell for cell in cells})


def refuse_rounded_codes(name: str, places: CellLocations) -> None:
    if cell := numbers.rounded_code(name, places):
        remedy = "Save the column with all of its digits"
        raise _refusal(name, places, cell, f"looks like a code that a spreadsheet has rounded. {remedy}")


def typed_columns(columns: Mapping[str, CellLocations], delimiter: str) -> dict[str, Column]:
    """The type and values of each column. One column's decimal point may settle another's 1,500."""
    valued = {
        name: [cell for cell in cells if not _NO_VALUE.fullmatch(cell)] for name, cells in columns.items()
    }
    by_column = {name: numbers.readings(cells) for name, cells in valued.items()}
    points = {point for readings in by_column.values() if len(readings) == 1 for point in readings}
    result = {}
    for name, cells in valued.items():
        readings, places = by_column[name], columns[name]
        if len(points) == 1 and len(readings) > 1:
            readings = {point: readings[point] for point in points}
        elif "." in readings and delimiter == "," and not any("," in cell for cell in cells):
            readings = {".": readings["."]}
        if readings and numbers.has_one_currency(cells):
            result[name] = Column("number", _only(readings, name, places))
        elif cells and all(cell.lower() in _TRUTHS for cell in cells):
            result[name] = Column("true or false", {cell: _TRUTHS[cell.lower()] for cell in cells})
        elif _is_plain_text(cells):
            result[name] = text_column(places)
        elif dates := _dates(cells, name, places):
            result[name] = Column("date", dates)
        else:
            result[name] = text_column(places, _why_text(cells))
    return result


def _is_plain_text(cells: list[str]) -> bool:
    """Whether a sample has no number and no date. To parse a million cells would take a minute."""
    return not any(numbers.readings([cell]) or is_date(cell) for cell in cells[:: 1 + len(cells) // _SAMPLED])


def _only(
    readings: Mapping[str, Mapping[str, Scalar]], name: str, places: CellLocations
) -> Mapping[str, Scalar]:
    first, *others = readings.values()
    for cell in (cell for other in others for cell in first if first[cell] != other[cell]):
        raise _refusal(name, places, cell, "may be a fraction or thousands. Write numbers like 1500.5")
    return first


def _dates(cells: list[str], name: str, places: CellLocations) -> dict[str, str] | None:
    try:
        return read_dates(cells)
    except DateError as error:
        raise _refusal(name, places, error.cell, f"{error.cause}. Write dates like 2024-01-31") from None


def _why_text(cells: list[str]) -> str:
    """Names a cell that kept a column from being one of numbers or of dates."""
    odd = [cell for cell in cells if not numbers.readings([cell])]
    if not 0 < len(odd) <= len(cells) / 2:
        odd = [cell for cell in cells if not is_date(cell)] if any(map(is_date, cells)) else []
    return f"text, because of {brief(odd[0])}" if odd else "text"


def _refusal(name: str, places: CellLocations, cell: str, cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{places[cell]}: {cell} in the column {brief(name)} {cause}, "
        f"or keep the column as it is with --text {shlex.quote(name)}"
    )
