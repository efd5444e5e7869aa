"""The types of arguments that several verbs take, each annotated with its check.

A check takes what the caller gave, and returns it in a plain form or raises InvalidArgumentError.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any, TypeAlias, get_args, get_origin

from palettedb_core import filters, limits, validation


@dataclass(frozen=True, slots=True)
class Bounded:
    """The check of a whole number from `least` to `most`, which an error calls `name`."""

    name: str
    least: int
    most: int

    def __call__(self, value: object) -> int:
        return validation.check_count(value, self.name, self.most, self.least)


def check_where(where: Any) -> Any:
    filters.parse(where)
    return where


Id: TypeAlias = Annotated[str, validation.check_id]
Ids: TypeAlias = Annotated[str | Iterable[str], validation.check_ids]
Where: TypeAlias = Annotated[Mapping[str, Any], check_where]
K: TypeAlias = Annotated[int, Bounded("k", 1, limits.K)]
MethodName: TypeAlias = Annotated[str, validation.check_method_name]
Score: TypeAlias = Annotated[float, validation.check_min_score]
Seed: TypeAlias = Annotated[int, Bounded("seed", 0, 2**63 - 1)]
FeatureName: TypeAlias = Annotated[str, validation.check_feature]
CollectionName: TypeAlias = Annotated[str, validation.check_collection]


def is_optional(hint: Any) -> bool:
    return NoneType in get_args(hint)


def check_of(hint: Any) -> Callable[[Any], Any] | None:
    """The check of a type hint `X` or `X | None`, if it has one."""
    if is_optional(hint):
        hint = get_args(hint)[0]
    return bool if hint is bool else get_args(hint)[1] if get_origin(hint) is Annotated else None


def checker(hint: Any) -> Callable[[Any], Any]:
    """A function that checks a value as its type hint says. It passes None where the hint allows that."""
    check, may_be_none = check_of(hint), is_optional(hint)
    return lambda value: value if check is None or (may_be_none and value is None) else check(value)
