"""Metadata filters: their syntax, and the tree that it means.

    {"room": "kitchen", "price": {"gte": 1, "lt": 9}, "$or": [{"tag": {"in": ["a", "b"]}}, {"new": True}]}

A list value matches when any one element does. 1 equals 1.0, and True equals neither. ISO dates and
times compare as `times.Time` does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.records import Scalar
from palettedb_core.scalars import is_list, plain
from palettedb_core.times import Time, time_in
from palettedb_core.validation import brief, check_field, check_ids, check_scalar

OPERATORS = ("eq", "ne", "in", "nin", "lt", "lte", "gt", "gte", "exists")
_ORDERS = ("lt", "lte", "gt", "gte")
_WESTMOST, _EASTMOST = -12 * 3600, 14 * 3600  # the offsets of the world's zones


class Bound(NamedTuple):
    value: Scalar
    is_upper: bool
    inclusive: bool


@dataclass(frozen=True, slots=True, eq=False)
class OneOf:
    field: str
    values: tuple[Scalar, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Range:
    """One value within all of the bounds. There is at least one, and they are all numbers or all strings."""

    field: str
    bounds: tuple[Bound, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Exists:
    field: str


@dataclass(frozen=True, slots=True, eq=False)
class Not:
    part: "Filter"


@dataclass(frozen=True, slots=True, eq=False)
class And:
    """With no parts, it matches everything."""

    parts: tuple["Filter", ...]


@dataclass(frozen=True, slots=True, eq=False)
class Or:
    """With no parts, it matches nothing."""

    parts: tuple["Filter", ...]


Filter: TypeAlias = OneOf | Range | Exists | Not | And | Or


def parse(where: object) -> Filter:
    """Check a filter and give its tree. None and {} match everything."""
    return And(()) if where is None else _Parser().filter(where, 1)


def is_unconditional(tree: Filter) -> bool:
    """Whether it matches a record whatever its metadata, by having nothing to test."""
    return _constant(tree) is True


def _constant(tree: Filter) -> bool | None:
    """None where the answer depends on the record."""
    if isinstance(tree, Not):
        return None if (inner := _constant(tree.part)) is None else not inner
    if isinstance(tree, And | Or):
        answers, deciding = set(map(_constant, tree.parts)), isinstance(tree, Or)
        return deciding if deciding in answers else None if None in answers else not deciding
    return False if isinstance(tree, OneOf) and not tree.values else None


def check_deletion(ids: object, where: object) -> list[str] | Filter:
    """What `delete` was asked to remove: these ids, or what this filter matches."""
    if isinstance(ids, Mapping):
        raise InvalidArgumentError("delete takes ids; to delete by a filter, write delete(where={...})")
    if (ids is None) == (where is None):
        raise InvalidArgumentError("delete takes either ids or where=<a filter>")
    if where is None:
        return check_ids(ids)
    if is_unconditional(tree := parse(where)):
        raise InvalidArgumentError("the filter has no condition, and would delete every picture")
    return tree


def require_known_zones(where: Any, count: Callable[[Any], int]) -> None:
    """Refuse a delete if it matches a record only by taking a time without a zone to be in another's."""
    if _has_time_of_day(where) and (doubtful := count(where) - count(in_every_zone(where))):
        raise InvalidArgumentError(
            f"nothing was deleted: whether {doubtful:,} of the pictures match depends on a time zone, which "
            "either their time or the filter's lacks. Give the filter's times a zone if the stored ones have "
            "one, and none if they do not"
        )


def _has_time_of_day(where: Any) -> bool:
    if isinstance(where, Mapping):
        return any(map(_has_time_of_day, where.values()))
    is_many = is_list(where) or isinstance(where, set | frozenset)
    return any(map(_has_time_of_day, where)) if is_many else _time_of_day(where) is not None


def _time_of_day(operand: Any) -> Time | None:
    """None for a plain date, which is on each value's own calendar."""
    time = time_in(text := plain(operand))
    return time if time and len(text) > len("2024-01-31") else None


def in_every_zone(where: Any, negated: bool = False) -> dict[str, Any]:
    """A valid filter, narrowed to what it matches whichever zone a time without one is in.

    A time without a zone is read in that of the other, so each bound is put in the zone that admits least.
    """
    narrowed: dict[str, Any] = {}
    more: list[dict[str, Any]] = []
    for key, test in where.items():
        if key == "$not":
            narrowed[key] = in_every_zone(test, not negated)
        elif key in ("$and", "$or"):
            narrowed[key] = [in_every_zone(part, negated) for part in test]
        else:
            for name, operand in (test if isinstance(test, Mapping) else {"eq": test}).items():
                if name in _ORDERS and (time := _time_of_day(operand)):
                    operand = _furthest(time, name.startswith("l") != negated)
                elif name in (("eq", "in") if negated else ("ne", "nin")) and _has_time_of_day(operand):
                    near = _near(key, operand if name.endswith("in") else [operand])
                    more.append(near if negated else {"$not": near})
                    continue
                narrowed.setdefault(key, {})[name] = operand
    return narrowed | {"$and": [*narrowed.get("$and", ()), *more]} if more else narrowed


