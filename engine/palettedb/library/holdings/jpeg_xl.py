"""The boxes of a JPEG XL, and what its codestream has besides one frame."""

from palettedb.library.holdings import fields, tiff, xmp
from palettedb.library.holdings.kinds import Holdings, Kind, at_most, or_whole, unknown
from palettedb.pictures.decoders.boxes import children
from palettedb.pictures.decoders.jpeg_xl import JpegXlDecoder, is_one_plain_frame, unpacked

_BOXES = 100
_BARE = b"\xff\x0a"
_CODING = {(b"JXL ", 4), (b"ftyp", 12), (b"jxll", 1)}  # with their lengths
_PARSERS = {b"Exif": tiff.of_exif_box, b"xml ": xmp.of_packet}


def of_jpeg_xl(data: bytes) -> Holdings:
    parts: list[bytes | memoryview] = [data] if data.startswith(_BARE) else []
    end = len(data) * len(parts)
    for kind, content, end in () if parts else at_most(_BOXES, children(data)):
        if kind in (b"jxlc", b"jxlp"):
            parts.append(content[4 * (kind == b"jxlp") :])
        elif (kind, len(content)) not in _CODING or end > len(data):
            yield from or_whole(_box(kind, bytes(content)), repr(kind), bytes(content))
    if end < len(data):
        yield unknown("trailer", data[end:])
    if not is_one_plain_frame(codestream := b"".join(parts)):
        yield unknown("codestream", codestream)
    yield from fields.profile(JpegXlDecoder(data).profile())


def _box(kind: bytes, content: bytes) -> Holdings:
    if kind == b"brob":
        kind, content = content[:4], unpacked(content[4:])
    if kind in _PARSERS:
        yield from _PARSERS[kind](content)
    else:
        yield unknown(repr(kind), content, Kind.GAIN_MAP if kind == b"jhgm" else Kind.UNKNOWN)
