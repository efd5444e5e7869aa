"""A decoded picture: the one input of every feature."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from palettedb.pictures.thumbnails import as_in_thumbnail, decode_thumbnail, encode_thumbnail
from palettedb_core.lazy import lazy

Pixels: TypeAlias = NDArray[np.uint8]
Size: TypeAlias = tuple[int, int]
Box: TypeAlias = tuple[float, float, float, float]

THUMBNAIL_SIDE = 160
LARGE_PIXELS = 400_000  # in which the body text of an A4 page can still be read


class Coding(NamedTuple):
    """How a file holds its picture. The defaults are those of a lossy one that says no more."""

    samples_digest: bytes = b""  # where it holds its samples exactly
    jpeg_quality: int = 0  # a JPEG's own, or the one whose traces are in exact samples
    jpeg_steps: int = 0  # the CRC-32 of a JPEG's quantisation steps for luminance
    reduction: int = 1  # by which its decoder shrank it
    is_palette: bool = False  # it may be a fuller picture, reduced to a palette
    has_many_colors: bool = False  # more than a palette holds
    is_deep: bool = False  # over 8 bits a sample
    stretched_to: tuple[float, float] = (0, 0)  # the samples shown as black and white, if it is faint
    taken: tuple[int, int] = (0, 0)  # by the camera's clock, as YYYYMMDDhhmmss and 1 + the milliseconds


@dataclass(frozen=True, slots=True)
class Original:
    """What a file shows and its thumbnail does not. Arrays are upright, and never enlarged."""

    shrunk: Pixels  # the thumbnail's pixels before compression
    large: Pixels  # luminance, in at most LARGE_PIXELS
    opacity: Pixels | None = None  # at the thumbnail's size, where some of the picture is transparent
    coding: Coding = field(default_factory=Coding)
    has_more_frames: bool = False  # an animation, or a file of several pages
    format: str = ""  # such as "JPEG"; empty for pixels given in memory
    file_size: int = 0
    is_lossless: bool = False  # saving it kept every pixel, as far as the file tells
    jpeg_quality: int | None = None  # 1 to 100, estimated from a JPEG's quantisation tables
    has_camera_exif: bool = False  # it names the camera's make or model
    was_resized: bool = False  # its EXIF states another size
    is_damaged: bool = False  # its pixels could be read, but its end is missing or a checksum is wrong
    has_print: bool = True  # false where its fine print is not worth keeping, as in a video's moving frame
    orientation: int = 1  # the EXIF code by which it was set upright, unless the format's library did that
    text_digest: str | None = None  # for a PDF's page: in hex, and empty if it has no text


@dataclass(frozen=True)
class Picture:
    """Upright sRGB pixels, with transparency laid on white, or on black if it would not show.

    `thumbnail` is a JPEG whose longer side is at most THUMBNAIL_SIDE, and `pixels` is that decoded, as a
    writable C-ordered array of (row, column, RGB). So a file, a query for it and a rebuild all describe
    the same pixels. `width` and `height` are the original's, and `digest` is the SHA-256 of its file (or
    of its pixels where there was no file). A stored picture has its thumbnail and its `extras` as its
    `source`, in place of an original.
    """

    source: Original | bytes
    width: int
    height: int
    digest: bytes
    extras: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def original(self) -> Original | None:
        return self.source if isinstance(self.source, Original) else None

    @lazy
    def thumbnail(self) -> bytes:
        return encode_thumbnail(self.source.shrunk) if isinstance(self.source, Original) else self.source

    @lazy
    def pixels(self) -> Pixels:
        source = self.source
        return as_in_thumbnail(source.shrunk) if isinstance(source, Original) else decode_thumbnail(source)

    @property
    def rough_pixels(self) -> Pixels:
        """`pixels`, or what they were before compression if that is at hand."""
        return self.source.shrunk if isinstance(self.source, Original) else self.pixels
