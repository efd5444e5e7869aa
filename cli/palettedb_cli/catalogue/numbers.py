"""Reads a catalogue's numbers, and tells them from codes."""

import re
from collections.abc import Collection
from contextlib import suppress
from math import isfinite
from unicodedata import normalize

_CURRENCY = re.compile(r" ?([$€£¥₹]) ?")
_NEGATIVE = re.compile(r"[-\u2212](.+)|\((.+)\)|(.+)-")
# No leading zero, and no more digits than a spreadsheet keeps: those are codes. So are 1E5 and 4E-1.
_NUMBERS = {
    point: re.compile(
        rf"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:[{other} '\u2019]\d{{3}}){{1,4}})"
        rf"(?:[{point}](\d{{1,20}}))?((?(2)[eE][-+]?\d{{1,3}}|(?<!\d\d)[eE][-+]\d{{2,3}}))?",
        re.ASCII,
    )
    for point, other in (".,", ",.")
}
_SCIENTIFIC = re.compile(r"[1-9](?:[.,](\d+))?E\+(\d\d)", re.ASCII | re.IGNORECASE)
_CODE_EXPONENTS = range(11, 22)  # a spreadsheet rounds from 12 digits on, and a parcel's number has 22
_CODE_NAME = re.compile(
    r"(?<![a-z])(id|ean|upc|gtin|isbn|imei|sku|serial|no|nr)(?![a-z])|code|number|phone", re.IGNORECASE
)


def readings(cells: Collection[str]) -> dict[str, dict[str, int | float]]:
    """For each decimal point by which all are numbers, their values."""
    found = {}
    for point in _NUMBERS if cells else ():
        with suppress(ValueError):
            found[point] = {cell: _number(cell, point) for cell in cells}
    return found


def has_one_currency(cells: Collection[str]) -> bool:
    return len({sign for cell in cells for sign in _CURRENCY.findall(cell)}) < 2


def rounded_code(column: str, cells: Collection[str]) -> str | None:
    """A cell such as 4.00638E+12, unless its column is one of measurements."""
    decimals = {
        cell: len(parts[1] or "")
        for cell in cells
        if (parts := _SCIENTIFIC.fullmatch(cell))
        and int(parts[2]) in _CODE_EXPONENTS
        and len(parts[1] or "") < int(parts[2])
    }
    if not decimals or _CODE_NAME.search(column):
        return next(iter(decimals), None)
    if any(_is_measured(cell) for cell in cells if cell not in decimals):
        return None
    return next((cell for cell in decimals if "E" in cell), None)  # a small e is not a spreadsheet's


def _is_measured(cell: str) -> bool:
    """Whether a cell is a number with a fraction, a sign or an exponent, which no code has."""
    return bool(readings([cell])) and not cell.isdecimal()


def _number(cell: str, point: str) -> int | float:
    text = _CURRENCY.sub("", normalize("NFKC", cell), 1)
    if negative := _NEGATIVE.fullmatch(text):
        text = "".join(negative.groups(""))
    if not (parts := _NUMBERS[point].fullmatch(text)):
        raise ValueError(cell)
    whole = ("-" if negative else "") + re.sub(r"\D", "", parts[1])
    number = float(f"{whole}.{parts[2] or 0}{parts[3] or ''}") if parts[2] or parts[3] else int(whole)
    if not isfinite(number):
        raise ValueError(cell)
    return number
