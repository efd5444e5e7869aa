"""The blocks of a GIF, and what a BMP has around its pixels."""

import io
import struct

from palettedb.library.holdings import fields
from palettedb.library.holdings.kinds import Holdings, Kind, gaps, unknown
from palettedb.library.holdings.trailers import trailer
from palettedb.pictures.decoders.bmp import BmpDecoder

_IMAGE, _EXTENSION, _END = b",", b"!", b";"
_CONTROL, _COMMENT, _LOOPING = b"\xf9", b"\xfe", b"NETSCAPE2.0"
_RUN_LENGTHS, _FILE_HEADER, _INFO_HEADER = (1, 2), 14, 40


def of_gif(data: bytes) -> Holdings:
    """Pillow skips the extensions that it does not know, so it cannot list them."""
    file, has_image = io.BytesIO(data), False
    _skip_palette(file, file.read(13)[10])
    while (block := file.read(1)) != _END:
        if block == _IMAGE and has_image:
            yield unknown("frames", file.read(), Kind.PICTURE)
            return
        if block == _IMAGE:
            _skip_palette(file, file.read(9)[8])
            file.read(1)
            has_image = bool(_content(file))
        elif block != _EXTENSION:
            raise ValueError("it has a block of no known kind")
        else:
            label, content = file.read(1), _content(file)
            if label == _COMMENT:
                yield from fields.field("Comment", content)
            elif label != _CONTROL and content[:-3] != _LOOPING:
                yield unknown("extension", label + content)
    yield from trailer(file.read())


def _skip_palette(file: io.BytesIO, flags: int) -> None:
    file.read(6 << (flags & 7) if flags & 128 else 0)


def _content(file: io.BytesIO) -> bytes:
    return b"".join(iter(lambda: file.read(file.read(1)[0]), b""))


def of_bmp(data: bytes) -> Holdings:
    start, header, width, height, _, bits, packing, length, _, _, colors = struct.unpack_from(
        "<IIiiHHIIiiI", data, 10
    )
    decoder = BmpDecoder(data)
    if header < _INFO_HEADER or not decoder.image.mode:
        raise NotImplementedError("its header is OS/2's, or its samples may be deep")
    if packing not in _RUN_LENGTHS:
        length = (width * bits + 31) // 32 * 4 * abs(height)
    masks = 12 * (header == _INFO_HEADER and packing == 3)
    spans = [
        (0, _FILE_HEADER + header + masks + 4 * (colors or (2**bits if bits <= 8 else 0))),
        (start, length),
    ]
    if isinstance(icc := decoder.profile(), bytes):
        yield from fields.profile(icc)
        spans.append((data.find(icc), len(icc)))
    if (
        bits == 32
        and decoder.image.mode == "RGB"
        and len(set(fourth := data[start + 3 : start + length : 4])) > 1
    ):
        yield unknown("fourth channel", fourth)  # which some programs take for opacity
    yield from gaps(data, spans)
