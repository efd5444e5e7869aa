"""Draws the frames of a video that are to be looked at, in a decoder process."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

from palettedb.pictures.picture import Pixels
from palettedb.pictures.planes import fitted_size
from palettedb.pictures.video.reader import VideoReader

_SECONDS = 5  # for which an opening may be blank, or fade in
_GLANCE, _CONTRAST = 16, 20  # a side, and a deviation of the shades at it that is enough
_ROUNDING = 0.001  # of a time that was given in milliseconds


def poster(file: BinaryIO, side: int) -> Iterator[Pixels]:
    """The first frame that shows enough, or else the opening's best, with its longer side at most `side`."""
    best, most = None, -1.0
    with VideoReader(file) as video:
        for frame in video:
            if (contrast := float(frame.grey(_GLANCE).std())) > most:
                best, most = frame, contrast
            if most >= _CONTRAST or frame.time >= _SECONDS:
                break
        assert best
        yield best.rgb(fitted_size(best.size, side))


def moments(file: BinaryIO, side: int, times: Sequence[float]) -> Iterator[Pixels | float]:
    """The frame that shows at each of these rising times, and then the duration."""
    waiting = list(times)
    with VideoReader(file) as video:
        shown = next(frames := iter(video))
        for frame in frames:
            while waiting and waiting[0] < frame.time - _ROUNDING:
                waiting.pop(0)
                yield shown.rgb(fitted_size(shown.size, side))
            if not waiting and video.stated_duration:
                break
            shown = frame
        yield from (shown.rgb(fitted_size(shown.size, side)) for _ in waiting)
        yield video.duration or video.stated_duration or 0.0
