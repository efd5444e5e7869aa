"""A query's options: one checked value, from the API to the method.

An option is a field of QueryOptions, a key of QueryKeywords, and a field of the same name in the query
messages. The SDK, the server and the HTTP API carry it by that name.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from palettedb_core import filters, limits, validation
from palettedb_core.relations import Relation

DEFAULT_K = 10
DEFAULT_METHOD = "auto"
DEFAULT_GENERATIONS = 100  # of `tune`
DEFAULT_SAMPLES = 400  # of `tune` and `evaluate`


class QueryKeywords(TypedDict, total=False):
    """The options that `query` and `query_batch` take by keyword alone."""

    exact: bool
    """Skip whatever is approximate."""
    level: Relation | None
    """Keep only the hits with this relation or a closer one."""
    group_by: str | None
    """Keep only the best hit for each value of this metadata field."""
    offset: int
    """Pass over this many hits, for a later page."""


@dataclass(frozen=True, slots=True)
class QueryOptions:
    """Whether `method` exists is left to the engine, since a server may know more than its client."""

    k: int = DEFAULT_K
    method: str = DEFAULT_METHOD
    where: Mapping[str, Any] | None = None
    min_score: float | None = None
    exact: bool = False
    level: Relation | None = None
    group_by: str | None = None
    offset: int = 0

    def __post_init__(self) -> None:
        filters.parse(self.where)
        checked = {
            "k": validation.check_k(self.k),
            "method": validation.check_method_name(self.method),
            "min_score": validation.check_min_score(self.min_score),
            "exact": bool(self.exact),
            "level": None if self.level is None else validation.check_level(self.level),
            "group_by": None if self.group_by is None else validation.check_field(self.group_by),
            "offset": validation.check_count(self.offset, "offset", limits.OFFSET, least=0),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def keywords(self) -> dict[str, Any]:
        """As the arguments of `query` or `query_batch`."""
        return {name: getattr(self, name) for name in OPTION_NAMES}


OPTION_NAMES = tuple(field.name for field in fields(QueryOptions))
