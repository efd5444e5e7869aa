"""The formats that can be read, and what is said of the others."""

import importlib
from importlib.util import find_spec
from typing import cast

from palettedb import forks
from palettedb.pictures.decoders.base import Decoder
from palettedb_core.errors import PictureError
from palettedb_core.signatures import PDF, RAW, VIDEO, signature_of

# A decoder's module, and the libraries behind it, are imported when its format first turns up.
_DECODERS = {
    "JPEG": ("jpeg", "JpegDecoder"),
    "PNG": ("png", "PngDecoder"),
    "WebP": ("webp", "WebpDecoder"),
    "AVIF": ("heif", "AvifDecoder"),
    "GIF": ("gif", "GifDecoder"),
    "TIFF": ("tiff", "TiffDecoder"),
    "BMP": ("bmp", "BmpDecoder"),
    "HEIC": ("heif", "HeicDecoder"),
    "JPEG XL": ("jpeg_xl", "JpegXlDecoder"),
}
FORMATS = tuple(_DECODERS)
VIDEO_FORMATS = ("MP4", "MOV", "WebM", "MKV", "AVI")
_SUPPORTED = f"the supported formats are {', '.join((*FORMATS, *VIDEO_FORMATS, PDF))}"
# For each kind of long file, the library that reads it and the extra that installs that.
LIBRARIES = {VIDEO: ("av", "video"), PDF: ("pypdfium2", "pdf")}


def require_supported(head: bytes) -> None:
    """Raises a PictureError that lacks its subject, unless a file that begins so can be indexed here."""
    if (name := signature_of(head)) in LIBRARIES:
        require_library(name)
    else:
        format_of(head)


def require_library(kind: str) -> None:
    """For a kind of long file. The PictureError lacks its subject."""
    library, extra = LIBRARIES[kind]
    if not find_spec(library):
        raise PictureError(
            f"is in an unsupported format, {kind}; to read it, install palettedb with its `{extra}` extra: "
            f"pip install '.[{extra}]' in its source folder, or pip install {library}",
            "unsupported_format",
        )


def format_of(data: bytes) -> str:
    """The name of a supported format. Any other raises a PictureError that lacks its subject."""
    if not data:
        raise PictureError("is an empty file", "empty")
    name = signature_of(data)
    if name == "TIFF" and _is_raw(data):
        name = RAW
    if name in _DECODERS:
        return name
    if name is None:
        raise PictureError(f"is not a picture; {_SUPPORTED}", "not_a_picture")
    raise unsupported(name)


def unsupported(name: str) -> PictureError:
    return PictureError(f"is in an unsupported format, {name}; {_SUPPORTED}", "unsupported_format")


@forks.postponed()
def _is_raw(tiff: bytes) -> bool:
    from palettedb.pictures.decoders.tiff_pages import is_raw

    return is_raw(tiff)


def module_of(format: str) -> str:
    """The name of a supported format's module, here among the decoders and among the library's holdings."""
    return _DECODERS[format][0]


def open_as(format: str, data: bytes) -> Decoder:
    """Read a file's header."""
    module, decoder = _DECODERS[format]
    return cast(
        Decoder, getattr(importlib.import_module(f"palettedb.pictures.decoders.{module}"), decoder)(data)
    )
