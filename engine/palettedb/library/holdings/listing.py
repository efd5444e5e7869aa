"""Lists and compares the holdings of files in any format."""

import importlib

from palettedb import forks
from palettedb.library.holdings.kinds import Holding, Holdings, Kind, at_most, or_whole
from palettedb.pictures.formats import format_of
from palettedb.pictures.picture import Coding

_HOLDINGS = 10_000
# As with the decoders, a module is imported when its format first turns up.
_PARSERS = {
    "JPEG": ("jpeg", "of_jpeg"),
    "PNG": ("png", "of_png"),
    "WebP": ("webp", "of_webp"),
    "GIF": ("bitmaps", "of_gif"),
    "BMP": ("bitmaps", "of_bmp"),
    "TIFF": ("tags", "of_tiff"),
    "HEIC": ("heif", "of_heif"),
    "AVIF": ("heif", "of_heif"),
    "JPEG XL": ("jpeg_xl", "of_jpeg_xl"),
}


def holdings_of(data: bytes) -> list[Holding]:
    """Of a file in a supported format. One whose parts cannot be listed holds all of its bytes."""
    with forks.postponed():
        return list(or_whole(at_most(_HOLDINGS, _parsed(format_of(data), data)), "file", data))


def _parsed(format: str, data: bytes) -> Holdings:
    module, parser = _PARSERS[format]
    yield from getattr(importlib.import_module(f"{__package__}.{module}"), parser)(data)


def kinds_in(data: bytes | None, coding: Coding) -> set[Kind]:
    """Of a picture with that coding, and of its file if it has one."""
    kinds = {each.kind for each in (holdings_of(data) if data else ()) if each.kind}
    return kinds | {Kind.DEPTH} if coding.is_deep else kinds


def kinds_only_in(first: bytes, second: bytes) -> tuple[set[Kind], set[Kind]]:
    """For each of two files, the kinds of what it holds and the other does not."""
    ours, theirs = holdings_of(first), holdings_of(second)
    return _lacking(ours, theirs), _lacking(theirs, ours)


def _lacking(holdings: list[Holding], others: list[Holding]) -> set[Kind]:
    there = {(each.name, each.value) for each in others}
    return {each.kind for each in holdings if each.kind and (each.name, each.value) not in there}
