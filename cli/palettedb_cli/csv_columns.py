"""Gives each column of a catalogue one type, which all of its cells must fit, so that filters work on it."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from unicodedata import normalize

from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Scalar
from palettedb_core.validation import brief

_TRUTHS = {"true": True, "false": False}
_NO_VALUE = re.compile(r"n/?a|nan|null|-|#[a-z/0]+[!?]?", re.IGNORECASE)
_CURRENCY = re.compile(r" ?([$€£¥₹]) ?")
_NEGATIVE = re.compile(r"[-\u2212](.+)|\((.+)\)|(.+)-")
# No leading zero, and no more digits than a spreadsheet keeps: those are codes.
_NUMBERS = {
    point: re.compile(
        rf"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:[{other} '\u2019]\d{{3}}){{1,4}})"
        rf"(?:[{point}](\d{{1,20}}(?:[eE][-+]\d\d?)?))?",
        re.ASCII,
    )
    for point, other in (".,", ",.")
}
_DATES = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y")


class Column(NamedTuple):
    """`values` are by cell. A cell that is not among them has no value."""

    kind: str
    values: Mapping[str, Scalar]


def as_text(cells: Iterable[str], kind: str = "text") -> Column:
    return Column(kind, {cell: cell for cell in cells})


def typed(columns: Mapping[str, Mapping[str, str]], delimiter: str) -> dict[str, Column]:
    """Each column is given as its distinct cells, with where they are. One may settle another's 1,500."""
    valued = {
        name: [cell for cell in cells if not _NO_VALUE.fullmatch(cell)] for name, cells in columns.items()
    }
    numbers = {name: _readings(cells, _number, _NUMBERS) for name, cells in valued.items()}
    points = {point for readings in numbers.values() if len(readings) == 1 for point in readings}
    result = {}
    for name, cells in valued.items():
        readings, places = numbers[name], columns[name]
        if len(points) == 1 and len(readings) > 1:
            readings = {point: readings[point] for point in points}
        elif "." in readings and delimiter == "," and not any("," in cell for cell in cells):
            readings = {".": readings["."]}
        if readings and len({sign for cell in cells for sign in _CURRENCY.findall(cell)}) < 2:
            result[name] = Column("number", _only(readings, name, places, "a fraction or thousands"))
        elif dates := _readings(cells, _date, _DATES):
            result[name] = Column("date", _only(dates, name, places, "day or month first"))
        elif cells and all(cell.lower() in _TRUTHS for cell in cells):
            result[name] = Column("true or false", {cell: _TRUTHS[cell.lower()] for cell in cells})
        else:
            odd = [cell for cell in cells if not _readings([cell], _number, _NUMBERS)]
            is_surprise = 0 < len(odd) <= len(cells) / 2
            result[name] = as_text(places, f"text, because of {brief(odd[0])}" if is_surprise else "text")
    return result


def _readings(
    cells: list[str], read: Callable[[str, str], Scalar], ways: Iterable[str]
) -> dict[str, dict[str, Scalar]]:
    readings = {}
    for way in ways if cells else ():
        with suppress(ValueError):
            readings[way] = {cell: read(cell, way) for cell in cells}
    return readings


def _only(
    readings: Mapping[str, dict[str, Scalar]], name: str, places: Mapping[str, str], doubt: str
) -> dict[str, Scalar]:
    first, *others = readings.values()
    for cell in (cell for other in others for cell in first if first[cell] != other[cell]):
        raise InvalidArgumentError(
            f"{places[cell]}: {cell} in the column {brief(name)} may be {doubt}. Write numbers like 1500.5 "
            f"and dates like 2024-01-31, or keep the column as it is with --text {name}"
        )
    return first


def _number(cell: str, point: str) -> int | float:
    text = _CURRENCY.sub("", normalize("NFKC", cell), 1)
    if negative := _NEGATIVE.fullmatch(text):
        text = "".join(negative.groups(""))
    if not (parts := _NUMBERS[point].fullmatch(text)):
        raise ValueError(cell)
    whole = ("-" if negative else "") + re.sub(r"\D", "", parts[1])
    return float(f"{whole}.{parts[2]}") if parts[2] else int(whole)


def _date(cell: str, format: str) -> str:
    return datetime.strptime(cell, format).date().isoformat()
