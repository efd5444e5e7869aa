"""What a collection's metadata holds, field by field."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from palettedb_core.records import Metadata, Scalar
from palettedb_core.times import sort_key


def extremes(rows: Iterable[Metadata]) -> dict[str, list[Scalar]]:
    """By field, the least and the greatest boolean, number and string, for each of those that it holds.

    The extremes of several answers are those of all their rows.
    """
    found: dict[str, dict[int, list[Any]]] = defaultdict(dict)
    for metadata in rows:
        for name, value in metadata.items():
            kinds = found[name]
            for each in [value] if isinstance(value, str | int | float) else value:
                kind = 0 if isinstance(each, bool) else 2 if isinstance(each, str) else 1
                seen = [*kinds.get(kind, ()), (sort_key(each) if isinstance(each, str) else each, each)]
                kinds[kind] = [min(seen), max(seen)]
    return {
        name: [end for _, ends in sorted(found[name].items()) for _, end in ends] for name in sorted(found)
    }
