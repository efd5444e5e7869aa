"""Tells file formats apart by content, and names the ones that cannot be read."""

import importlib
import io
import re
from functools import cache
from typing import cast

from PIL import Image, ImageFile

from palettedb_core.errors import PictureError

_PLUGINS = {
    "JPEG": ("PIL.JpegImagePlugin", "JpegImageFile"),
    "PNG": ("PIL.PngImagePlugin", "PngImageFile"),
    "WebP": ("PIL.WebPImagePlugin", "WebPImageFile"),
    "AVIF": ("PIL.AvifImagePlugin", "AvifImageFile"),
    "GIF": ("PIL.GifImagePlugin", "GifImageFile"),
    "TIFF": ("PIL.TiffImagePlugin", "TiffImageFile"),
    "BMP": ("PIL.BmpImagePlugin", "BmpImageFile"),
    "HEIC": ("pi_heif", "HeifImageFile"),
}
_RAW = "camera RAW"
# The first that matches the start of a file names it.
_SIGNATURES = (
    ("JPEG", rb"\xff\xd8\xff"),
    ("PNG", rb"\x89PNG\r\n\x1a\n"),
    ("WebP", rb"RIFF....WEBP"),
    ("GIF", rb"GIF8[79]a"),
    ("BMP", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"),
    (_RAW, rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|FOVb|\0MRM|II....HEAPCCDR|....ftypcrx "),
    ("TIFF", rb"II[*+]\0|MM\0[*+]"),
    ("AVIF", rb"....ftyp(?:avi[fs]|m[is]f1(?:....){1,6}avi[fs])"),
    ("HEIC", rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)"),
    ("video", rb"....(?:ftyp|moov)|\x1a\x45\xdf\xa3|RIFF....AVI "),
    ("JPEG XL", rb"\xff\x0a|\0\0\0\x0cJXL "),
    ("JPEG 2000", rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  "),
    ("JPEG XR", rb"II\xbc"),
    ("PDF", rb"%PDF-"),
    ("PostScript", rb"%!PS|\xc5\xd0\xd3\xc6"),
    ("PSD", rb"8BPS"),
    ("XCF", rb"gimp xcf"),
    ("ICO", rb"\0\0[\x01\x02]\0[^\0]\0"),
    ("ICNS", rb"icns"),
    ("OpenEXR", rb"\x76\x2f\x31\x01"),
    ("Radiance HDR", rb"#\?R(?:ADIANCE|GBE)"),
    ("DDS", rb"DDS "),
    ("QOI", rb"qoif"),
    ("Netpbm", rb"P[1-6]\s+[#\d]"),
    ("DICOM", rb".{128}DICM"),
    ("SVG", rb"(?:\xef\xbb\xbf)?\s*(?:<(?:\?xml|!--|!DOCTYPE svg).*)?<svg"),
)
_DNG_VERSION, _SUBFILE_TYPE, _SUB_IFDS, _MAKE = 50706, 254, 330, 271


@cache
def _pattern(signature: bytes) -> re.Pattern[bytes]:
    return re.compile(signature, re.DOTALL)


def format_of(data: bytes) -> str:
    """The name of a supported format. Any other raises a PictureError that lacks its subject."""
    if not data:
        raise PictureError("is an empty file", "empty")
    name = next((name for name, signature in _SIGNATURES if _pattern(signature).match(data, 0, 4096)), None)
    if name == "TIFF" and _is_raw(data):
        name = _RAW
    if name in _PLUGINS:
        return name
    supported = f"the supported formats are {', '.join(_PLUGINS)}"
    if name is None:
        raise PictureError(f"is not a picture; {supported}", "not_a_picture")
    raise PictureError(f"is in an unsupported format, {name}; {supported}", "unsupported_format")


def _is_raw(tiff: bytes) -> bool:
    """Most RAW files are TIFFs whose first page is only a preview."""
    tags = Image.Exif()
    try:
        tags.load_from_fp(io.BytesIO(tiff))
        return _DNG_VERSION in tags or (tags.get(_SUBFILE_TYPE) == 1 and _SUB_IFDS in tags and _MAKE in tags)
    except Exception:  # decoding it will say what is wrong
        return False


def open_as(format: str, data: bytes) -> ImageFile.ImageFile:
    """Read the header with that format's plugin alone.

    This bypasses `Image.open`, whose limit on pixels and list of plugins belong to the whole process.
    """
    module, plugin = _PLUGINS[format]
    return cast(ImageFile.ImageFile, getattr(importlib.import_module(module), plugin)(io.BytesIO(data)))
