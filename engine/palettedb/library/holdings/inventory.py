"""Lists and compares the holdings of files in any format."""

import importlib
from collections.abc import Callable
from functools import cache

from palettedb import forks
from palettedb.library.holdings.kinds import Holding, Holdings, Kind, at_most, lacking, or_whole
from palettedb.pictures.formats import format_of, module_of
from palettedb.pictures.picture import Coding

_HOLDINGS = 10_000


def holdings_of(data: bytes) -> list[Holding]:
    """All that a file in a supported format holds. One whose parts cannot be listed holds all its bytes."""
    with forks.postponed():
        return list(or_whole(at_most(_HOLDINGS, _parsed(format_of(data), data)), "file", data))


def _parsed(format: str, data: bytes) -> Holdings:
    yield from _parser(format)(data)


@cache
def _parser(format: str) -> Callable[[bytes], Holdings]:
    module = module_of(format)  # imported when its format first turns up, as its decoder is
    parser: Callable[[bytes], Holdings] = getattr(
        importlib.import_module(f"{__package__}.{module}"), f"of_{module}"
    )
    return parser


def kinds_in(data: bytes | None, coding: Coding) -> set[Kind]:
    """The kinds of holding in a picture with that coding, and in its file if it has one."""
    kinds = {each.kind for each in (holdings_of(data) if data else ()) if each.kind}
    return kinds | {Kind.DEPTH} if coding.is_deep else kinds


def kinds_only_in(first: bytes, second: bytes) -> tuple[set[Kind], set[Kind]]:
    """For each of two files, the kinds of what it holds and the other does not."""
    ours, theirs = holdings_of(first), holdings_of(second)
    return lacking(ours, theirs), lacking(theirs, ours)
