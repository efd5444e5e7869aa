"""What a filter means, written plainly, and strategies for metadata and filters."""

import operator
import re
from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction
from random import Random
from typing import NamedTuple

from hypothesis import strategies as st

_ORDERS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


def _kind(value):
    return {bool: "bool", str: "text"}.get(type(value), "number")


class Moment(NamedTuple):
    whole: datetime
    fraction: Fraction


def moment(value):
    """The time that a string spells, as the standard library reads it."""
    pattern = r"(\d{4}-\d\d-\d\d(?:[T ]\d\d(?::\d\d){0,2})?)(?:[.,](\d+))? ?(Z|UTC|[-+][\d:]+)?"
    parts = isinstance(value, str) and re.fullmatch(pattern, value.upper())
    try:
        whole = parts and datetime.fromisoformat(parts[1] + (parts[3] or "").replace("UTC", "Z"))
    except ValueError:
        return None
    return Moment(whole, Fraction(f"0.{parts[2] or 0}")) if whole else None


def are_equal(a, b):
    return _kind(a) == _kind(b) and (moment(a) or a) == (moment(b) or b)


def _comparable(value, bound, zone):
    a, b = moment(value), moment(bound)
    if a and b:
        zone = zone or a.whole.tzinfo or b.whole.tzinfo
        is_day = len(bound) == len("2024-01-31")
        a = a._replace(whole=a.whole.replace(tzinfo=a.whole.tzinfo or zone))
        return a, b._replace(
            whole=b.whole.replace(tzinfo=a.whole.tzinfo if is_day else b.whole.tzinfo or zone)
        )
    return value, _clock_text(b) if b else bound


def _clock_text(time):
    digits = f"{int(time.fraction * 10**30):030}".rstrip("0")
    text = time.whole.replace(tzinfo=None).isoformat()
    return f"{text}.{digits}" if digits else text.removesuffix("T00:00:00")


def in_order(text):
    """The key by which `fields` sorts strings."""
    if (time := moment(text)) and time.whole.tzinfo:
        time = time._replace(whole=time.whole.astimezone(UTC))
    return _clock_text(time) if time else text, text


def matches(where, metadata, zone=None):
    """A time without a zone is in `zone`, or else in that of the time that it is compared with."""
    return all(_entry(key, value, metadata, zone) for key, value in where.items())


def _entry(key, value, metadata, zone):
    if key == "$not":
        return not matches(value, metadata, zone)
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(matches(part, metadata, zone) for part in value)
    held = metadata.get(key, [])
    held = held if isinstance(held, list) else [held]
    conditions = value if isinstance(value, dict) else {"eq": value}

    def has(wanted):
        return any(are_equal(a, b) for a in held for b in wanted)

    def in_range(element):
        return all(
            _kind(element) == _kind(bound) and _ORDERS[name](*_comparable(element, bound, zone))
            for name, bound in bounds
        )

    tests = {
        "eq": lambda operand: has([operand]),
        "ne": lambda operand: not has([operand]),
        "in": has,
        "nin": lambda operand: not has(operand),
        "exists": lambda operand: (key in metadata) == operand,
    }
    bounds = [(name, operand) for name, operand in conditions.items() if name in _ORDERS]
    others = all(tests[name](operand) for name, operand in conditions.items() if name in tests)
    return others and (not bounds or any(map(in_range, held)))


NUMBERS = [
    0,
    -0.0,
    1,
    1.0,
    -1,
    0.5,
    -0.5,
    5e-324,
    2**53,
    2**53 + 1,
    2.0**53,
    2**63 - 1,
    2.0**63,
    -(2**63),
    -1e300,
]
TEXTS = ["", "1", "a", "a\0", "ab", "b", "é", "\uffff", "😀", "x" * 600]
ZONES = [timezone(timedelta(minutes=minutes)) for minutes in (-720, -210, 0, 120, 345, 840)]


def some_time(random):
    """A time within days of a new year, in any spelling. They are few, so that many are equal."""
    time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(
        hours=random.choice([-60, -26, -12, -1, 0, 0, 2, 13, 24, 49])
    )
    time = (time + timedelta(seconds=random.choice([0, 0, 0, 1]))).astimezone(random.choice(ZONES))
    seconds = random.choice(["", ":%S", ":%S", ":%S.000", ":%S,5", ":%S.50", ":%S.5000000001"])
    offset = time.isoformat()[-6:]
    zones = ["", "", offset, offset, offset.replace(":", ""), f" {offset}", offset.removesuffix(":00")]
    zones += ["Z", "z", " UTC"] * (offset == "+00:00")
    return time.strftime(f"%Y-%m-%d{random.choice('TT ')}%H:%M{seconds}") + random.choice(zones)


NEAR_TIMES = [
    *(
        "2023-12-31",
        "2024-01-01",
        "2024-01-02",
        "2024",
        "2024-01",
        "2024-01-01~",
        "2024-01-01T02",
        "",
        "b",
        7,
    ),
    *(
        "2024-01-01 morning",
        "2023-12-32",
        "2024-01-01T25:00Z",
        "2024-01-01T00:00+24:00",
        "2024-01-01T00:00\0",
    ),
]


def _wheres(fields, scalars, *bounds):
    conditions = st.one_of(
        scalars,
        st.dictionaries(st.sampled_from(["eq", "ne"]), scalars, min_size=1),
        st.dictionaries(st.sampled_from(["in", "nin"]), st.lists(scalars, max_size=3), min_size=1),
        *(st.dictionaries(st.sampled_from(list(_ORDERS)), each, min_size=1) for each in bounds),
        st.fixed_dictionaries({"exists": st.booleans()}),
    )
    return st.recursive(
        st.dictionaries(fields, conditions, min_size=1, max_size=2),
        lambda inner: st.one_of(
            st.fixed_dictionaries({"$not": inner}),
            st.fixed_dictionaries({"$and": st.lists(inner, max_size=3)}),
            st.fixed_dictionaries({"$or": st.lists(inner, max_size=3)}),
        ),
        max_leaves=4,
    )


_fields = st.sampled_from(["a", "ab", "é.b"])
_scalars = st.sampled_from([*NUMBERS, *TEXTS, True, False])
_times = st.integers(0, 10_000).map(Random).map(some_time)
_near_times = st.sampled_from([each for each in NEAR_TIMES if isinstance(each, str)])

metadata = st.dictionaries(_fields, _scalars | st.lists(_scalars, max_size=3))
wheres = _wheres(_fields, _scalars, st.sampled_from(NUMBERS), st.sampled_from(TEXTS))
time_ranges = st.dictionaries(st.sampled_from(list(_ORDERS)), _times | _near_times, min_size=1, max_size=2)
time_wheres = _wheres(st.just("at"), _times | _near_times, _times, _times | _near_times)
