"""One frame that stands for a video, in a decoder process."""

from collections.abc import Iterator
from typing import BinaryIO

from palettedb.pictures.picture import Pixels
from palettedb.pictures.planes import fitted_size
from palettedb.pictures.video.reader import VideoReader

_SECONDS = 5  # for which an opening may be blank, or fade in
_GLANCE, _CONTRAST = 16, 20  # a side, and a deviation of the shades at it that is enough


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
