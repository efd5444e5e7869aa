"""The kinds of thing that a file holds besides the picture that it shows."""

from collections.abc import Collection, Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple, TypeAlias, TypeVar

_Part = TypeVar("_Part")


class Kind(StrEnum):
    """The weightiest first. Records store these words."""

    DEPTH = "bits of depth"
    FILM = "film"
    GAIN_MAP = "gain map"
    DEPTH_MAP = "depth map"
    PICTURE = "second picture"
    CHAPTERS = "chapters"
    POSITION = "position"
    CAPTION = "caption"
    KEYWORDS = "keywords"
    RATING = "rating"
    TIME = "time of capture"
    CREDIT = "credit"
    PROFILE = "colour profile"
    INKS = "CMYK inks"
    MAKER_NOTE = "maker note"
    CAMERA = "camera's settings"
    COMMENT = "comment"
    UNKNOWN = "unknown data"


# Programs add these as they save, so they do not make a keeper of a worse picture.
MINOR = frozenset(list(Kind)[list(Kind).index(Kind.TIME) :])
UNREAD = "unread"  # in place of the kinds, in a record from before they were kept


class Holding(NamedTuple):
    """Another file has it too if it has that `name` and `value`. Without a `kind`, it is no loss."""

    kind: Kind | None
    name: str
    value: bytes


Holdings: TypeAlias = Iterator[Holding]


def lacking(holdings: Iterable[Holding], others: Iterable[Holding]) -> set[Kind]:
    """The kinds of those holdings that are not among the others."""
    there = {(each.name, each.value) for each in others}
    return {each.kind for each in holdings if each.kind and (each.name, each.value) not in there}


def listed(kinds: Collection[Kind]) -> str:
    *others, last = (kind for kind in Kind if kind in kinds)
    return f"{', '.join(others)} and {last}" if others else last


def unknown(name: str, content: bytes | memoryview, kind: Kind = Kind.UNKNOWN) -> Holding:
    """A part that is not understood, and so is only where its very bytes are."""
    return Holding(kind, name, bytes(content))


def or_whole(parsed: Holdings, name: str, content: bytes) -> Holdings:
    """What was parsed of a part, and all its bytes too if that fails halfway."""
    try:
        yield from parsed
    except ImportError:
        raise
    except Exception:  # parsers raise all manner of them
        yield unknown(name, content)


def at_most(count: int, parts: Iterable[_Part]) -> Iterator[_Part]:
    """The parts, or an error if there are too many to list, since each takes time and may inflate."""
    for number, part in enumerate(parts):
        if number == count:
            raise ValueError("it has too many parts")
        yield part


def gaps(data: bytes, spans: Iterable[tuple[int, int]]) -> Holdings:
    """What lies outside of these starts and lengths, but for padding."""
    at = 0
    for start, length in sorted([*spans, (len(data), 0)]):
        if start > at and (content := data[at:start].strip(b"\0")):
            yield unknown("gap", content)
        at = max(at, start + length)
