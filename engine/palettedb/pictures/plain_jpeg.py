"""A short way through the commonest file: a small, whole, baseline JPEG that says nothing of itself.

It needs no drafting, turning or profile, and too little memory to wait for. So Pillow is passed by, whose
parsing and copying hold the GIL. The Picture is the one that `decoding.py` would give.
"""

import re
import struct
from functools import lru_cache

import numpy as np
from imagecodecs import JPEG8, Jpeg8Error, jpeg8_decode

from palettedb.pictures.budget import keep_working_memory
from palettedb.pictures.decoders.jpeg import FILLER, described_steps
from palettedb.pictures.huffman_kernels import ZIGZAG
from palettedb.pictures.picture import LARGE_PIXELS, Coding, Original, Picture
from palettedb.pictures.planes import planes_of

# As libjpeg writes it, in grey or in colour. The segments between these two vary in length.
_START = re.compile(rb"\xff\xd8\xff\xe0\0\x10JFIF\0.{9}", re.DOTALL)
_FRAME = re.compile(
    rb"\xff\xdb\0\x43\0(.{64})(?:\xff\xdb\0\x43\x01.{64})?\xff\xc0\0(?:\x0b|\x11)\x08(....)(?:\x01...|\x03.{9})",
    re.DOTALL,
)
_COMMENT, _HUFFMAN_TABLE, _END = b"\xff\xfe", b"\xff\xc4", b"\xff\xd9"
_SIZE = struct.Struct(">HH")


def plain_picture(data: bytes, digest: bytes) -> Picture | None:
    """None for any other file, and wherever there is doubt."""
    if not (start := _START.match(data)) or not data.endswith(_END):
        return None
    if not (frame := _FRAME.match(data, _after(_COMMENT, data, start.end()))):
        return None
    (height, width), scan = _SIZE.unpack(frame[2]), _after(_HUFFMAN_TABLE, data, frame.end())
    channels = data[frame.end(2)]
    is_one_scan = data.startswith(b"\xff\xda\0%c%c" % (6 + 2 * channels, channels), scan)
    has_every_wave = data.startswith(b"\0\x3f\0", scan + 5 + 2 * channels)  # libjpeg only warns if not
    if not (is_one_scan and has_every_wave) or not 0 < width * height <= LARGE_PIXELS:
        return None
    keep_working_memory()
    try:
        pixels = jpeg8_decode(data, outcolorspace=JPEG8.CS.EXT_RGBX)
    except Jpeg8Error:
        return None
    if tuple(pixels[-1, -1, :3].tolist()) == FILLER:  # it may end early
        return None
    coding = _coding(frame[1])
    # Read-only, as `packed` gives them, so that the kernels are compiled once.
    planes = planes_of(
        np.frombuffer(pixels.data.toreadonly(), np.uint32).reshape(height, width), (width, height)
    )
    original = Original(*planes, None, coding, False, "JPEG", len(data), jpeg_quality=coding.jpeg_quality)
    return Picture(original, width, height, digest)


def _after(marker: bytes, data: bytes, at: int) -> int:
    """Where up to four segments of one kind end."""
    for _ in range(4):
        if data.startswith(marker, at):
            at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return at


@lru_cache(maxsize=256)
def _coding(table: bytes) -> Coding:
    return Coding(b"", *described_steps([step for _, step in sorted(zip(ZIGZAG, table, strict=True))]))
