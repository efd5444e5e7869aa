"""A video as key frames that carry its strip. The file is decoded once, in a decoder process."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import BinaryIO

import numpy as np

from palettedb.pictures.picture import Pixels, Size
from palettedb.pictures.planes import large_size
from palettedb.pictures.video.key_frames import Key, KeyChooser, Tick
from palettedb.pictures.video.reader import VideoFrame, VideoReader
from palettedb.pictures.video.strip import COLOR_SIDE, FINE, LONGEST_FINE, RATE, SIDE

_A_MOMENT = 0.002  # seconds
_OPAQUE = 255

Sample = tuple[str, Size, Pixels, bytes]
"""The format, a key frame's size, its RGBX pixels at their large size, and its packed part."""


def samples(file: BinaryIO, is_query: bool) -> Iterator[Sample]:
    with VideoReader(file) as video:
        is_short = (video.stated_duration or 0) <= LONGEST_FINE
        chooser = KeyChooser[VideoFrame](FINE if is_query and is_short else 1, is_query)
        for key in chooser.keys(_ticks(video, RATE * chooser.fineness)):
            yield _sample(video, key)
        *others, last = chooser.finish(round(1000 * video.duration))
        for key in (*others, last._replace(part=last.part._replace(sound=video.sound))):
            yield _sample(video, key)


def _ticks(video: VideoReader, rate: int) -> Iterator[Tick[VideoFrame]]:
    """Each has the frame that shows a moment after it, so that rounded times choose the same one."""
    count = 0
    for frame, following in pairwise(chain(video, [None])):
        end = following.time if following else video.duration
        if frame and (due := range(count, max(math.ceil((end - _A_MOMENT) * rate), 1))):
            plane, count = frame.grey(SIDE * FINE), due.stop
            has_colors = -due.start % rate < len(due)
            colors = frame.rgb((COLOR_SIDE, COLOR_SIDE)).tobytes() if has_colors else b""
            for tick in due:
                yield Tick(frame, round(1000 * frame.time), plane, b"" if tick % rate else colors)


def _sample(video: VideoReader, key: Key[VideoFrame]) -> Sample:
    rgb = key.frame.rgb(large_size(key.frame.size))
    pixels = np.full((*rgb.shape[:2], 4), _OPAQUE, np.uint8)
    for channel in range(3):  # quicker than all at once
        pixels[..., channel] = rgb[..., channel]
    return video.format, key.frame.size, pixels, key.part.pack()