def _near(field: str, values: Any) -> dict[str, Any]:
    """What equals one of the values, or would in some zone."""
    times = filter(None, map(_time_of_day, values))
    spans = ({field: {"gte": _furthest(time, True), "lte": _furthest(time, False)}} for time in times)
    return {"$or": [{field: {"in": list(values)}}, *spans]}


def _furthest(time: Time, earliest: bool) -> str:
    """A bound, spelt so that it is earliest or latest against times of the other kind."""
    return time.in_zone(_EASTMOST if earliest == (time.offset is None) else _WESTMOST).isoformat()


def _all_of(parts: list[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else And(tuple(parts))


class _Parser:
    def __init__(self) -> None:
        self._terms = 0

    def _count(self, terms: int) -> None:
        self._terms += terms
        if self._terms > limits.FILTER_TERMS:
            raise LimitError(f"the filter has more than the limit of {limits.FILTER_TERMS} terms")

    def filter(self, where: object, depth: int) -> Filter:
        if depth > limits.FILTER_DEPTH:
            raise LimitError(f"the filter is nested deeper than the limit of {limits.FILTER_DEPTH}")
        if not isinstance(where, Mapping):
            raise InvalidArgumentError(f"a filter must be a mapping of fields to values, not {brief(where)}")
        if not where:
            self._count(1)
        return _all_of([self._entry(key, value, depth) for key, value in where.items()])

    def _entry(self, key: object, value: Any, depth: int) -> Filter:
        if key == "$not":
            return Not(self.filter(value, depth + 1))
        if key in ("$and", "$or"):
            if not isinstance(value, list | tuple):
                raise InvalidArgumentError(f"{key} takes a list of filters, not {brief(value)}")
            self._count(not value)
            parts = tuple(self.filter(part, depth + 1) for part in value)
            return And(parts) if key == "$and" else Or(parts)
        if isinstance(key, str) and key.startswith("$"):
            raise InvalidArgumentError(
                f"unknown filter key {brief(key)}; filters combine by $and, $or and $not"
            )
        field = check_field(key)
        if is_list(value):
            hint = f'write "${field}"' if field in ("and", "or") else 'for any of them, write {"in": [...]}'
            raise InvalidArgumentError(f"the filter on {brief(field)} is a list; {hint}")
        return self._conditions(field, value if isinstance(value, Mapping) else {"eq": value})

    def _conditions(self, field: str, conditions: Mapping[Any, Any]) -> Filter:
        if not conditions:
            raise InvalidArgumentError(f"the filter on {brief(field)} has no operator")
        parts: list[Filter] = []
        bounds: list[Bound] = []
        for operator, operand in conditions.items():
            if operator in ("eq", "ne", "in", "nin"):
                one_of = self._one_of(field, operator, operand)
                parts.append(one_of if operator in ("eq", "in") else Not(one_of))
            elif operator in _ORDERS:
                self._count(1)
                bounds.append(
                    Bound(_operand(operand, field), operator.startswith("l"), operator.endswith("e"))
                )
            elif operator == "exists":
                self._count(1)
                if not isinstance(operand, bool):
                    raise InvalidArgumentError(f"exists takes true or false, not {brief(operand)}")
                parts.append(Exists(field) if operand else Not(Exists(field)))
            else:
                raise InvalidArgumentError(
                    f"unknown operator {brief(operator)} in the filter on {brief(field)}; "
                    f"the operators are {', '.join(OPERATORS)}"
                )
        if bounds:
            parts.append(_range(field, bounds))
        return _all_of(parts)

    def _one_of(self, field: str, operator: str, operand: Any) -> OneOf:
        values = operand if operator in ("in", "nin") else (operand,)
        if not (is_list(values) or isinstance(values, set | frozenset)):
            raise InvalidArgumentError(f"{operator} takes a list of values, not {brief(operand)}")
        self._count(max(1, len(values)))
        return OneOf(field, tuple(_operand(value, field) for value in values))


def _operand(value: object, field: str) -> Scalar:
    if (checked := check_scalar(value, field)) is None:
        raise InvalidArgumentError(
            f"the filter on {brief(field)} has a missing value, {brief(value)}; "
            'for pictures without the field, write {"exists": false}'
        )
    return checked


def _range(field: str, bounds: list[Bound]) -> Range:
    kinds = {type(bound.value) for bound in bounds}
    if kinds != {str} and not kinds <= {int, float}:
        raise InvalidArgumentError(f"the bounds on {brief(field)} must be all numbers or all strings")
    return Range(field, tuple(bounds))
