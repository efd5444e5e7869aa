"""Reads the times among a run of terms, many at once. Terms are sorted as text, which times are not."""

from collections.abc import Iterator
from re import Match
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from palettedb_core import times
from palettedb_core.cancellation import checkpoint
from palettedb_storage.layout import Array

_DATE_BYTES = len("2024-01-31")
_PATTERN = np.frombuffer(bytes(range(256)).translate(bytes.maketrans(b"123456789", b"0" * 9)), np.uint8)


class Times(NamedTuple):
    """For each string, the whole seconds that `times.time_in` gives. They mean nothing unless `is_time`."""

    is_time: Array
    has_zone: Array
    clock: Array
    seconds: Array


def read(text: Array, starts: Array, stops: Array) -> Times:
    """The times of the strings `text[starts[i] : stops[i]]`."""
    found = Times(*(np.zeros(len(starts), dtype) for dtype in (bool, bool, np.int64, np.int64)))
    for parts, members, letters in _spellings(text, starts, stops):
        days = _ordinals(*(_number(letters, parts, name) for name in ("year", "month", "day")))
        is_time, clock, offset = days > 0, days * times.DAY, np.zeros_like(days)
        for total, units in ((clock, times.CLOCK_PARTS), (offset, times.OFFSET_PARTS)):
            for name, unit, most in units:
                number = _number(letters, parts, name)
                is_time &= number <= most
                total += number * unit
        found.is_time[members], found.has_zone[members] = is_time, bool(parts["zone"])
        found.clock[members] = clock
        found.seconds[members] = clock + offset if parts["sign"] == "-" else clock - offset
    return found


def _spellings(text: Array, starts: Array, stops: Array) -> Iterator[tuple[Match[str], Array, Array]]:
    """For strings that differ only in their digits: one match, their numbers, and their bytes in rows."""
    lengths = stops - starts
    likely = np.flatnonzero(lengths >= _DATE_BYTES)
    likely = likely[(text[starts[likely] + 4] == ord("-")) & (text[starts[likely] + 7] == ord("-"))]
    for of_length in _groups(lengths[likely]):
        checkpoint()
        members = likely[of_length]
        length = int(lengths[members[0]])
        letters = sliding_window_view(text, length)[starts[members]]
        patterns = _PATTERN[letters].view(f"S{length}").ravel()
        for alike in _groups(patterns):
            if parts := times.ISO.fullmatch(letters[alike[0]].tobytes().decode("latin-1")):
                yield parts, members[alike], letters[alike]


def _groups(keys: Array) -> list[Array]:
    """The positions of each distinct key."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1) if len(keys) else []


def _number(letters: Array, parts: Match[str], name: str) -> Array:
    number = np.zeros(len(letters), np.int64)
    for column in range(*parts.span(name)):
        number = number * 10 + (letters[:, column] - ord("0"))
    return number


def _ordinals(year: Array, month: Array, day: Array) -> Array:
    _, firsts, which = np.unique((year * 100 + month) * 100 + day, return_index=True, return_inverse=True)
    distinct = map(times.ordinal, year[firsts].tolist(), month[firsts].tolist(), day[firsts].tolist())
    return np.fromiter(distinct, np.int64)[which]
