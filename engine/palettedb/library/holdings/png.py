"""The chunks of a PNG."""

import io
import zlib

from PIL.PngImagePlugin import PngStream

from palettedb.library.holdings import fields, tiff, xmp
from palettedb.library.holdings.kinds import Holdings, Kind, at_most, or_whole, unknown
from palettedb.library.holdings.trailers import trailer
from palettedb.pictures.color_spaces import profile_of_codes, stated_profile
from palettedb.pictures.decoders.png import TEXTS, chunks

_CODING = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"sRGB", b"sBIT", b"bKGD", b"pHYs", b"tIME", b"iDOT")
_FRAMES = (b"acTL", b"fcTL", b"fdAT")
_NOTES = 100
_SRGB_GAMMA = 1 / 2.2


def of_png(data: bytes) -> Holdings:
    listed = list(chunks(data))
    for kind, at, end in at_most(_NOTES, (each for each in listed if each[0] not in _CODING)):
        content = data[at + 8 : end - 4]
        yield from or_whole(_chunk(kind, content), kind.decode(), content)
    yield from trailer(data[listed[-1][2] :])


def _chunk(kind: bytes, content: bytes) -> Holdings:
    if kind == b"eXIf":
        yield from tiff.of_exif(content)
    elif kind in TEXTS:
        ((key, text),) = _parsed(kind, content).im_text.items()
        if kind == b"zTXt" and not text:
            raise zlib.error("Pillow gives no text for one that is spoilt")
        is_packet = key == "XML:com.adobe.xmp"
        yield from xmp.of_packet(text.encode()) if is_packet else fields.free_text(key, text.encode())
    elif kind == b"iCCP":
        yield from fields.profile(_parsed(kind, content).im_info["icc_profile"] or content)
    elif kind in (b"gAMA", b"cHRM"):
        if stated_profile({"gamma": _SRGB_GAMMA} | _parsed(kind, content).im_info, "RGB"):
            yield unknown(kind.decode(), content, Kind.PROFILE)
    elif kind == b"cICP":
        if profile_of_codes(content[0], content[1], False):
            yield unknown("cICP", content, Kind.PROFILE)
    else:
        yield unknown(kind.decode(), content, Kind.PICTURE if kind in _FRAMES else Kind.UNKNOWN)


def _parsed(kind: bytes, content: bytes) -> PngStream:
    stream = PngStream(io.BytesIO(content))
    stream.call(kind, 0, len(content))
    return stream
