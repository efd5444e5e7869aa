"""What a file says of itself, read without decoding its pixels. GPS is never read."""

import re
from dataclasses import dataclass
from datetime import datetime

from PIL import ExifTags, Image

from palettedb.pictures.formats import format_of, open_as

_Tag = ExifTags.Base
_DATE = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)")
_NAME_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Capture:
    """From EXIF. What the file does not say is empty."""

    taken: str = ""  # by the camera's clock, such as 2024-05-17T14:03:59
    make: str = ""
    model: str = ""


def capture_of(data: bytes) -> Capture:
    """Of a file's bytes. It never raises: a file that cannot be read says nothing."""
    try:
        return capture_in(open_as(format_of(data), data).exif())
    except Exception:
        return Capture()


def capture_in(exif: Image.Exif) -> Capture:
    try:
        details = exif.get_ifd(ExifTags.IFD.Exif)
        dates = (_iso_date(details.get(tag)) for tag in (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized))
        return Capture(next(filter(None, dates), ""), _text(exif.get(_Tag.Make)), _text(exif.get(_Tag.Model)))
    except Exception:
        return Capture()


def _text(value: object) -> str:
    text = value.partition("\0")[0] if isinstance(value, str) else ""
    return "".join(filter(str.isprintable, text[:_NAME_LENGTH])).strip()


def _iso_date(value: object) -> str:
    parts = _DATE.match(_text(value))
    try:
        return (
            datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*parts.groups())).isoformat() if parts else ""
        )
    except ValueError:  # a camera whose clock was never set writes zeros
        return ""
