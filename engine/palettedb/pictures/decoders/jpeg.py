"""JPEG, and the views of an MPO."""

import io
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import cast

from PIL import Image
from PIL.IptcImagePlugin import getiptcinfo
from PIL.JpegImagePlugin import JpegImageFile

from palettedb.pictures.decoders.base import Decoder, page_from
from palettedb.pictures.picture import Size
from palettedb.pictures.resize import bands

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
SCAN, END_OF_IMAGE, _END = 0xDA, 0xD9, b"\xff\xd9"
FRAMES = {*range(0xC0, 0xD0), 0xDE, 0xF7} - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE, _ARITHMETIC = (0xC0, 0xC1, 0xC9), (0xC2, 0xCA), (0xC9, 0xCA)
_VIEWS = ("Multi-Frame", "Baseline")  # the kinds of picture in an MPO that are not derived from another
_MAP_LABEL = re.compile(rb"Container:Directory|hdr-gain-map|iso:ts:21496|AuxiliaryImageType|depthmap")
_LOOKAHEAD_BYTES = 8  # how far libjpeg reads past the last code
FILLER = (128, 128, 128)  # what it makes of pixels that are missing


class JpegDecoder(Decoder):
    def __init__(self, data: bytes) -> None:
        kind, frame, scan, self._scan_start = _header(data)
        if frame and (kind not in _SEQUENTIAL + _PROGRESSIVE or frame[0] == 12):
            raise NotImplementedError("it is 12-bit, lossless or hierarchical")
        if frame[1:3] == b"\0\0" or frame[5:6] == b"\2":
            raise NotImplementedError("it has two channels, or its height comes after its pixels")
        self._data, self._has_many_scans = data, kind in _PROGRESSIVE or scan[:1] < frame[5:6]
        self.is_damaged = data.rfind(_END, self._scan_start) < 0
        if self.is_damaged:
            # An end marker would make libjpeg fill a cut picture with grey, but many scans need one.
            data += _END if self._has_many_scans else bytes(_LOOKAHEAD_BYTES)
        super().__init__(file := JpegImageFile(io.BytesIO(data)))
        if kind in _ARITHMETIC:  # that decoder cannot wait for more input
            file.decodermaxblock = len(data)
        self._components = file.layer
        if file.quantization:
            steps = file.quantization[min(file.quantization)]
            self.jpeg_quality, self.jpeg_steps = described_steps(steps)
        self._other_views = _other_views(file, data)
        self.has_more_frames = bool(self._other_views)

    def frames(self) -> Iterator[Decoder]:
        yield self
        for view in self._other_views:
            yield page_from(partial(JpegDecoder, self._data[view]))

    def draft(self, size: Size) -> Size:
        if size != self.size and (drafted := self.image.draft(None, size)):
            self.box = drafted[1]
        return self.image.size

    def cost(self) -> int:
        cost = 4 * self.image.width * self.image.height
        if self._has_many_scans:  # all of its coefficients are held, however small the draft
            blocks = [across * down for _, across, down, _ in self._components]
            per_pixel = 2 * sum(blocks) / max(1, *blocks) + 4 * self.is_damaged
            cost += round(per_pixel * self.size[0] * self.size[1])
        return cost

    def load(self) -> None:
        if self.is_damaged and self._has_many_scans and not self._has_every_scan():
            raise EOFError("it is cut short")
        super().load()
        last = self.image.getpixel((self.image.width - 1, self.image.height - 1))
        if last in (FILLER, FILLER[0]) and not (self.is_damaged or self._has_many_scans):
            self.is_damaged = self._ends_early()

    def iptc(self) -> Mapping[tuple[int, int], object]:
        return getiptcinfo(cast(JpegImageFile, self.image)) or {}

    def _ends_early(self) -> bool:
        """Whether it was cut and then given an end marker, as tools that recover files do."""
        end = self._data.find(_END, self._scan_start)
        file = JpegImageFile(io.BytesIO(self._data[:end] + bytes(_LOOKAHEAD_BYTES)))
        file.draft(None, (1, 1))
        try:
            file.load()
        except OSError:
            return True
        return False

    def _has_every_scan(self) -> bool:
        """Whether each coefficient reaches its last bit, and no pixel depends on missing bytes."""
        finished = set()
        for marker, scan, _, _ in segments(self._data):
            if marker == SCAN and not scan[-1] & 15:
                finished |= {
                    (part, at) for part in scan[1:-3:2] for at in range(scan[-3], min(scan[-2], 63) + 1)
                }
        return len(finished) == 64 * len(self._components) and (
            _checksum(self._data + _END) == _checksum(self._data + bytes(range(1, 255)) * 16 + _END)
        )


def segments(data: bytes) -> Iterator[tuple[int, bytes, int, int]]:
    """The marker, the content, the start and the end of each segment of a JPEG."""
    at = 2
    while found := _MARKER.search(data, at):
        marker, start, at = found[0][1], *found.span()
        if marker != END_OF_IMAGE:
            at += max(2, int.from_bytes(data[at : at + 2]))
        yield marker, data[start + 4 : at], start, at


def _header(data: bytes) -> tuple[int, bytes, bytes, int]:
    """The frame's marker and header, and the first scan's header and start."""
    kind, frame = 0, b""
    for marker, content, _, end in segments(data):
        if marker == SCAN:
            return kind, frame, content, end
        if marker in FRAMES and not frame:
            kind, frame = marker, content
    raise EOFError("it ends before its pixels")


def _checksum(data: bytes) -> list[int]:
    return [zlib.crc32(band.tobytes()) for band in bands(JpegImageFile(io.BytesIO(data)))]


def _other_views(file: JpegImageFile, data: bytes) -> list[slice]:
    """Where an MPO holds its later views. Previews, gain maps and depth maps show the first again."""
    views = []
    with suppress(Exception):  # a damaged index is no reason to refuse the pixels
        entries = (file._getmp() or {}).get(0xB002, [])[1:]
        kinds = {file.info["mpoffset"] + it["DataOffset"]: it["Attribute"]["MPType"] for it in entries}
        for start, end in pairwise([*sorted(kinds), len(data)]):  # viewers pay no heed to a stated size
            kind, view = kinds[start], slice(start, end)
            if kind.startswith(_VIEWS) or (kind == "Undefined" and _is_peer(file, data[view])):
                views.append(view)
    return views


def _is_peer(first: JpegImageFile, data: bytes) -> bool:
    """Whether a picture of no stated kind is a view. A phone's maps are small, grey or labelled."""
    with suppress(Exception):
        other = JpegImageFile(io.BytesIO(data))
        notes = b"".join(content for _, content in first.applist + other.applist)
        return (other.size, other.mode) == (first.size, first.mode) and not _MAP_LABEL.search(notes)
    return False


def described_steps(steps: Sequence[int]) -> tuple[int, int]:
    """The `jpeg_quality` and the `jpeg_steps` of a table for luminance."""
    return _quality(sum(steps)), zlib.crc32(struct.pack("<64H", *steps))


@lru_cache(maxsize=256)
def _quality(total: int) -> int:
    """The quality of libjpeg whose steps for luminance have the nearest total."""
    return min(_step_totals().items(), key=lambda each: abs(each[1] - total))[0]


@cache
def _step_totals() -> dict[int, int]:
    totals = {}
    for quality in range(1, 101):
        Image.new("L", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality)
        totals[quality] = sum(JpegImageFile(io.BytesIO(file.getvalue())).quantization[0])
    return totals
