"""The segments of a JPEG, and what follows its end."""

import io

from PIL import Image
from PIL.IptcImagePlugin import getiptcinfo
from PIL.JpegImagePlugin import JpegImageFile

from palettedb.library.holdings import fields, tiff, xmp
from palettedb.library.holdings.kinds import Holdings, Kind, at_most, or_whole, unknown
from palettedb.library.holdings.trailers import trailer
from palettedb.pictures.decoders.jpeg import END_OF_IMAGE, FRAMES, SCAN, segments

_CODING = {*range(0xC0, 0xD0), SCAN, 0xDB, 0xDD}  # frames, scans, tables and the restart interval
_APP0, _APP1, _APP2, _APP13, _APP14, _COMMENT = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE
_HEADERS = {(_APP0, b"JFIF\0", 14), (_APP14, b"Adobe", 12)}  # with their lengths
_XMP, _ICC, _PHOTOSHOP = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0", b"Photoshop 3.0\0"
_SEGMENTS = 1000
_INKS = 4  # channels. Many mixes of them look the same
_ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496:-1"
_IPTC, _RESOLUTION, _THUMBNAIL, _IPTC_DIGEST = 0x404, 0x3ED, 0x40C, 0x425  # Photoshop's resources
_IPTC_NAMES = {
    (1, 90): "CodedCharacterSet",
    (2, 0): "RecordVersion",
    (2, 5): "title",
    (2, 25): "subject",
    (2, 80): "creator",
    (2, 105): "Headline",
    (2, 110): "Credit",
    (2, 116): "rights",
    (2, 120): "description",
}


def of_jpeg(data: bytes) -> Holdings:
    profile, at, is_in_scan = [], 2, False
    for marker, content, start, end in at_most(_SEGMENTS, segments(data)):
        if not is_in_scan and data[at:start].strip(b"\0\xff"):
            yield unknown("gap", data[at:start])
        at, is_in_scan = end, marker == SCAN
        if marker == END_OF_IMAGE:
            break
        if marker in FRAMES and content[5] == _INKS:
            yield unknown("inks", data[data.index(b"\xff\xda", end) :], Kind.INKS)
        elif marker == _APP2 and content.startswith(_ICC):
            profile.append(content[len(_ICC) :])
        elif marker not in _CODING and (marker, content[:5], len(content)) not in _HEADERS:
            yield from _segment(marker, content)
    else:
        raise EOFError("nothing tells its pixels from what follows them")
    yield from fields.profile(b"".join(part[2:] for part in sorted(profile)))
    yield from trailer(data[at:])


def _segment(marker: int, content: bytes) -> Holdings:
    if marker == _APP1 and content.startswith(b"Exif\0\0"):
        yield from tiff.of_exif(content)
    elif marker == _APP1 and content.startswith(_XMP):
        yield from xmp.of_packet(content[len(_XMP) :])
    elif marker == _APP13 and content.startswith(_PHOTOSHOP):
        yield from or_whole(_resources(content), "Photoshop", content)
    elif marker == _COMMENT:
        yield from fields.field("Comment", content)
    elif not (marker == _APP2 and content.startswith(b"MPF\0")):  # which only points into the trailer
        kind = Kind.GAIN_MAP if content.startswith(_ISO_GAIN_MAP) else Kind.UNKNOWN
        yield unknown(f"segment {marker}", content, kind)


def _resources(content: bytes) -> Holdings:
    """Pillow stops without a word at what it cannot parse, so the lengths must add up."""
    segment = bytes([0xFF, _APP13]) + (len(content) + 2).to_bytes(2) + content
    Image.new("L", (1, 1)).save(carrier := io.BytesIO(), "JPEG", extra=segment)  # it parses only a whole file
    file = JpegImageFile(io.BytesIO(carrier.getvalue()))
    left = len(content) - len(_PHOTOSHOP)
    for code, resource in file.info["photoshop"].items():
        length = 16 if code == _RESOLUTION else len(resource)
        left -= 12 + length + length % 2
        if code == _IPTC:
            yield from or_whole(_iptc(file, resource), "IPTC", resource)
        elif code not in (_RESOLUTION, _THUMBNAIL, _IPTC_DIGEST):
            yield unknown(f"resource {code}", resource)
    if left > 0:
        raise ValueError("some resources were not read")


def _iptc(file: JpegImageFile, resource: bytes) -> Holdings:
    length = 0
    for number, values in (getiptcinfo(file) or {}).items():
        for value in values if isinstance(values, list) else [values]:
            length += 5 + len(value or b"")
            yield from fields.field(_IPTC_NAMES.get(number, f"IPTC {number}"), value or b"")
    if resource[length:].strip(b"\0"):
        raise ValueError("some notes were not read")
