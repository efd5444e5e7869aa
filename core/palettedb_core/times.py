"""ISO dates and times, which are stored as text and compare as times."""

import re
from datetime import date
from typing import NamedTuple

DAY = 86_400
ISO = re.compile(
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)"
    r"(?:[T ](?P<hour>\d\d)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<zone>Z|UTC|(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d)(?::?(?P<seconds>\d\d))?)?))?)?",
    re.ASCII | re.IGNORECASE,
)
CLOCK_PARTS = (("hour", 3600, 23), ("minute", 60, 59), ("second", 1, 60))
"""Groups of `ISO`, each with its unit in seconds and its greatest value."""
OFFSET_PARTS = (("hours", 3600, 23), ("minutes", 60, 59), ("seconds", 1, 59))


class Time(NamedTuple):
    """A reading of a clock, in seconds from the day with ordinal 0. With an `offset` it is an instant.

    `fraction` is the digits past the second without trailing zeros, so it sorts as text at any length.
    """

    clock: int
    fraction: str
    offset: int | None

    @property
    def seconds(self) -> int:
        """In UTC, if it has a zone."""
        return self.clock - (self.offset or 0)

    @property
    def identity(self) -> tuple[int, str, bool]:
        """What equal times share. One with a zone equals none without."""
        return self.seconds, self.fraction, self.offset is None

    def compared_to(self, other: "Time") -> int:
        """-1, 0 or 1: by the instant if both have a zone, and otherwise by their clocks."""
        by_clock = self.offset is None or other.offset is None
        a, b = ((each.clock if by_clock else each.seconds, each.fraction) for each in (self, other))
        return (a > b) - (a < b)

    def in_zone(self, offset: int) -> "Time":
        """The same instant. A time without a zone is taken to be in this one."""
        return Time(self.clock if self.offset is None else self.seconds + offset, self.fraction, offset)

    def clock_text(self) -> str:
        """Where its clock sorts among ordinary strings. Midnight is the plain date."""
        text = self._replace(offset=None).isoformat()
        return text.removesuffix("T00:00:00")

    def isoformat(self) -> str:
        day, second = divmod(self.clock, DAY)
        text = f"{day_text(day)}T{_clock(second)}{'.' if self.fraction else ''}{self.fraction}"
        if self.offset is None:
            return text
        return f"{text}{'-' if self.offset < 0 else '+'}{_clock(abs(self.offset)).removesuffix(':00')}"


def time_in(value: object) -> Time | None:
    """None for anything but the text of an ISO date or time. A plain date is its midnight."""
    if not (isinstance(value, str) and (parts := ISO.fullmatch(value))):
        return None
    day = ordinal(int(parts["year"]), int(parts["month"]), int(parts["day"]))
    if not day or any(int(parts[name] or 0) > most for name, _, most in CLOCK_PARTS + OFFSET_PARTS):
        return None
    clock, offset = (
        sum(int(parts[name] or 0) * unit for name, unit, _ in units) for units in (CLOCK_PARTS, OFFSET_PARTS)
    )
    return Time(
        day * DAY + clock,
        (parts["fraction"] or "").rstrip("0"),
        (-offset if parts["sign"] == "-" else offset) if parts["zone"] else None,
    )


def sort_key(text: str) -> tuple[str, str]:
    """One order for all strings, in which an instant stands where its time in UTC would."""
    return (time.in_zone(0).clock_text() if (time := time_in(text)) else text), text


def ordinal(year: int, month: int, day: int) -> int:
    """0 if there is no such day."""
    try:
        return date(year, month, day).toordinal()
    except ValueError:
        return 0


def day_text(day: int) -> str:
    """Past either end of the calendar, text that sorts beyond it."""
    if not 1 <= day <= date.max.toordinal():
        return "0000-12-31" if day < 1 else "9999-12-32"
    return date.fromordinal(day).isoformat()


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
