"""Reads the JSON that users write."""

import json
from typing import Any

from palettedb_core.errors import InvalidArgumentError
from palettedb_core.validation import brief


def loads(text: str | bytes, what: str) -> Any:
    """Refuses a key that is given twice: to keep only the last would drop a filter's condition."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise ValueError(f"the key {brief(key)} is given twice in one object")
            found[key] = value
        return found

    try:
        return json.loads(text, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{what} is not valid JSON: {error}") from None
