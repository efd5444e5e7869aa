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
COLOR_SIDE = 4  # cells of the frame's colours, which are taken once a second
_COLOR_BYTES = 3 * COLOR_SIDE**2
_HEADER = struct.Struct("<IIIHB?II")
_STEP = 3  # shades
_SLACK = 2  # shades by which a cell may stray before it changes, so that noise costs no bytes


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
    coded: bytes  # the planes
    colors: bytes
    sound: bytes = b""

    @classmethod
    def unpack(cls, extra: bytes) -> Self:
        *fields, coded, colors = _HEADER.unpack_from(extra)
        first, second = _HEADER.size + coded, _HEADER.size + coded + colors
        return cls._make([*fields, extra[_HEADER.size : first], extra[first:second], extra[second:]])

    def pack(self) -> bytes:
        return b"".join([_HEADER.pack(*self[:6], len(self.coded), len(self.colors)), *self[6:]])

    def planes(self) -> NDArray[np.uint8]:
        """(tick, row, column). Raises ValueError or zlib.error if they are not what the header says."""
        side = SIDE * self.fineness
        steps = zlib.decompressobj().decompress(self.coded, self.ticks * side * side + 1)
        planes = np.frombuffer(steps, np.uint8).reshape(self.ticks, side, side) * np.uint8(_STEP)
        for tick in range(1, self.ticks):  # several times quicker than cumsum
            planes[tick] += planes[tick - 1]
        return planes


def coded(planes: Sequence[NDArray[np.uint8]]) -> bytes:
    """Each as its changes from what the earlier ones add up to."""
    packer, pieces, shown = zlib.compressobj(1, strategy=zlib.Z_RLE), [], np.zeros((1, 1), np.int16)
    for plane in planes:
        change = plane - shown
        steps = (change + 1) // _STEP * (np.abs(change) > _SLACK)
        shown = shown + _STEP * steps
        pieces.append(packer.compress(steps.astype(np.uint8).data))
    return b"".join([*pieces, packer.flush()])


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
        and all(it.start <= it.key <= it.end and it.fineness == 1 for it in parts)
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
