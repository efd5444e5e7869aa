"""A video's strip: tiny grey planes at a steady rate, which show its motion between the key frames.

Each key frame carries the part of the strip that it stands for. The last one also has the sound.
"""

import struct
import zlib
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palettedb_core import limits

EXTRA = "frames"  # under which a picture has its part
RATE, SIDE = 8, 32  # ticks a second, and cells along each side of a plane, whatever the video's shape
FINE = 2  # a query's strip has so many times both, since it may be offset and may show the other small
LONGEST_PART = 64  # seconds
LONGEST_FINE = 900  # seconds. A longer query's fine strip would take too much memory
PLAIN = 12  # shades, between the darkest and the lightest cell of a plane that shows nothing
COLOR_SIDE = 4  # cells of the frame's colours, which are taken once a second
_COLOR_BYTES = 3 * COLOR_SIDE**2
_HEADER = struct.Struct("<IIIHB??II")
_STEP = 3  # shades
_SLACK = 2  # shades by which a cell may stray before it changes, so that noise costs no bytes
_CHANGES = np.r_[0:256, -255:0]  # so that a negative one counts from the end
_STEPS = ((_CHANGES + 1) // _STEP * (np.abs(_CHANGES) > _SLACK)).astype(np.int16)


class Part(NamedTuple):
    """The strip from `start` to `end`, whose key frame is shown at `key`. All three are milliseconds.

    The key frame `is_held` if it shows unchanged for so long that its fine print is worth keeping.
    """

    start: int
    end: int
    key: int
    ticks: int
    fineness: int  # 1 or FINE
    is_held: bool
    is_raw: bool  # or else its planes are `coded`
    content: bytes
    colors: bytes
    sound: bytes = b""

    @classmethod
    def unpack(cls, extra: bytes) -> Self:
        *fields, content, colors = _HEADER.unpack_from(extra)
        first, second = _HEADER.size + content, _HEADER.size + content + colors
        return cls._make([*fields, extra[_HEADER.size : first], extra[first:second], extra[second:]])

    def pack(self) -> bytes:
        return b"".join([_HEADER.pack(*self[:7], len(self.content), len(self.colors)), *self[7:]])

    def planes(self) -> NDArray[np.uint8]:
        """(tick, row, column). Raises ValueError or zlib.error if they are not what the header says."""
        side = SIDE * self.fineness
        if self.is_raw:
            return np.frombuffer(self.content, np.uint8).reshape(self.ticks, side, side)
        steps = zlib.decompressobj().decompress(self.content, self.ticks * side * side + 1)
        planes = np.frombuffer(steps, np.uint8).reshape(self.ticks, side, side) * np.uint8(_STEP)
        for tick in range(1, self.ticks):  # several times quicker than cumsum
            planes[tick] += planes[tick - 1]
        return planes


def coded(planes: Sequence[NDArray[np.uint8]]) -> bytes:
    """Each as its changes from what the earlier ones add up to."""
    steps, shown = [], np.zeros((1, 1), np.int16)
    for plane in planes:
        steps.append(step := _STEPS.take(plane - shown))
        shown = shown + _STEP * step
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return packer.compress(np.array(steps, np.int8).tobytes()) + packer.flush()


def colors_of(parts: Iterable[Part]) -> NDArray[np.uint8]:
    """(second, cell, RGB)"""
    return np.frombuffer(b"".join(each.colors for each in parts), np.uint8).reshape(-1, COLOR_SIDE**2, 3)


def is_whole_strip(parts: Sequence[Part]) -> bool:
    """Whether these could be a stored video's, from end to end. Their planes are not looked at."""
    *others, last = parts
    ticks = [0, *accumulate(each.ticks for each in others)]
    return (
        bool(others)
        and all(each.ticks and not each.sound for each in others)
        and [each.start for each in parts] == [min(milliseconds(tick), last.end) for tick in ticks]
        and [each.end for each in others] == [each.start for each in parts[1:]]
        and all(it.start <= it.key <= it.end and it.fineness == 1 and not it.is_raw for it in parts)
        and all(each.ticks <= LONGEST_PART * RATE for each in parts)
        and abs(milliseconds(ticks[-1] + last.ticks) - last.end) <= milliseconds(1)
        and sum(len(each.colors) for each in parts) == _COLOR_BYTES * -(-(ticks[-1] + last.ticks) // RATE)
        and last.end <= 1000 * limits.VIDEO_SECONDS
    )


def milliseconds(tick: int) -> int:
    return tick * 1000 // RATE


def halved(planes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """With half as many cells along each of the last two axes."""
    rows = planes[..., ::2, :].astype(np.uint16) + planes[..., 1::2, :]
    means: NDArray[np.uint8] = ((rows[..., ::2] + rows[..., 1::2] + 2) >> 2).astype(np.uint8)
    return means
