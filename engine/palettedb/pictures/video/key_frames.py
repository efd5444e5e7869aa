"""Chooses a video's key frames as it is decoded, and cuts its strip into their parts.

The choice goes by the content alone, so a copy mostly has its key frames at the same moments.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from palettedb.pictures.video.strip import (
    LONGEST_FINE,
    LONGEST_PART,
    PLAIN,
    RATE,
    Part,
    coded,
    halved,
    milliseconds,
)

T = TypeVar("T")
Plane = NDArray[np.uint8]
Shades = NDArray[np.float32]  # a plane as one row of cells, or several

WINDOW = 20  # ticks, which get one key frame unless they show nothing new
_STRIDE = 3  # ticks between candidates. Each holds a whole frame in memory
_LEAST_WINDOW = 7
_CHANGED_SHADES, _CHANGED_CELLS = 10, 12  # by which two planes show different things
_SLIDE_SHADES, _SLIDE_CELLS = 5, 96  # within which a slide holds still, and in which it differs at least
_OTHER_SHOT = 0.5  # a correlation
_SPARE_KEYS, _MOST_SPARE = 0.25, 2.0  # earned in each window, for the shots that it would miss
_LONGEST_IN_A_QUERY = 4  # seconds
_SLIDES = 1000  # pictures that a query may show briefly, besides one in each window
_HELD = RATE  # ticks, for which a key frame must show unchanged to keep its fine print


class Tick(NamedTuple, Generic[T]):
    """The frame that shows at a tick, since `time` milliseconds, its fine plane, and any colours."""

    frame: T
    time: int
    plane: Plane
    colors: bytes


class Key(NamedTuple, Generic[T]):
    frame: T
    part: Part


class _Candidate(NamedTuple, Generic[T]):
    tick: int
    frame: T
    time: int


@dataclass
class KeyChooser(Generic[T]):
    """Takes `fineness` ticks for each one of a stored strip. A query may afford more key frames."""

    fineness: int
    is_query: bool
    _start: int = 0  # the first tick of the open part, at which the next three lists begin
    _planes: list[Plane] = field(default_factory=list)
    _glances: list[Plane] = field(default_factory=list)
    _colors: list[bytes] = field(default_factory=list)
    _candidates: list[_Candidate[T]] = field(default_factory=list)
    _key: _Candidate[T] | None = None
    _last: _Candidate[T] | None = None
    _seen: int = 0  # the first tick of the open window
    _spare: float = 1 - _SPARE_KEYS
    _slides: int = 0

    def keys(self, ticks: Iterable[Tick[T]]) -> Iterator[Key[T]]:
        """All but the last, which `finish` gives."""
        for number, (frame, time, plane, colors) in enumerate(ticks):
            if self.fineness > 1:
                self._planes.append(plane)
            if number % self.fineness:
                continue
            if self._end - self._seen == WINDOW + _STRIDE - 1:  # by then it is known what is held
                yield from self._close_window(self._seen + WINDOW)
            if self._end % _STRIDE == 1 or not self._end:
                self._candidates.append(_Candidate(self._end, frame, time))
            self._last = _Candidate(self._end, frame, time)
            self._glances.append(halved(plane))
            self._colors.append(colors)

    def finish(self, duration: int) -> Iterator[Key[T]]:
        """There are at least two in all, so that no video is taken for a still."""
        yield from self._close_window(self._end)
        if not self._start:
            yield self._cut(boundary := max(self._end - 1, 1), min(milliseconds(boundary), duration))
            self._key = self._last
        yield self._cut(self._end, duration)

    @property
    def _end(self) -> int:
        return self._start + len(self._glances)

    def _close_window(self, end: int) -> Iterator[Key[T]]:
        for chosen in self._chosen(end):
            if self._key:
                yield self._cut(boundary := self._boundary(self._key, chosen), milliseconds(boundary))
            self._key = chosen
        self._seen, self._candidates = end, [each for each in self._candidates if each.tick >= end]
        self._spare = min(self._spare + _SPARE_KEYS, _MOST_SPARE)

    def _shades(self, first: int, end: int) -> Shades:
        glances = self._glances[first - self._start : end - self._start]
        return np.array(glances, np.float32).reshape(len(glances), -1)

    def _chosen(self, end: int) -> list[_Candidate[T]]:
        """The open window's most typical frame if it shows something new, and any other shots in it."""
        window, key = self._shades(self._seen, end), self._key
        own = {each.tick: window[each.tick - self._seen] for each in self._candidates if each.tick < end}
        known = [self._shades(key.tick, key.tick + 1)[0]] if key else []
        longest = _LONGEST_IN_A_QUERY if self.is_query else LONGEST_PART - 5 * WINDOW // RATE
        is_due = not key or end - key.tick > longest * RATE
        shown = window[np.ptp(window, axis=1) > PLAIN]
        ticks = []
        if own and (is_due or np.count_nonzero(_changed(shown, known[0])) >= _LEAST_WINDOW):
            ticks.append(_most_typical(own, shown, known))
        for tick, shades in own.items() if self.is_query or self._spare >= 1 else ():
            others = np.array([*known, *map(own.get, ticks)])
            is_new = _changed(others, shades, cells=_SLIDE_CELLS).all() and np.ptp(shades) > PLAIN
            if is_new and self._affords(tick, others):
                ticks.append(tick)
        return [each for each in self._candidates if each.tick in ticks]

    def _affords(self, tick: int, keys: Shades) -> bool:
        """Whether a frame is a slide, or another shot than these, and there is room for it."""
        shades = self._shades(tick, tick + 1)[0]
        around = self._shades(max(tick - _STRIDE + 1, self._start), tick + _STRIDE)
        is_slide = np.count_nonzero(~_changed(around, shades, _SLIDE_SHADES)) >= _STRIDE
        if is_slide and self.is_query and self._slides < _SLIDES + tick // WINDOW:
            self._slides += 1
        elif self._spare >= 1 and (is_slide or _correlations(keys, shades).max() < _OTHER_SHOT):
            self._spare -= 1
        else:
            return False
        return True

    def _boundary(self, key: _Candidate[T], following: _Candidate[T]) -> int:
        """The first tick that the following key frame stands for."""
        first = max(key.tick + 1, following.tick - 2 * WINDOW)
        between = self._shades(first, following.tick + 1)
        nearer = _gaps(between, self._shades(key.tick, key.tick + 1)[0]) - _gaps(between, between[-1])
        return first + int(np.argmin(np.cumsum(nearer) - nearer))

    def _cut(self, end: int, end_time: int) -> Key[T]:
        assert self._key
        count, key = end - self._start, self._key
        planes = self._planes[: count * self.fineness] if self.fineness > 1 else self._glances[:count]
        start = min(milliseconds(self._start), end_time)
        times = start, end_time, min(max(key.time, start), end_time)
        colors = b"".join(self._colors[:count])
        is_raw = self.fineness > 1 and end_time <= 1000 * LONGEST_FINE  # which spares a query the coding
        content = b"".join(each.data for each in planes) if is_raw else coded(planes)
        part = Part(*times, len(planes), self.fineness, self._is_held(key, end), is_raw, content, colors)
        del self._planes[: count * self.fineness], self._glances[:count], self._colors[:count]
        self._start = end
        return Key(key.frame, part)

    def _is_held(self, key: _Candidate[T], end: int) -> bool:
        if not self._start <= key.tick < end:
            return False
        part = self._shades(self._start, end)
        held = np.count_nonzero(~_changed(part, part[key.tick - self._start]))
        return bool(held >= _HELD or 2 * held > len(part))


def _gaps(planes: Shades, plane: Shades) -> Shades:
    gaps: Shades = np.abs(planes - plane).sum(axis=-1)
    return gaps


def _changed(
    planes: Shades, plane: Shades, shades: int = _CHANGED_SHADES, cells: int = _CHANGED_CELLS
) -> NDArray[np.bool_]:
    changed: NDArray[np.bool_] = np.count_nonzero(np.abs(planes - plane) > shades, axis=1) > cells
    return changed


def _correlations(planes: Shades, plane: Shades) -> Shades:
    centred = plane - plane.mean()
    scale = np.maximum(planes.std(axis=1) * centred.std() * len(plane), 1)
    correlations: Shades = planes @ centred / scale
    return correlations


def _most_typical(candidates: dict[int, Shades], shown: Shades, known: list[Shades]) -> int:
    """The tick whose frame leaves all that are `shown` nearest to some key frame."""
    left = _gaps(shown, known[0]) if known else np.inf
    return min(candidates, key=lambda tick: np.minimum(_gaps(shown, candidates[tick]), left).sum())
