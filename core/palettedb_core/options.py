"""A query's options: one checked value, from the API to the method.

An option is a field of QueryOptions with its check, a key of QueryKeywords, and a field of the same name
in the query messages. The SDK, the server and the HTTP API carry it by that name.
"""

from dataclasses import dataclass, fields
from typing import Annotated, Any, TypedDict, get_type_hints

from palettedb_core import limits, validation
from palettedb_core.arguments import Bounded, K, MethodName, Score, Where, checker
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

    k: K = DEFAULT_K
    method: MethodName = DEFAULT_METHOD
    where: Where | None = None
    min_score: Score | None = None
    exact: bool = False
    level: Annotated[Relation, validation.check_level] | None = None
    group_by: Annotated[str, validation.check_field] | None = None
    offset: Annotated[int, Bounded("offset", 0, limits.OFFSET)] = 0

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            object.__setattr__(self, name, check(getattr(self, name)))

    def keywords(self) -> dict[str, Any]:
        """As the arguments of `query` or `query_batch`."""
        return {name: getattr(self, name) for name in OPTION_NAMES}


OPTION_NAMES = tuple(field.name for field in fields(QueryOptions))
_CHECKS = {name: checker(hint) for name, hint in get_type_hints(QueryOptions, include_extras=True).items()}
