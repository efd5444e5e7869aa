"""The tags of an EXIF block or a TIFF file, and whatever else lies in it."""

import io
from typing import Any

from PIL import ExifTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from palettedb.library.holdings import fields, xmp
from palettedb.library.holdings.kinds import Holdings, Kind, gaps, or_whole, unknown

_Tag, _IFD = ExifTags.Base, ExifTags.IFD
_NAMES = ExifTags.TAGS | {2: "InteropVersion", 0xEA1C: "Padding", 0xEA1D: "OffsetSchema"}
_PIXELS = (
    (_Tag.StripOffsets, _Tag.StripByteCounts),
    (_Tag.TileOffsets, _Tag.TileByteCounts),
    (_Tag.JpegIFOffset, _Tag.JpegIFByteCount),
)
_COORDINATES = (ExifTags.GPS.GPSLatitude, ExifTags.GPS.GPSLongitude)
_HEMISPHERES = (ExifTags.GPS.GPSLatitudeRef, ExifTags.GPS.GPSLongitudeRef)
_CHARACTER_CODES = (b"ASCII\0\0\0", b"UNICODE\0", bytes(8))  # with which a UserComment begins
_COLORS = {0: 1, 1: 1, 2: 3, 3: 1, 6: 3}  # the channels of grey, RGB, a palette and YCbCr
_OPACITY, _FLOAT = ((1,), (2,)), 3
_BIG_TIFF, _MOST_BYTES = b"II+", 2**20


class _Directories(io.BytesIO):
    """Notes the `spans` that Pillow reads, since it passes over what it does not understand."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.spans: list[tuple[int, int]] = []
        self._left = _MOST_BYTES
        self._is_big = data.startswith(_BIG_TIFF)
        self._header = self.read(16 if self._is_big else 8)
        self.first = ImageFileDirectory_v2(self._header).next

    def read(self, size: int | None = -1, /) -> bytes:
        start, content = self.tell(), super().read(size)
        self._left -= len(content)
        if len(content) != size or self._left < 0:
            raise ValueError("its directories are cut short, or too long to be parsed")
        self.spans.append((start, size))
        return content

    def at(self, offset: int) -> ImageFileDirectory_v2:
        directory = ImageFileDirectory_v2(
            self._header, group=0
        )  # of no group, so that no value is cut to fit
        before = len(self.spans)
        self.seek(offset)
        count = int.from_bytes(
            self.read(8 if self._is_big else 2), "big" if directory.prefix == b"MM" else "little"
        )
        self.seek(offset)
        directory.load(self)
        if len(directory) != count:
            del self.spans[before:]
        for starts, lengths in _PIXELS if _is_seen_whole(directory) else ():
            self.spans += zip(
                _listed(directory.get(starts, ())), _listed(directory.get(lengths, ())), strict=False
            )
        return directory


def _is_seen_whole(directory: ImageFileDirectory_v2) -> bool:
    """Whether the comparison of pixels has all of its samples. If not, they are left as gaps."""
    colors = _COLORS.get(directory.get(_Tag.PhotometricInterpretation, 1), 0)
    has_opacity = _listed(directory.get(_Tag.ExtraSamples)) in _OPACITY
    is_float = _FLOAT in _listed(directory.get(_Tag.SampleFormat))
    bits = max(_listed(directory.get(_Tag.BitsPerSample, 1)))
    return bool(directory.get(_Tag.SamplesPerPixel, 1) <= colors + has_opacity and bits <= 16 + 16 * is_float)


def of_exif(block: bytes) -> Holdings:
    block = block.removeprefix(b"Exif\0\0")
    return or_whole(_tags(block, has_thumbnail=True), "EXIF", block)


def of_exif_box(content: bytes) -> Holdings:
    """The holdings of EXIF as HEIF and JPEG XL keep it, after an offset."""
    start = 4 + int.from_bytes(content[:4])
    if content[4:start] not in (b"", b"Exif\0\0"):
        yield unknown("EXIF", content[:start])
    yield from of_exif(content[start:])


def of_tiff(data: bytes) -> Holdings:
    """The pages after the first are among its gaps."""
    return _tags(data, has_thumbnail=False)


def _tags(data: bytes, has_thumbnail: bool) -> Holdings:
    file = _Directories(data)
    first = file.at(file.first)
    found = list(_directory(file, first, (_IFD.Exif, _IFD.GPSInfo)))
    # An editor overwrites DateTime, but some phones write no other.
    is_dated = any(each.name == "DateTimeOriginal" for each in found)
    yield from (each._replace(kind=None) if is_dated and each.name == "DateTime" else each for each in found)
    if first.next and has_thumbnail:
        yield from _directory(file, file.at(first.next), ())
    elif first.next or _Tag.SubIFDs in first:
        yield unknown("pages", data, Kind.PICTURE)
    yield from gaps(data, file.spans)


def _directory(file: _Directories, directory: ImageFileDirectory_v2, pointers: tuple[int, ...]) -> Holdings:
    for tag, value in directory.items():
        if tag in pointers and tag == _IFD.GPSInfo:
            yield from _position(file.at(value)) if value else ()
        elif tag in pointers:
            yield from _directory(file, file.at(value), (_IFD.Interop,) * (tag == _IFD.Exif)) if value else ()
        elif tag == _Tag.XMLPacket:
            yield from xmp.of_packet(_text(value))
        elif tag == _Tag.InterColorProfile:
            yield from fields.profile(_text(value))
        elif tag == _Tag.UserComment and _text(value)[:8] in _CHARACTER_CODES:
            yield from fields.field("UserComment", _text(value)[8:])
        elif tag in _NAMES and tag not in (_Tag.IPTCNAA, _Tag.ImageResources):
            yield from fields.field(_NAMES[tag], _text(value), Kind.CAMERA)
        else:
            yield unknown(f"tag {tag}", _text(value))


def _position(directory: ImageFileDirectory_v2) -> Holdings:
    """A position that was zeroed is none, whatever hemisphere is left."""
    texts = {tag: _text(value) for tag, value in directory.items()}
    stated = {tag: text for tag, text in texts.items() if text.strip(b"0 \0")}
    is_placed = any(tag in stated for tag in _COORDINATES)
    for tag, text in stated.items():
        if is_placed or tag not in _HEMISPHERES:
            yield from fields.field(ExifTags.GPSTAGS.get(tag, f"GPS {tag}"), text, Kind.CAMERA)


def _listed(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _text(value: object) -> bytes:
    """The same for any byte order and type of number. 0/0 stands for a number that is not known."""
    if isinstance(value, bytes | str):
        return value if isinstance(value, bytes) else value.encode("latin-1")
    numbers = (each if isinstance(each, int) else float(each) for each in _listed(value))
    return " ".join(str(each).removesuffix(".0") for each in numbers).replace("nan", "0").encode()
