"""Reads a catalogue's column of dates, however they are spelt, as ISO text."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from unicodedata import normalize

from palettedb_core.times import time_in

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: n for n, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
# How months begin in the languages of western Europe.
_FOREIGN_MONTH = re.compile(
    r"j[aä]n|ene|gen|f[eé][bv]|m[aä]a?r|mrt|a[pbv]r|ma[iyg]|mei|ju[nli]|giu|lug|a[ugo][goû]|se[pt]|o[cktu]t|nov|d[eéi][cz]"
)
_CENTURY_UNKNOWN = range(30, 69)  # Excel reads these years as 19xx, and POSIX as 20xx

_FLAGS = re.ASCII | re.IGNORECASE
_FILLERS = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b\.?|(?<=\d)(st|nd|rd|th)\b|\b(at|of)\b|,", _FLAGS
)
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)?", _FLAGS)
_DOTTED_TIME = re.compile(r"(?<=\d\d) (\d\d?)\.(\d\d)$")
_TIME = re.compile(
    r"(?:(?<=\d)T| )(?P<hour>\d\d?)(?=:| ?[ap]\.?m\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?: ?(?P<zone>[a-z]+))?"
    r"(?: ?(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?: \(.*\)| [a-z]+)?)?",
    _FLAGS,
)
_LONG_YEAR = r"[12]\d{3}|9999"  # which stands for "no end"
_YEAR, _DAY, _NAME = rf"(?P<year>{_LONG_YEAR}|\d\d)", r"(?P<day>\d\d?)", r"(?P<month>[^\W\d_]{3,})\.?"
_WHOLE_YEAR, _GAP = r"(?P<year>[12]\d{3})", r"(?:[-/]|\.? )"
_YEAR_FIRST = re.compile(
    r"(1[5-9]\d\d|2[01]\d\d|9999)(?:[-/:年]|\. ?)(\d\d?)(?:(?:[-/:月]|\. ?)(\d\d?)[.日]?)"
)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/]|\. ?)(\d\d?)\2({_LONG_YEAR}|\d\d)")
_OTHERS = [
    re.compile(pattern)
    for pattern in (
        f"{_DAY}{_GAP}?{_NAME}{_GAP}?{_YEAR}",
        f"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
        f"{_WHOLE_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}",
        f"{_NAME}{_GAP}{_WHOLE_YEAR}",
        rf"(?P<month>0[1-9]|1[0-2])[/.]{_WHOLE_YEAR}",
        rf"{_WHOLE_YEAR}-(?P<month>0[1-9]|1[0-2])",
        f"{_DAY}{_GAP}{_NAME}",
        f"{_NAME}{_GAP}{_DAY}",
    )
]


class DateError(ValueError):
    """Why a cell of a column of dates cannot be stored as one. `cause` goes on from the cell."""

    def __init__(self, cell: str, cause: str) -> None:
        self.cell, self.cause = cell, cause


class _Date(NamedTuple):
    """A cell that looks like a date: its ISO text for each order of day, month and year that gives one."""

    readings: Mapping[str, str]
    doubt: str = ""
    may_be_version: bool = False


def is_date(cell: str) -> bool:
    """Whether a cell looks like a date, though it may not be readable."""
    return _date(cell) is not None


def read_dates(cells: Sequence[str]) -> dict[str, str] | None:
    """Each cell's ISO text, or None for a column that is not of dates. Raises `DateError`."""
    dates = {cell: date for cell in cells if (date := _date(cell))}
    if 2 * len(dates) < len(cells) or not any(date.readings or date.doubt for date in dates.values()):
        return None
    if odd := [cell for cell in cells if cell not in dates]:
        if all(time_in(cell) or cell in date.readings.values() for cell, date in dates.items()):
            return None  # ISO text is in order as it stands
        raise DateError(odd[0], "is not a date, as other cells are")
    orders, settling = ["dmy", "mdy", "ymd"], ""
    for cell, date in dates.items():
        if not date.readings:
            raise DateError(cell, date.doubt or "is no day or time of the calendar")
        if not (fitting := [order for order in orders if order in date.readings]):
            raise DateError(cell, f"has its day and month in another order than {settling}")
        orders, settling = fitting, settling if fitting == orders else cell
    first, *others = ({cell: date.readings[order] for cell, date in dates.items()} for order in orders)
    for order, other in zip(orders[1:], others, strict=True):
        # Nearly any day passes for a short year, so that order counts only if it brings the years closer.
        if order != "ymd" or _years(other) < _years(first):
            for cell in (cell for cell in cells if first[cell] != other[cell]):
                raise DateError(
                    cell, f"may be {'day or month first' if order == 'mdy' else 'year first or last'}"
                )
    for cell, date in dates.items():
        if date.doubt and orders[0] != "ymd":
            raise DateError(cell, date.doubt)
    if all(date.may_be_version for date in dates.values()):
        raise DateError(cells[0], "may be a date or a version")
    return first


