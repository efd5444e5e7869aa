"""What a file says of itself, read without decoding its pixels. GPS is never read."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from PIL import ExifTags, Image

from palettedb import forks
from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.formats import format_of, open_as

_Tag = ExifTags.Base
_EXIF_DATES = (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized)
# Each is an attribute or an element.
_XMP_DATES = [
    re.compile(name + rb"""(?:\s*=\s*["']|>)\s*([^"'<]{0,40})""")
    for name in (
        b"exif:DateTimeOriginal",
        b"photoshop:DateCreated",
        b"exif:DateTimeDigitized",
        b"xmp:CreateDate",
    )
]
_IPTC_DAY, _IPTC_TIME = (2, 55), (2, 60)
_DATE = re.compile(r"(\d{4})\D?(\d\d)\D?(\d\d)(?:\D(\d\d)\D?(\d\d)(?:[:.]?(\d\d))?)?", re.ASCII)
_ZERO_CLOCK = datetime(1970, 1, 1)
_NAME_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Capture:
    """When a picture was taken, and with what. What the file does not say is empty."""

    taken: str = ""  # by the camera's clock, such as 2024-05-17T14:03:59, or the day alone
    make: str = ""
    model: str = ""


def capture_of(data: bytes) -> Capture:
    """The date and the camera that a file's bytes state. A file that cannot be read says nothing."""
    with forks.postponed(), suppress(Exception):
        decoder = open_as(format_of(data), data)
        exif = decoder.exif()
        taken = next(filter(None, map(_iso_date, _stated_dates(decoder, exif))), "")
        return Capture(taken, *camera_in(exif))
    return Capture()


def camera_in(exif: Image.Exif) -> tuple[str, str]:
    """The make and the model."""
    try:
        return _text(exif.get(_Tag.Make)), _text(exif.get(_Tag.Model))
    except Exception:
        return "", ""


def states_other_size(exif: Image.Exif, size: tuple[int, int]) -> bool:
    """Whether EXIF states another size, as after a program that resizes a picture and copies its EXIF."""
    with suppress(Exception):
        tags = _exposure_tags(exif)
        return 0 < int(max(tags[_Tag.ExifImageWidth], tags[_Tag.ExifImageHeight])) != max(size)
    return False


def moment_in(exif: Image.Exif) -> tuple[int, int]:
    """The moment of exposure as in `Coding.taken`, or zeros. Of the dates, only it survives an export."""
    with suppress(Exception):
        tags = _exposure_tags(exif)
        if "T" in (stated := _iso_date(tags.get(_Tag.DateTimeOriginal))):
            fraction = _text(tags.get(_Tag.SubsecTimeOriginal))
            is_stated = fraction.isascii() and fraction.isdigit()
            return int(re.sub(r"\D", "", stated)), 1 + int(f"{fraction}00"[:3]) if is_stated else 0
    return 0, 0


def _exposure_tags(exif: Image.Exif) -> Mapping[int, Any]:
    """The tags about the exposure, which have a directory of their own except in TIFF/EP."""
    return exif.get_ifd(ExifTags.IFD.Exif) if ExifTags.IFD.Exif in exif else exif


def _stated_dates(decoder: Decoder, exif: Image.Exif) -> Iterator[object]:
    """The surest first. A damaged place does not hide the others."""
    with suppress(Exception):
        yield from map(exif.get_ifd(ExifTags.IFD.Exif).get, _EXIF_DATES)
    with suppress(Exception):
        yield from map(exif.get, _EXIF_DATES)  # where TIFF/EP puts them
    with suppress(Exception):
        packet = xmp.encode() if isinstance(xmp := decoder.xmp(), str) else xmp
        if isinstance(packet, bytes):
            yield from (found[1] for pattern in _XMP_DATES if (found := pattern.search(packet)))
    with suppress(Exception):
        notes = decoder.iptc()
        yield f"{_text(notes.get(_IPTC_DAY))} {_text(notes.get(_IPTC_TIME))}"
    with suppress(Exception):
        yield exif.get(_Tag.DateTime)  # an editor overwrites it, but some phones write no other


def _text(value: object) -> str:
    value = value.decode("latin-1") if isinstance(value, bytes) else value
    text = value.partition("\0")[0] if isinstance(value, str) else ""
    return "".join(filter(str.isprintable, text[:_NAME_LENGTH])).strip()


def _iso_date(value: object) -> str:
    """A stated date in ISO form. Empty for a clock never set, which writes zeros, blanks or 1970."""
    if parts := _DATE.match(_text(value)):
        year, month, day, hour, minute, second = map(int, parts.groups("0"))
        with suppress(ValueError):
            if (moment := datetime(year, month, day, hour, minute, second)) != _ZERO_CLOCK:
                return (moment if parts[4] else date(year, month, day)).isoformat()
    return ""
