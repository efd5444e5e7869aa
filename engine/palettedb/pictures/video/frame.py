"""A decoded frame, as a player shows it: upright, with square pixels, in sRGB."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from palettedb.pictures.video import color

_AREA, _FULL_RANGE = int(Interpolation.AREA), int(ColorRange.JPEG)
_FINE_AREA = int(Interpolation.AREA | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND)
_DEEP_AREA = _FINE_AREA & ~int(Interpolation.FULL_CHR_H_INT)  # with which 16 bits of 4:2:0 come out blue
_SCALED_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)  # the code points of H.273
_MOST_STRETCH = 8  # a pixel's stated shape beyond this is a mistake


class Display:
    """How a run of frames of one size is shown."""

    def __init__(self, frame: av.VideoFrame, stream: av.VideoStream, earlier: "Display | None") -> None:
        self.coded = width, height = frame.width, frame.height
        pixel_aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio
        if pixel_aspect and 1 / _MOST_STRETCH <= pixel_aspect <= _MOST_STRETCH:
            width = max(round(width * pixel_aspect), 1)
        a, b, _, c, d = _matrix_of(frame)
        self.is_transposed = abs(b) + abs(c) > abs(a) + abs(d)
        down, across = (b, c) if self.is_transposed else (d, a)
        self.flips = slice(None, None, -1 if down < 0 else 1), slice(None, None, -1 if across < 0 else 1)
        self.size = (height, width) if self.is_transposed else (width, height)
        # The scaler refuses the rare matrices, most of which are near to BT.2020's.
        self.matrix = None if frame.colorspace in _SCALED_MATRICES else Colorspace.BT2020
        self.primaries, self.transfer = frame.color_primaries, frame.color_trc
        self.greys = color.greys(self.transfer) if color.is_hdr(self.transfer) else None
        # A scaler is set up anew whenever its target changes, so each target keeps its own.
        self.scaler: Callable[..., VideoReformatter] = (
            earlier.scaler if earlier else lru_cache(8)(lambda *target: VideoReformatter())
        )

    def upright(self, pixels: NDArray[Any]) -> NDArray[np.uint8]:
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if self.is_transposed else pixels)[self.flips])


class VideoFrame:
    """`time` is in seconds from the first frame, and `size` the width and height as shown."""

    __slots__ = ("_display", "_frame", "size", "time")

    def __init__(self, frame: av.VideoFrame, time: float, display: Display) -> None:
        self._frame, self._display = frame, display
        self.time, self.size = time, display.size

    def grey(self, side: int) -> NDArray[np.uint8]:
        """The whole frame, averaged into a square: BT.601's luma from 0 to 255, whatever its own matrix."""
        display = self._display
        plane = (
            display.scaler(side)
            .reformat(
                self._frame, side, side, "gray", display.matrix, None, _AREA, None, _FULL_RANGE, threads=1
            )
            .planes[0]
        )
        pixels = np.ndarray((side, side), np.uint8, cast(Any, plane), 0, (plane.line_size, 1))
        return display.upright(pixels if display.greys is None else display.greys.take(pixels))

    def rgb(self, size: tuple[int, int]) -> NDArray[np.uint8]:
        """The whole frame at this width and height.

        One without a stated matrix is read as BT.601 at any size, so that a resized copy keeps its colours.
        """
        display = self._display
        width, height = size[::-1] if display.is_transposed else size
        is_plain = color.is_like_srgb(display.primaries, display.transfer)
        scaled = display.scaler(width, height).reformat(
            self._frame,
            width,
            height,
            "rgb24" if is_plain else "rgb48le",
            src_colorspace=display.matrix,
            interpolation=_FINE_AREA if is_plain else _DEEP_AREA,
            threads=1,
        )
        pixels: NDArray[Any] = scaled.to_ndarray()
        return display.upright(
            pixels if is_plain else color.in_srgb(pixels, display.primaries, display.transfer)
        )


def _matrix_of(frame: av.VideoFrame) -> tuple[int, ...]:
    """The start of the display matrix, by which (x, y) is shown at (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return struct.unpack_from("=5i", bytes(matrix)) if matrix is not None else (1, 0, 0, 0, 1)
