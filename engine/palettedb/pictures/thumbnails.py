"""A thumbnail's pixels as a JPEG, and back."""

import io
import struct
from functools import cache

import numpy as np
from imagecodecs import Jpeg8Error, jpeg8_decode, jpeg8_encode
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile

from palettedb.pictures.thumbnail_kernels import after_coding

THUMBNAIL_QUALITY = 85
_MOST_BYTES = 100_000  # noise takes half of that
_FRAME, _HUFFMAN_TABLE, _END = b"\xff\xc0\0\x11\x08", b"\xff\xc4", b"\xff\xd9"
_COMPONENTS = b"\3\1\x11\0\2\x11\1\3\x11\1"
_SCAN = b"\xff\xda\0\x0c\3\1\0\2\x11\3\x11\0\x3f\0"


def encode_thumbnail(pixels: NDArray[np.uint8]) -> bytes:
    # Lookalikes are described from these pixels, and are ranked worse with chroma at half size.
    return bytes(jpeg8_encode(pixels, THUMBNAIL_QUALITY, subsampling="444", optimize=True))


def decode_thumbnail(thumbnail: bytes) -> NDArray[np.uint8]:
    return jpeg8_decode(thumbnail, outcolorspace="RGB")


def as_in_thumbnail(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """What encoding and then decoding would give."""
    return after_coding(pixels, _steps())


def is_thumbnail(data: bytes, width: int, height: int) -> bool:
    """Whether it is a JPEG of that size, with the segments that `encode_thumbnail` writes and no others."""
    header = _preamble() + _FRAME + struct.pack(">HH", height, width) + _COMPONENTS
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


@cache
def _preamble() -> bytes:
    """What comes before any thumbnail's size, such as its quantisation tables."""
    return encode_thumbnail(np.zeros((1, 1, 3), np.uint8)).partition(_FRAME)[0]


@cache
def _steps() -> NDArray[np.int32]:
    """The quantisation steps of each channel, end to end."""
    tables = JpegImageFile(io.BytesIO(encode_thumbnail(np.zeros((1, 1, 3), np.uint8)))).quantization
    return np.array([*tables[0], *tables[1], *tables[1]], np.int32)
