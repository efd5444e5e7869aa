"""How one picture stands to another, from the closest relation to the furthest."""

from typing import Final, Literal, TypeAlias

Relation: TypeAlias = Literal["identical", "same", "edited", "related", "lookalike"]

IDENTICAL: Final = "identical"  # the same file
SAME: Final = "same"  # the same frame and content, so keeping the better one loses nothing
EDITED: Final = "edited"  # made from the same picture, and visibly changed
RELATED: Final = "related"  # they line up, but show different things
LOOKALIKE: Final = "lookalike"  # nothing was verified
RELATIONS: tuple[Relation, ...] = (IDENTICAL, SAME, EDITED, RELATED, LOOKALIKE)
_DISTANCES = {relation: distance for distance, relation in enumerate(RELATIONS)}
DEFAULT_LEVEL: Final = SAME  # of `duplicates` and `skip_copies`: acting on it loses no picture


def admits(level: Relation | None, relation: Relation) -> bool:
    """A level admits its own relation and all closer ones. None admits all."""
    return level is None or _DISTANCES[relation] <= _DISTANCES[level]


def is_copy(relation: Relation) -> bool:
    return relation in (IDENTICAL, SAME, EDITED)
