"""When, or on which page, a record or a query shows each of its distinct frames."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.library.facts import Facts
from palettedb.methods.base import require
from palettedb.pictures.frames import Frame
from palettedb.pictures.picture import Picture
from palettedb_core import limits
from palettedb_core.records import Value
from palettedb_storage import Stored

TIMES, PAGES, BLANK, FOOTAGE = "times", "pages", "blank", "footage"
TEXT = "text"
_TEXT_DIGEST = re.compile("(?:[0-9a-f]{32})?")
_LATEST = 10**20  # milliseconds; past any format's longest showing, repeated up to the limit
_BLANK_SHADES = 8  # between the darkest and the lightest pixel
_GLANCE, _ONE_SCENE = (8, 8), 0.7  # a size, and the correlation at it


class Showing(NamedTuple):
    """A frame from `start` to `end`, in milliseconds, or on a `page`, from 1. What does not apply is 0."""

    page: int
    start: int
    end: int
    frame: int


class Timeline(NamedTuple):
    """The default is a still's. `is_partial` says that further frames are unknown.

    A `blank` frame is of one colour, and one of `footage` shows the scene of the frame before or after it.
    Only a PDF has `texts`: for each frame the digest of its text, which is empty if it has none.
    """

    showings: tuple[Showing, ...] = (Showing(0, 0, 0, 0),)
    frames: int = 1
    blank: tuple[int, ...] = ()
    footage: tuple[int, ...] = ()
    is_partial: bool = False
    texts: tuple[str, ...] = ()

    @classmethod
    def of_rows(cls, rows: Sequence[Stored], is_partial: bool = False) -> Self:
        """From the facts of a record's rows."""
        facts: list[Facts] = [row.facts for row in rows]
        texts = tuple(each[TEXT] for each in facts) if is_pdf(rows[0]) else ()
        if len(rows) == 1 and not texts:
            return cls(is_partial=is_partial)
        showings = [each for frame, row in enumerate(rows) for each in _showings(frame, row.facts)]
        blank, footage = (
            tuple(n for n, row in enumerate(rows) if it in row.facts) for it in (BLANK, FOOTAGE)
        )
        return cls(tuple(sorted(showings)), len(rows), blank, footage, texts=texts)

    @classmethod
    def vetted(cls, rows: Sequence[Stored]) -> Self:
        """`of_rows`, for rows from another process. Raises unless a file could show them so."""
        timeline = cls.of_rows(rows)
        showings = timeline.showings
        require(len(showings) <= limits.FRAMES, len({each.frame for each in showings}) == len(rows))
        require(all(type(number) is int for each in showings for number in each))
        require(all(map(_TEXT_DIGEST.fullmatch, timeline.texts)), timeline.has_pages or not timeline.texts)
        if timeline.has_pages:
            pages = [0, *(each.page for each in showings), limits.FRAMES + 1]
            require(all(a < b for a, b in pairwise(pages)))
        else:
            times = [0, *(time for each in showings for time in (each.start, each.end)), _LATEST]
            require(times == sorted(times), not showings[-1].page)
        return timeline

    def facts(self) -> list[dict[str, Value]]:
        """For each frame's row. A still has none."""
        if self.frames == 1 and not self.texts:
            return [{}]
        places: list[list[int]] = [[] for _ in range(self.frames)]
        for page, start, end, frame in self.showings:
            places[frame] += [page] if page else [start, end]
        facts: list[dict[str, Value]] = [{PAGES if self.has_pages else TIMES: each} for each in places]
        for mark, frames in ((BLANK, self.blank), (FOOTAGE, self.footage)):
            for frame in frames:
                facts[frame][mark] = True
        for frame, text in enumerate(self.texts):
            facts[frame][TEXT] = text
        return facts

    @property
    def has_pages(self) -> bool:
        return bool(self.showings[0].page)

    @property
    def has_times(self) -> bool:
        return self.frames > 1 and not self.has_pages

    def frame_at(self, at: float) -> int:
        """The frame nearest to a page, or to a time in seconds."""
        if self.has_pages:
            return min(self.showings, key=lambda each: abs(each.page - at)).frame
        time = round(1000 * at)
        return next((each for each in self.showings if time < each.end), self.showings[-1]).frame


STILL = Timeline()


def is_pdf(record: Stored) -> bool:
    """With or without thumbnails. One of a single distinct page has one row, and yet is no still."""
    return TEXT in record.facts


def _showings(frame: int, facts: Facts) -> list[Showing]:
    times = list(pairwise(facts.get(TIMES, ())))[::2]
    timed = [Showing(0, start, end, frame) for start, end in times]
    return timed or [Showing(page, 0, 0, frame) for page in facts[PAGES]]


class TimelineRecorder:
    """Passes on each distinct picture of a file, and then has its `timeline`."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._frames, self.timeline = frames, STILL

    def __iter__(self) -> Iterator[Picture]:
        showings, blank, footage, last = [], set(), set[int](), None
        texts = []
        for number, picture, start, end, page in self._frames:
            showings.append(Showing(page, start, end, number))
            if picture and last:  # a still is not looked at
                pair = {number - 1: last, number: picture}
                blank |= {frame for frame, each in pair.items() if is_blank(each.rough_pixels)}
                footage |= pair.keys() if _glance(last) @ _glance(picture) > _ONE_SCENE else set()
            if picture and picture.original and picture.original.text_digest is not None:
                texts.append(picture.original.text_digest)
            if picture:
                yield (last := picture)
        if (frames := max(each.frame for each in showings)) or texts:
            self.timeline = Timeline(
                tuple(sorted(showings)),
                frames + 1,
                tuple(sorted(blank)),
                tuple(sorted(footage)),
                texts=tuple(texts),
            )
        elif last and last.original and last.original.has_more_frames:
            self.timeline = Timeline(is_partial=True)


def is_blank(pixels: Array) -> bool:
    channels = np.ascontiguousarray(pixels.reshape(-1, 3).T)
    return bool(np.ptp(channels, axis=1).max() <= _BLANK_SHADES)


def _glance(picture: Picture) -> Array:
    """Its shades at a glance, with a mean of 0 and a length of 1, or else zeros."""
    small = Image.fromarray(picture.rough_pixels).convert("L").resize(_GLANCE, Image.Resampling.BOX)
    shades = np.asarray(small, float).ravel()
    glance: Array = (shades - shades.mean()) / max(shades.std() * len(shades) ** 0.5, 1)
    return glance
