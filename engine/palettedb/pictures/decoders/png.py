"""PNG, still or animated."""

import io
import struct
import zlib
from collections.abc import Iterator
from functools import partial

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from palettedb.pictures.color_spaces import profile_of_codes, stated_profile
from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.decoders.canvas import Disposal, Patch, frames_of_patches
from palettedb.pictures.picture import Size
from palettedb.pictures.samples import Samples

TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_KEPT_TEXTS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0")  # these can hold a turn
_PROFILE_BYTES = 16 * 2**20
_DEEP_CHANNELS = {b"\x10\2": 3, b"\x10\4": 2, b"\x10\6": 4}  # by the header's depth and kind of colour
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by the kind of colour
_CONTROL = struct.Struct(">4x4I2H2B")  # an fcTL chunk
_DISPOSALS = {1: Disposal.CLEAR, 2: Disposal.RESTORE}


class PngDecoder(Decoder):
    """Reads a PNG. Pillow refuses a file for one long or spoilt note, so it gets only those that matter."""

    is_lossless = True

    def __init__(self, data: bytes) -> None:
        self._notes: dict[bytes, bytes] = {}
        view, kept, start, kind, controls = memoryview(data), [], 0, b"", 0
        for kind, at, end in chunks(data):
            controls += kind == b"fcTL"
            if kind[:1].isupper() or kind == b"fdAT":
                continue
            content = data[at + 8 : end - 4]
            is_whole = zlib.crc32(view[at + 4 : end - 4]) == int.from_bytes(data[end - 4 : end])
            self.is_damaged |= not is_whole
            if is_whole and kind in (b"iCCP", b"cICP", b"eXIf"):
                self._notes.setdefault(kind, content)
            if not is_whole or kind == b"iCCP" or (kind in TEXTS and not _is_kept(kind, content)):
                kept.append(view[start:at])
                start = end
        self.is_damaged |= kind != b"IEND"
        self._data = b"".join([*kept, view[start:]]) if kept else data
        super().__init__(file := PngImagePlugin.PngImageFile(io.BytesIO(self._data)))
        self._whole, self.is_from_palette = data, file.mode == "P"
        self.has_more_frames = file.is_animated or controls > 1
        self.bytes_per_pixel = (1 if file.mode in ("1", "L", "P") else 4) * (1 + file.is_animated)
        self._deep_channels = _DEEP_CHANNELS.get(data[24:26], 0)
        self.bytes_per_pixel += 3 * self._deep_channels

    def load(self) -> None:
        super().load()
        if self._deep_channels:
            self._stretch_deep(lambda: imagecodecs.png_decode(self._data), 65535)

    def frames(self) -> Iterator[Decoder]:
        depth, colors = self._whole[24:26]
        sample_type = np.uint16 if depth == 16 else np.uint8
        return frames_of_patches(self, self._patches(), sample_type, is_grey=not colors & 2)

    def _patches(self) -> Iterator[Patch]:
        """What each frame draws. Pillow blends sheer pixels wrongly, and stops at a spoilt frame."""
        tables, pieces = b"", list[memoryview]()
        # A default image that is no part of the animation has no control chunk.
        control = _CONTROL.pack(*self.size, 0, 0, 0, 0, 1, 0)
        for kind, content in _contents(self._whole):
            if kind in (b"PLTE", b"tRNS") and len(tables) < 2048:
                tables += _chunk(kind, bytes(content))
            elif kind in (b"IDAT", b"fdAT"):
                pieces.append(content[4 * (kind == b"fdAT") :])
            elif kind in (b"fcTL", b"IEND"):
                if pieces and (patch := self._patch(control, tables, pieces)):
                    yield patch
                control, pieces = bytes(content), []

    def _patch(self, control: bytes, tables: bytes, pieces: list[memoryview]) -> Patch | None:
        fields = _CONTROL.unpack_from(control.ljust(_CONTROL.size, b"\0"))
        width, height, left, top, ticks, per_second, disposal, blends = fields
        if not (0 < width <= self.size[0] - left and 0 < height <= self.size[1] - top):
            self.is_damaged = True
            return None
        read = partial(self._samples, (width, height), tables, pieces)
        duration, disposal = 1000 * ticks / (per_second or 100), _DISPOSALS.get(disposal, Disposal.KEEP)
        return Patch(left, top, (width, height), duration, bool(blends), disposal, read, is_lossless=True)

    def _samples(self, size: Size, tables: bytes, pieces: list[memoryview]) -> Samples:
        """One frame as (row, column, RGBA), or the rows of it that come before a cut."""
        coding, packed = self._whole[24:29], b"".join(pieces)
        try:
            return _rgba(size, coding, tables, packed)
        except (OSError, SyntaxError, imagecodecs.PngError):
            self.is_damaged = True
            stride = 1 + (size[0] * coding[0] * _CHANNELS[coding[1]] + 7) // 8
            rows = zlib.decompressobj().decompress(packed, stride * size[1])
            if coding[4] or len(rows) < stride:  # an interlaced frame has no whole row
                raise
        height = len(rows) // stride
        return _rgba((size[0], height), coding, tables, zlib.compress(rows[: height * stride], 0))

    def profile(self) -> object:
        if len(codes := self._notes.get(b"cICP", b"")) == 4:
            return profile_of_codes(codes[0], codes[1], self.image.mode[0] in "1LI")
        if b"iCCP" in self._notes:
            return _inflated(self._notes[b"iCCP"].partition(b"\0")[2][1:], _PROFILE_BYTES)
        return stated_profile(self.image.info, self.image.mode)

    def _exif(self) -> Image.Exif:
        """A PNG's own `getexif` would decode it, to look behind the pixels."""
        carrier = Image.Image()
        carrier.info = dict(self.image.info)
        if b"eXIf" in self._notes:
            carrier.info["exif"] = self._notes[b"eXIf"]
        return carrier.getexif()


def chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The kind, start and end of each whole chunk of a PNG."""
    at, kind = 8, b""
    while kind != b"IEND" and (end := at + 12 + int.from_bytes(data[at : at + 4])) <= len(data):
        if not (kind := data[at + 4 : at + 8]).isalpha():
            return
        yield kind, at, end
        at = end


def _contents(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The kind and content of each chunk, a cut one too, and then an end. It skips spoilt bytes."""
    view, at = memoryview(data), 8
    while at + 8 < len(data) and (kind := data[at + 4 : at + 8]) != b"IEND":
        end = at + 12 + int.from_bytes(data[at : at + 4])
        if not (kind.isalpha() and data[end + 4 : end + 8].isalpha()):
            found = data.find(b"\0\0\0\x1afcTL", at + 8)
            end = found if found > 0 else max(end, len(data))
        yield kind, view[at + 8 : end - 4]
        at = end
    yield b"IEND", view[:0]


def _chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def _rgba(size: Size, coding: bytes, tables: bytes, packed: bytes) -> Samples:
    """Compressed rows as (row, column, RGBA). `coding` is the end of a header, from the depth on."""
    header = _chunk(b"IHDR", struct.pack(">2I", *size) + coding)
    png = b"\x89PNG\r\n\x1a\n" + header + tables + _chunk(b"IDAT", packed) + _chunk(b"IEND", b"")
    if coding[0] != 16:
        return np.asarray(PngImagePlugin.PngImageFile(io.BytesIO(png)).convert("RGBA"))
    samples = np.atleast_3d(imagecodecs.png_decode(png))
    rgba, count = np.full((*samples.shape[:2], 4), 65535, np.uint16), 3 if samples.shape[2] > 2 else 1
    rgba[..., :3] = samples[..., :count]
    if samples.shape[2] > count:
        rgba[..., 3] = samples[..., count]
    return rgba


def _is_kept(kind: bytes, content: bytes) -> bool:
    if not content.startswith(_KEPT_TEXTS) or len(content) > PngImagePlugin.MAX_TEXT_CHUNK:
        return False
    text = content.partition(b"\0")[2]
    if kind == b"tEXt" or (kind == b"iTXt" and text[:1] == b"\0"):
        return True
    packed = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[-1]
    return _inflated(packed, PngImagePlugin.MAX_TEXT_CHUNK) is not None


def _inflated(packed: bytes, limit: int) -> bytes | None:
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(packed, limit)
    except zlib.error:
        return None
    return None if inflater.unconsumed_tail else content
