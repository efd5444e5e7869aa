"""What a BMP has around its pixels."""

import struct

from palettedb.library.holdings import fields
from palettedb.library.holdings.kinds import Holdings, gaps, unknown
from palettedb.pictures.decoders.bmp import BmpDecoder

_RUN_LENGTHS, _FILE_HEADER, _INFO_HEADER = (1, 2), 14, 40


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
