"""The chunks of a WebP."""

from palettedb.library.holdings import fields, tiff, xmp
from palettedb.library.holdings.kinds import Holdings, Kind, unknown
from palettedb.library.holdings.trailers import trailer

_PARSERS = {b"EXIF": tiff.of_exif, b"XMP ": xmp.of_packet, b"ICCP": fields.profile}
_ROLES = {b"VP8X": "header", b"ALPH": "opacity", b"VP8 ": "pixels", b"VP8L": "pixels"}


def of_webp(data: bytes) -> Holdings:
    at, end, unfilled = 12, 8 + int.from_bytes(data[4:8], "little"), set(_ROLES.values())
    parsers = dict(_PARSERS)  # a second chunk of any role is not understood
    while at < min(end, len(data)):
        kind, length = data[at : at + 4], int.from_bytes(data[at + 4 : at + 8], "little")
        if _ROLES.get(kind) in unfilled:
            unfilled.remove(_ROLES[kind])
        elif kind in parsers:
            yield from parsers.pop(kind)(data[at + 8 : at + 8 + length])
        else:
            yield unknown(
                "chunk", data[at : at + 8 + length], Kind.PICTURE if kind == b"ANMF" else Kind.UNKNOWN
            )
        at += 8 + length + length % 2
    yield from trailer(data[at:])
