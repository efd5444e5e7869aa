"""A thumbnail's pixels as a JPEG, and back."""

import io
import struct
from functools import cache

import numpy as np
from imagecodecs import Jpeg8Error, jpeg8_decode, jpeg8_encode
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile

from palettedb.pictures.huffman_kernels import huffman_coded
from palettedb.pictures.thumbnail_kernels import levels_of, pixels_of

THUMBNAIL_QUALITY = 85
_MOST_BYTES = 100_000  # noise takes half of that
_FRAME, _HUFFMAN_TABLE, _END = b"\xff\xc0\0\x11\x08", b"\xff\xc4", b"\xff\xd9"
# Lookalikes are described from these pixels, and are ranked worse with chroma at half size.
_COMPONENTS = b"\3\1\x11\0\2\x11\1\3\x11\1"
_TABLE_PLACES = (0x00, 0x10, 0x01, 0x11)
_SCAN = b"\xff\xda\0\x0c\3\1\0\2\x11\3\x11\0\x3f\0"


def encode_thumbnail(pixels: NDArray[np.uint8]) -> bytes:
    """The bytes that libjpeg gives with optimised tables, in less than half the time."""
    height, width, _ = pixels.shape
    tables, scan = huffman_coded(levels_of(pixels, _steps()), -(-height // 8) * -(-width // 8))
    parts = [_header(width, height)]
    for place, table in zip(_TABLE_PLACES, map(bytes, tables), strict=True):
        length = 16 + sum(table[:16])
        parts += _HUFFMAN_TABLE, struct.pack(">HB", length + 3, place), table[:length]
    return b"".join([*parts, _SCAN, scan.tobytes().replace(b"\xff", b"\xff\0"), _END])


def decode_thumbnail(thumbnail: bytes) -> NDArray[np.uint8]:
    return jpeg8_decode(thumbnail, outcolorspace="RGB")


def as_in_thumbnail(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """What encoding and then decoding would give."""
    return pixels_of(levels_of(pixels, _steps()), _steps(), *pixels.shape[:2])


def is_thumbnail(data: bytes, width: int, height: int) -> bool:
    """Whether it is a JPEG of that size, with the segments that `encode_thumbnail` writes and no others."""
    header = _header(width, height)
    if len(data) > _MOST_BYTES or not data.startswith(header) or not data.endswith(_END):
        return False
    at = len(header)
    while data.startswith(_HUFFMAN_TABLE, at):
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    scan = data[at + len(_SCAN) : -len(_END)]
    if not data.startswith(_SCAN, at) or scan.count(b"\xff") != scan.count(b"\xff\0"):  # a marker
        return False
    try:
        decode_thumbnail(data)
    except Jpeg8Error:
        return False
    return True


def _header(width: int, height: int) -> bytes:
    return _blank().partition(_FRAME)[0] + _FRAME + struct.pack(">HH", height, width) + _COMPONENTS


@cache
def _blank() -> bytes:
    """One from libjpeg, for its quantisation tables and all else that comes before the size."""
    return bytes(jpeg8_encode(np.zeros((1, 1, 3), np.uint8), THUMBNAIL_QUALITY))


@cache
def _steps() -> NDArray[np.int32]:
    """The quantisation steps of each channel, end to end."""
    tables = JpegImageFile(io.BytesIO(_blank())).quantization
    return np.array([*tables[0], *tables[1], *tables[1]], np.int32)
