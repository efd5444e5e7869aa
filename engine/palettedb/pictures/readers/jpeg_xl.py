"""JPEG XL, and the first frame of an animated one."""

import ctypes
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import imagecodecs
import numpy as np
from PIL import Image

from palettedb.pictures.readers.base import Reader
from palettedb.pictures.readers.boxes import boxes
from palettedb.pictures.samples import image_of_bytes, seen_bytes

_SUCCESS, _NEEDS_BUFFER, _COLOR_ENCODING, _FRAME, _FULL_IMAGE = 0, 5, 0x100, 0x400, 0x1000
_PROFILE_OF_PIXELS = 1
_NOTE_BYTES = 2**20


class _BasicInfo(ctypes.Structure):
    """libjxl's JxlBasicInfo."""

    _fields_ = (
        ("has_container", ctypes.c_uint32),
        ("width", ctypes.c_uint32),
        ("height", ctypes.c_uint32),
        ("bits", ctypes.c_uint32),
        ("_exponent_and_light", ctypes.c_uint32 * 5),
        ("keeps_color_space", ctypes.c_uint32),
        ("has_preview", ctypes.c_uint32),
        ("has_animation", ctypes.c_uint32),
        ("orientation", ctypes.c_uint32),
        ("colors", ctypes.c_uint32),
        ("extra_channels", ctypes.c_uint32),
        ("alpha_bits", ctypes.c_uint32 * 2),
        ("is_premultiplied", ctypes.c_uint32),
        ("_rest", ctypes.c_uint32 * 64),
    )


class JpegXlReader(Reader):
    turns_itself = True

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._info, self._profile = info, profile = _header(data)
        if profile[16:20] == b"CMYK":
            raise NotImplementedError("it is CMYK")
        self.size, self.has_more_frames = (info.width, info.height), bool(info.has_animation)
        is_from_jpeg = info.has_container and any(boxes(data, b"jbrd"))
        self.is_lossless = bool(info.keeps_color_space and not is_from_jpeg)
        sample_bytes = 1 if info.bits <= 8 else 2 if info.bits <= 16 else 4
        # Most files take half of this, but the header does not tell which hold each channel as floats.
        self.bytes_per_pixel = (info.colors + info.extra_channels) * (sample_bytes + 4)

    def load(self) -> None:
        info, samples = self._info, imagecodecs.jpegxl_decode(self._data, index=0)
        if info.colors == 1 and samples.ndim == 3 and info.extra_channels and not info.alpha_bits[0]:
            samples = samples[0]  # the other planes are such things as depth
        if info.bits != 8:
            white = 1 if samples.dtype.kind == "f" else 2**info.bits - 1
            self._note_depth(samples, white)
            samples, self.stretched_to = seen_bytes(samples, white)
        alpha = ("a" if info.is_premultiplied else "A") if info.alpha_bits[0] else ""
        self.image = image_of_bytes(np.asarray(samples), "L" if info.colors == 1 else "RGB", alpha)

    def profile(self) -> bytes:
        return self._profile

    def _exif(self) -> Image.Exif:
        exif = Image.Exif()
        if box := self._note(b"Exif"):
            exif.load(box[4 + int.from_bytes(box[:4]) :])
        return exif

    def xmp(self) -> object:
        return self._note(b"xml ")

    def _note(self, kind: bytes) -> bytes:
        """The content of a box, which may be compressed."""
        if not self._info.has_container:
            return b""
        packed = (bytes(box[4:]) for box in boxes(self._data, b"brob") if bytes(box[:4]) == kind)
        return bytes(next(boxes(self._data, kind), None) or next(map(unpacked, packed), b""))


@cache
def _libjxl() -> ctypes.CDLL:
    """The copy that imagecodecs decodes with. It has no call for a file's size or colour space."""
    library = ctypes.CDLL(importlib.import_module("imagecodecs._jpegxl").__file__)
    library.JxlDecoderCreate.restype = ctypes.c_void_p
    library.JxlDecoderReleaseInput.restype = ctypes.c_size_t
    return library


@contextmanager
def _decoder(data: bytes, events: int) -> Iterator[ctypes.c_void_p]:
    jxl = _libjxl()
    if not (decoder := ctypes.c_void_p(jxl.JxlDecoderCreate(None))):
        raise MemoryError
    try:
        jxl.JxlDecoderSubscribeEvents(decoder, events)
        jxl.JxlDecoderSetCoalescing(decoder, 0)  # so that each layer is a frame
        jxl.JxlDecoderSetInput(decoder, data, ctypes.c_size_t(len(data)))
        yield decoder
    finally:
        jxl.JxlDecoderDestroy(decoder)


def _header(data: bytes) -> tuple[_BasicInfo, bytes]:
    """With the ICC profile of the decoded samples, which for a lossy file may not be the original's."""
    jxl, info, length = _libjxl(), _BasicInfo(), ctypes.c_size_t()
    with _decoder(data, _COLOR_ENCODING) as decoder:
        if jxl.JxlDecoderProcessInput(decoder) != _COLOR_ENCODING:
            raise ValueError("its header cannot be read")
        jxl.JxlDecoderGetBasicInfo(decoder, ctypes.byref(info))
        jxl.JxlDecoderGetICCProfileSize(decoder, _PROFILE_OF_PIXELS, ctypes.byref(length))
        profile = ctypes.create_string_buffer(length.value)
        jxl.JxlDecoderGetColorAsICCProfile(decoder, _PROFILE_OF_PIXELS, profile, length)
        return info, profile.raw


def is_one_plain_frame(codestream: bytes) -> bool:
    """Without layers, a preview, channels other than opacity, or bytes after its end. It decodes no pixel."""
    jxl, (info, _) = _libjxl(), _header(codestream)
    if info.has_preview or info.extra_channels > bool(info.alpha_bits[0]):
        return False
    with _decoder(codestream, _FRAME | _FULL_IMAGE) as decoder:
        if [jxl.JxlDecoderProcessInput(decoder) for _ in range(2)] != [_FRAME, _NEEDS_BUFFER]:
            return False
        jxl.JxlDecoderSkipCurrentFrame(decoder)
        return jxl.JxlDecoderProcessInput(decoder) == _SUCCESS and not jxl.JxlDecoderReleaseInput(decoder)


def unpacked(content: bytes) -> bytes:
    """Of a compressed box."""
    return bytes(imagecodecs.brotli_decode(content, out=_NOTE_BYTES))
