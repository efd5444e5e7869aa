"""A query's options: one checked value, from the API to the method."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from palettedb_core.relations import Relation


@dataclass(frozen=True, slots=True)
class QueryOptions:
    k: int = 10
    method: str = "auto"
    where: Mapping[str, Any] | None = None
    min_score: float | None = None
    exact: bool = False
    level: Relation | None = None
    group_by: str | None = None
    offset: int = 0
