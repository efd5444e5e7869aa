"""JPEG XL, still or animated."""

import ctypes
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cache

import imagecodecs
import numpy as np
from PIL import Image

from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.decoders.boxes import boxes
from palettedb.pictures.samples import Samples, image_of_bytes, seen_bytes

_SUCCESS, _NEEDS_BUFFER, _COLOR_ENCODING, _FRAME, _FULL_IMAGE = 0, 5, 0x100, 0x400, 0x1000
_PROFILE_OF_PIXELS = 1
_TYPES = {1: (np.uint8, 2), 2: (np.uint16, 3), 4: (np.float32, 0)}  # by a sample's bytes, with libjxl's code
_DEPTH_OF_FILE = 1
_NEXT_PAGE = 2**32 - 1  # in place of a duration
_NOTE_BYTES = 2**20


class _BasicInfo(ctypes.Structure):
    """libjxl's JxlBasicInfo."""

    _fields_ = (
        ("has_container", ctypes.c_uint32),
        ("width", ctypes.c_uint32),
        ("height", ctypes.c_uint32),
        ("bits", ctypes.c_uint32),
        ("exponent_bits", ctypes.c_uint32),
        ("_light", ctypes.c_uint32 * 4),
        ("keeps_color_space", ctypes.c_uint32),
        ("has_preview", ctypes.c_uint32),
        ("has_animation", ctypes.c_uint32),
        ("orientation", ctypes.c_uint32),
        ("colors", ctypes.c_uint32),
        ("extra_channels", ctypes.c_uint32),
        ("alpha_bits", ctypes.c_uint32 * 2),
        ("is_premultiplied", ctypes.c_uint32),
        ("_preview_size", ctypes.c_uint32 * 2),
        ("ticks_per_second", ctypes.c_uint32 * 2),  # a numerator and a denominator
        ("_rest", ctypes.c_uint32 * 60),
    )


class _PixelFormat(ctypes.Structure):
    """libjxl's JxlPixelFormat."""

    _fields_ = (
        ("channels", ctypes.c_uint32),
        ("type", ctypes.c_int),
        ("_native_order", ctypes.c_int),
        ("_alignment", ctypes.c_size_t),
    )


class JpegXlDecoder(Decoder):
    turns_itself = True
    _stream: Iterator[Samples] | None = None  # which the frames of an animation share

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

    def frames(self) -> Iterator[Decoder]:
        stream, (ticks, seconds) = _frames(self._data, self._info), self._info.ticks_per_second
        for duration in _durations(self._data):
            frame = copy(self)
            frame._stream, frame.duration = stream, 1000 * (duration % _NEXT_PAGE) * seconds / ticks
            frame.bytes_per_pixel *= 3  # libjxl keeps the frames that later ones are drawn over
            yield frame

    def load(self) -> None:
        info = self._info
        samples = next(self._stream, None) if self._stream else imagecodecs.jpegxl_decode(self._data, index=0)
        if samples is None:
            raise EOFError("a frame is cut or spoilt")
        if (
            info.colors == 1
            and info.extra_channels
            and not (info.alpha_bits[0] or self._stream)
            and samples.ndim == 3
        ):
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
def _decoder(data: bytes, events: int, in_layers: bool = True) -> Iterator[ctypes.c_void_p]:
    jxl = _libjxl()
    if not (decoder := ctypes.c_void_p(jxl.JxlDecoderCreate(None))):
        raise MemoryError
    try:
        jxl.JxlDecoderSubscribeEvents(decoder, events)
        jxl.JxlDecoderSetCoalescing(decoder, not in_layers)
        jxl.JxlDecoderSetInput(decoder, data, ctypes.c_size_t(len(data)))
        yield decoder
    finally:
        jxl.JxlDecoderDestroy(decoder)


def _header(data: bytes) -> tuple[_BasicInfo, bytes]:
    """A file's header, and the ICC profile of its decoded samples, which may not be the original's."""
    jxl, info, length = _libjxl(), _BasicInfo(), ctypes.c_size_t()
    with _decoder(data, _COLOR_ENCODING) as decoder:
        if jxl.JxlDecoderProcessInput(decoder) != _COLOR_ENCODING:
            raise ValueError("its header cannot be read")
        jxl.JxlDecoderGetBasicInfo(decoder, ctypes.byref(info))
        jxl.JxlDecoderGetICCProfileSize(decoder, _PROFILE_OF_PIXELS, ctypes.byref(length))
        profile = ctypes.create_string_buffer(length.value)
        jxl.JxlDecoderGetColorAsICCProfile(decoder, _PROFILE_OF_PIXELS, profile, length)
        return info, profile.raw


def _durations(data: bytes) -> Iterator[int]:
    """The ticks of each frame that is shown, and 0 for a cut or spoilt rest. It decodes no pixel."""
    jxl, header = _libjxl(), (ctypes.c_uint32 * 64)()  # a JxlFrameHeader, which starts with them
    with _decoder(data, _FRAME, in_layers=False) as decoder:
        while (status := jxl.JxlDecoderProcessInput(decoder)) == _FRAME:
            jxl.JxlDecoderGetFrameHeader(decoder, header)
            yield header[0]
    if status != _SUCCESS:
        yield 0


def _frames(data: bytes, info: _BasicInfo) -> Iterator[Samples]:
    """Each frame that is shown, as (row, column, channel). imagecodecs would start again for every one."""
    jxl, channels = _libjxl(), info.colors + bool(info.alpha_bits[0])
    sample_type, code = _TYPES[4 if info.exponent_bits or info.bits > 16 else (info.bits + 7) // 8]
    layout = ctypes.byref(_PixelFormat(channels, code))
    with _decoder(data, _FULL_IMAGE, in_layers=False) as decoder:
        while jxl.JxlDecoderProcessInput(decoder) == _NEEDS_BUFFER:
            samples: Samples = np.empty((info.height, info.width, channels), sample_type)
            buffer = ctypes.c_void_p(samples.ctypes.data), ctypes.c_size_t(samples.nbytes)
            jxl.JxlDecoderSetImageOutBuffer(decoder, layout, *buffer)
            if samples.dtype.kind == "u":
                jxl.JxlDecoderSetImageOutBitDepth(decoder, (ctypes.c_uint32 * 3)(_DEPTH_OF_FILE))
            if jxl.JxlDecoderProcessInput(decoder) != _FULL_IMAGE:
                return
            yield samples


def is_one_plain_frame(codestream: bytes) -> bool:
    """Whether it has no layers, preview, channels other than opacity, or bytes after its end."""
    jxl, (info, _) = _libjxl(), _header(codestream)
    if info.has_preview or info.extra_channels > bool(info.alpha_bits[0]):
        return False
    with _decoder(codestream, _FRAME | _FULL_IMAGE) as decoder:
        if [jxl.JxlDecoderProcessInput(decoder) for _ in range(2)] != [_FRAME, _NEEDS_BUFFER]:
            return False
        jxl.JxlDecoderSkipCurrentFrame(decoder)
        return jxl.JxlDecoderProcessInput(decoder) == _SUCCESS and not jxl.JxlDecoderReleaseInput(decoder)


def unpacked(content: bytes) -> bytes:
    """The content of a box that is compressed with Brotli."""
    return bytes(imagecodecs.brotli_decode(content, out=_NOTE_BYTES))
