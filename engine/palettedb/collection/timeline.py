"""When, or on which page, a record or a query shows each of its distinct frames."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from palettedb.library.facts import Facts
from palettedb.methods.base import require
from palettedb.pictures.frames import Frame
from palettedb.pictures.picture import Picture
from palettedb_core import limits
from palettedb_core.records import Value
from palettedb_storage import Stored

TIMES, PAGES, BLANK = "times", "pages", "blank"
_LATEST = 10**20  # milliseconds; past any format's longest showing, repeated up to the limit
_BLANK_SHADES = 8  # between the darkest and the lightest pixel


class Showing(NamedTuple):
    """A frame from `start` to `end`, in milliseconds, or on a `page`, from 1. What does not apply is 0."""

    page: int
    start: int
    end: int
    frame: int


class Timeline(NamedTuple):
    """The default is a still's. A `blank` frame is of one colour. `is_partial` says that more are unknown."""

    showings: tuple[Showing, ...] = (Showing(0, 0, 0, 0),)
    frames: int = 1
    blank: tuple[int, ...] = ()
    is_partial: bool = False

    @classmethod
    def of_rows(cls, rows: Sequence[Stored], is_partial: bool = False) -> Self:
        """From the facts of a record's rows."""
        if len(rows) == 1:
            return cls(is_partial=is_partial)
        showings = [each for frame, row in enumerate(rows) for each in _showings(frame, row.facts)]
        blank = (frame for frame, row in enumerate(rows) if BLANK in row.facts)
        return cls(tuple(sorted(showings)), len(rows), tuple(blank))

    @classmethod
    def vetted(cls, rows: Sequence[Stored]) -> Self:
        """`of_rows`, for rows from another process. Raises unless a file could show them so."""
        timeline = cls.of_rows(rows)
        showings = timeline.showings
        require(len(showings) <= limits.FRAMES, len({each.frame for each in showings}) == len(rows))
        require(all(type(number) is int for each in showings for number in each))
        if timeline.has_pages:
            pages = [0, *(each.page for each in showings), limits.FRAMES + 1]
            require(all(a < b for a, b in pairwise(pages)))
        else:
            times = [0, *(time for each in showings for time in (each.start, each.end)), _LATEST]
            require(times == sorted(times), not showings[-1].page)
        return timeline

    def facts(self) -> list[dict[str, Value]]:
        """For each frame's row. A still has none."""
        if self.frames == 1:
            return [{}]
        places: list[list[int]] = [[] for _ in range(self.frames)]
        for page, start, end, frame in self.showings:
            places[frame] += [page] if page else [start, end]
        name, blank = PAGES if self.has_pages else TIMES, set(self.blank)
        return [{name: each, **({BLANK: True} if n in blank else {})} for n, each in enumerate(places)]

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


def _showings(frame: int, facts: Facts) -> list[Showing]:
    times = list(pairwise(facts.get(TIMES, ())))[::2]
    timed = [Showing(0, start, end, frame) for start, end in times]
    return timed or [Showing(page, 0, 0, frame) for page in facts[PAGES]]


class TimelineRecorder:
    """Passes on each distinct picture of a file, and then has its `timeline`."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._frames, self.timeline = frames, STILL

    def __iter__(self) -> Iterator[Picture]:
        showings, blank, count = [], [], 0
        for number, picture, start, end, page in self._frames:
            showings.append(Showing(page, start, end, number))
            if picture:
                count += 1
                if not number:
                    first = picture  # so that a still is not looked at
                elif _is_blank(picture):
                    blank.append(number)
                yield picture
        if count > 1:
            self.timeline = Timeline(tuple(sorted(showings)), count, (*[0] * _is_blank(first), *blank))
        elif first.original and first.original.has_more_frames:
            self.timeline = Timeline(is_partial=True)


def _is_blank(picture: Picture) -> bool:
    return bool(np.ptp(picture.rough_pixels, axis=(0, 1)).max() <= _BLANK_SHADES)
