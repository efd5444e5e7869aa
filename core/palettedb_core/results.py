"""What searches return."""

from dataclasses import dataclass
from typing import NamedTuple

from palettedb_core.records import Metadata


class Box(NamedTuple):
    """A part of a picture, as fractions of its width and height."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, slots=True)
class Match:
    """How the query lines up with a stored picture.

    To get the query, mirror the stored picture left to right if `mirrored`, then turn it by `angle`
    degrees counter-clockwise. `box` is the shared part in the stored picture, `query_box` in the query.
    """

    identical: bool
    mirrored: bool
    angle: float
    box: Box
    query_box: Box


@dataclass(frozen=True, slots=True)
class Hit:
    """One search result. `match` is set where the two pictures were aligned."""

    id: str
    score: float
    is_copy: bool
    metadata: Metadata
    match: Match | None = None

    @property
    def box(self) -> Box | None:
        """The part of the stored picture that the query shows."""
        return self.match.box if self.match else None


class Hits(list[Hit]):
    """Hits, best first, with ties in order of id."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """The verdict of `compare(a, b)`: what a query for `a` would say of a stored `b`."""

    score: float
    is_copy: bool
    match: Match | None = None


@dataclass(frozen=True, slots=True)
class DuplicateGroup:
    """Copies of one picture. `ids` starts with the suggested `keeper`."""

    ids: tuple[str, ...]

    @property
    def keeper(self) -> str:
        return self.ids[0]
