"""The values of numpy, pandas and the standard library as plain ones, without importing the first two."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

_TO_MICROSECONDS = len("2024-01-31T14:03:59.123456")


def is_list(value: object) -> bool:
    """A list, a tuple, or an array or a series of one dimension."""
    if isinstance(value, list | tuple):
        return True
    return hasattr(value, "dtype") and len(getattr(value, "shape", ())) == 1


def plain(value: Any) -> Any:
    """A date as ISO text, a foreign scalar as Python's, and any mark of a missing value as None.

    What has no plain form is returned as it is.
    """
    if value is None or isinstance(value, str | int):
        return value
    if getattr(value, "shape", None) == ():
        value = _unboxed(value)
    if isinstance(value, Decimal):
        return None if value.is_nan() else _number(value)
    if isinstance(value, str | int) or hasattr(value, "__len__"):
        return value
    differs = value != value
    if differs is value or differs:  # pandas' NA answers with itself, and NaN and NaT with True
        return None
    return value.isoformat() if isinstance(value, date) else value


def _unboxed(value: Any) -> Any:
    item = value.tolist() if hasattr(value, "tolist") else value.item()  # numpy's item() ignores a mask
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    if kind not in ("m", "M") or not isinstance(item, int):
        return item
    # numpy gives a bare count for what Python's types cannot hold, such as nanoseconds.
    text = str(value)
    if kind == "m" or text.find("-") != 4 or text.startswith("0000"):
        return value[()]
    if text[_TO_MICROSECONDS:].strip("0"):
        return text
    return datetime.fromisoformat(text[:_TO_MICROSECONDS])


def _number(value: Decimal) -> int | float | Decimal:
    """Only where no digit is lost."""
    if value.as_tuple().exponent == 0:
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else value
