"""What a file says of itself, read without decoding its pixels. GPS is never read."""

import io
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from PIL import ExifTags, Image, JpegImagePlugin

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
        return capture_in(exif_of(open_as(format_of(data), data)))
    except Exception:
        return Capture()


def exif_of(image: Image.Image) -> Image.Exif:
    try:
        return Image.Image.getexif(image)  # a PNG's own method would decode it
    except Exception:  # a damaged tag is no reason to refuse the pixels
        return Image.Exif()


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


def jpeg_quality(image: Image.Image) -> int | None:
    """The quality of libjpeg, 1 to 100, whose steps for luminance are nearest to this JPEG's."""
    if not (isinstance(image, JpegImagePlugin.JpegImageFile) and image.quantization):
        return None
    total = sum(image.quantization[min(image.quantization)])
    return min(_step_totals().items(), key=lambda each: abs(each[1] - total))[0]


@cache
def _step_totals() -> dict[int, int]:
    totals = {}
    for quality in range(1, 101):
        Image.new("L", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality)
        totals[quality] = sum(JpegImagePlugin.JpegImageFile(io.BytesIO(file.getvalue())).quantization[0])
    return totals


def is_lossless(format: str, image: Image.Image, data: bytes) -> bool:
    """Whether saving kept every pixel. GIF does not, since it has only 256 colours."""
    if format == "WebP":
        at = 12
        while (chunk := data[at : at + 4]) not in (b"VP8 ", b"VP8L", b""):
            length = 16 if chunk == b"ANMF" else int.from_bytes(data[at + 4 : at + 8], "little")
            at += 8 + length + length % 2
        return chunk == b"VP8L"
    return format in ("PNG", "BMP") or (format == "TIFF" and "jpeg" not in image.info.get("compression", ""))
