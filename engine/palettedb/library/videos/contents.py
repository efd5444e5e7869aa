"""All that a video's file has, in a form that does not depend on its container."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palettedb.library.holdings.kinds import Holding

PICTURE, SOUND, SUBTITLES, COVER, ATTACHMENT, DATA = (
    "picture",
    "sound",
    "subtitles",
    "cover",
    "attachment",
    "data stream",
)


class Stream(NamedTuple):
    """`digest` is that of its codec and packets, and `header` that of the codec's settings, if it has any.

    `times` are its packets', in order, in seconds from the first frame. `hidden` is how many of its frames an
    edit list skips. `shape` has the turn and the size as shown, and `tags` all else that is said of it.
    """

    kind: str
    digest: bytes
    header: bytes
    times: NDArray[np.float64]
    hidden: int
    shape: str
    tags: list[str]


class Contents(NamedTuple):
    streams: list[Stream]
    holdings: list[Holding]
