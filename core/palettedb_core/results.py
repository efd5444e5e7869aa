"""What searches return."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, SupportsIndex, TypeVar, overload

from palettedb_core.notebook import hits_as_html
from palettedb_core.reasons import REASONS
from palettedb_core.records import Metadata
from palettedb_core.relations import LOOKALIKE, Relation

T = TypeVar("T")


class Box(NamedTuple):
    """A part of a picture, as fractions of its width and height."""

    left: float
    top: float
    right: float
    bottom: float


class Point(NamedTuple):
    """A place in a picture, as fractions of its width and height. It may lie past an edge."""

    x: float
    y: float


class Span(NamedTuple):
    """A stretch of a stored animation and the same stretch of the query, in seconds. A still has 0 and 0."""

    start: float
    end: float
    query_start: float
    query_end: float


class PagePair(NamedTuple):
    """A stored page and the query's page that shows it, from 1. A still is page 1."""

    page: int
    query_page: int


@dataclass(frozen=True, slots=True)
class Match:
    """How the query lines up with a stored picture.

    To get the query, mirror the stored picture left to right if `mirrored`, then turn it by `angle`
    degrees counter-clockwise. `box` is the shared part in the stored picture, `query_box` in the query.
    `corners` are the stored picture's own in the query, clockwise from its top left. `differences` are
    the parts of the stored picture where the two disagree, largest first.
    """

    identical: bool
    mirrored: bool
    angle: float
    box: Box
    query_box: Box
    corners: tuple[Point, ...] = ()
    differences: tuple[Box, ...] = ()


@dataclass(frozen=True, slots=True)
class Hit:
    """One search result. `match` is set where the two pictures were aligned.

    `path`, `file_size` and `format` are those of its file when it was indexed, as far as they are known.
    Where either has many frames, `spans` or `pages` say which match, and `match` is that of the best pair.
    """

    id: str
    score: float
    is_copy: bool
    metadata: Metadata
    match: Match | None = None
    relation: Relation = LOOKALIKE
    path: str = ""
    file_size: int = 0
    format: str = ""
    spans: tuple[Span, ...] = ()
    pages: tuple[PagePair, ...] = ()

    @property
    def box(self) -> Box | None:
        """The part of the stored picture that the query shows."""
        return self.match.box if self.match else None


class Hits(list[Hit]):
    """Hits, best first, with ties in order of id. A notebook shows them, or a slice, as thumbnails."""

    _thumbnail: Callable[[str], bytes] | None = None

    @overload
    def __getitem__(self, index: SupportsIndex) -> Hit: ...

    @overload
    def __getitem__(self, index: slice) -> "Hits": ...

    def __getitem__(self, index: SupportsIndex | slice) -> "Hit | Hits":
        if isinstance(index, slice):
            return with_thumbnails(Hits(super().__getitem__(index)), self._thumbnail)
        return super().__getitem__(index)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy holds the hits, and not their database."""
        return Hits, (list(self),)

    def _repr_html_(self) -> str:
        return hits_as_html(self, self._thumbnail)


def with_thumbnails(answer: T, thumbnail: Callable[[str], bytes] | None) -> T:
    """Tell the Hits that an answer is or lists where to get thumbnails. None is read until they are shown."""
    if isinstance(answer, Hits):
        answer._thumbnail = thumbnail
    elif isinstance(answer, list):
        for each in answer:
            with_thumbnails(each, thumbnail)
    return answer


@dataclass(frozen=True, slots=True)
class Comparison:
    """The verdict of `compare(a, b)`: what a query for `a` would say of a stored `b`."""

    score: float
    is_copy: bool
    match: Match | None = None
    relation: Relation = LOOKALIKE
    spans: tuple[Span, ...] = ()
    pages: tuple[PagePair, ...] = ()


@dataclass(frozen=True, slots=True)
class Member:
    """A picture in a group, with its `relation` to the keeper. `file_size` is in bytes, or 0 if unknown.

    `reason` is the key in REASONS of why the keeper was put before it. A spare is never `is_protected`.
    `stays_because` says in words why a copy is no spare. `is_chosen` and `is_apart` are the user's choices.
    `metadata` has only the field that `across` named.
    """

    id: str
    relation: Relation
    width: int
    height: int
    file_size: int
    path: str = ""
    format: str = ""
    reason: str = ""
    is_protected: bool = False
    digest: str = ""
    stays_because: str = ""
    is_chosen: bool = False
    is_apart: bool = False
    metadata: Metadata = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class DuplicateGroup:
    """Copies of one picture. `ids` and `members` start with the `keeper`, and the rest are its spares.

    The copies in `staying` are no spares, as each has something that the keeper lacks.
    """

    ids: tuple[str, ...]
    members: tuple[Member, ...] = ()
    staying: tuple[Member, ...] = ()

    @property
    def keeper(self) -> str:
        return self.ids[0]

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why it is the keeper, the weightiest first."""
        given = {member.reason for member in self.members}
        return tuple(reason for reason in REASONS if reason in given)


def roles(groups: Iterable[DuplicateGroup]) -> Iterator[tuple[int, str, Member]]:
    """Each member, after its group's number and its role."""
    for number, group in enumerate(groups, 1):
        yield number, "keep", group.members[0]
        yield from ((number, "spare", each) for each in group.members[1:])
        yield from ((number, "stays", each) for each in group.staying)


def field_column(field: str, taken: Collection[str]) -> str:
    """The name of a field's column in a table that has these others."""
    return f"metadata.{field}" if field in taken else field


def parts_as_json(parts: Sequence[Span] | Sequence[PagePair]) -> str | None:
    """For one cell of a table."""
    return json.dumps([each._asdict() for each in parts]) if parts else None