def _years(dates: Mapping[str, str]) -> int:
    return int(max(dates.values())[:4]) - int(min(dates.values())[:4])


def _date(cell: str) -> _Date | None:
    text = _COMPACT.sub(lambda it: "{}-{}-{}T{}:{}:{}".format(*it.groups("00")), normalize("NFKC", cell))
    text, clock = " ".join(_DOTTED_TIME.sub(r" \1:\2", text.replace(" - ", " ")).split()), ""
    if time := _TIME.search(text):
        text, clock = f"{text[: time.start()]} {text[time.end() :]}", _clock(time)
    text = " ".join(_FILLERS.sub(" ", text).lower().split())
    if parts := _YEAR_LAST.fullmatch(text):
        date = _year_last(parts, clock)
    elif parts := _YEAR_FIRST.fullmatch(text):
        date = _in_any_order(_iso(parts[1], int(parts[2]), parts[3], clock))
    else:
        date = next(filter(None, (_named(each.fullmatch(text), clock) for each in _OTHERS)), None)
    if date and time and not time["sign"] and (time["zone"] or "Z").upper() not in ("Z", "UTC", "GMT"):
        return _Date({}, f"has the zone {time['zone']}, which needs to be an offset such as -05:00")
    return date


def _year_last(parts: re.Match[str], clock: str) -> _Date | None:
    a, gap, b, year = parts.groups()
    readings = {"dmy": _iso(year, int(b), a, clock)}
    if gap in "-/":
        readings["mdy"] = _iso(year, int(a), b, clock)
    if len(a) == len(year):
        readings["ymd"] = _iso(a, int(b), year, clock)
    valid = {order: iso for order, iso in readings.items() if iso}
    may_be_version = len(year) == 2 and not clock and gap == "." and len(a + b) < 4
    is_code = not valid and len(year) == 2 and not clock and gap != "/"
    return None if is_code else _Date(valid, _century(year) if valid else "", may_be_version)


def _named(parts: re.Match[str] | None, clock: str) -> _Date | None:
    if parts is None:
        return None
    name, day, year = parts["month"], parts.groupdict().get("day"), parts.groupdict().get("year")
    if not (month := int(name) if name.isdecimal() else _MONTH_NUMBERS.get(name)):
        is_foreign = day and year and _FOREIGN_MONTH.match(name)
        return _Date({}, "has no English name of a month") if is_foreign else None
    if not year:
        return _Date({}, "lacks its year, or its day")
    if not day:
        return None if clock else _in_any_order(f"{year}-{month:02}")
    return _in_any_order(_iso(year, month, day, clock), _century(year))


def _in_any_order(iso: str, doubt: str = "") -> _Date:
    return _Date(dict.fromkeys(("dmy", "mdy", "ymd"), iso) if iso and not doubt else {}, doubt)


def _century(year: str) -> str:
    return f"may be in 19{year} or 20{year}" if len(year) == 2 and int(year) in _CENTURY_UNKNOWN else ""


def _iso(year: str, month: int, day: str, clock: str) -> str:
    """The ISO text of a date and a clock, or "" if there is no such time."""
    century = "" if len(year) == 4 else "20" if int(year) < _CENTURY_UNKNOWN.stop else "19"
    text = f"{century}{year}-{month:02}-{int(day):02}{clock}"
    return text if time_in(text) else ""


def _clock(time: re.Match[str]) -> str:
    """What follows the date in ISO text."""
    hour = int(time["hour"])
    if time["half"] and hour <= 12:
        hour = hour % 12 + 12 * (time["half"].lower() == "p")
    fraction = f".{time['fraction'] or ''}".rstrip("0").rstrip(".")
    zone = f"{time['sign'] or '+'}{int(time['hours'] or 0):02}:{time['minutes'] or '00'}"
    clock = f"T{hour:02}:{time['minute'] or '00'}:{time['second'] or '00'}{fraction}"
    return clock + zone if time["sign"] or time["zone"] else clock
