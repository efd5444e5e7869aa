"""A video or an animation as grey planes over time, read a piece at a time."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import luminance
from palettedb.methods.motion.kernels import products
from palettedb.pictures.video.strip import FINE, PLAIN, RATE, SIDE, Part, halved

_KEPT_PARTS, _UNCHANGED = 8, 8  # and shades
_LEADER = 10.0  # seconds


def plane_of(pixels: Array) -> Array:
    """A picture as a fine strip would show it."""
    means = products(_shares(pixels.shape[0]), products(_shares(pixels.shape[1]), luminance(pixels)))
    plane: Array = (means + 0.5).astype(np.uint8)
    return plane


@lru_cache(32)
def _shares(length: int) -> Array:
    """(cell, pixel): the share of each of a fine plane's cells that each of so many pixels takes."""
    edges = np.linspace(0, length, SIDE * FINE + 1)[:, None] - np.arange(length)
    return (np.diff(np.clip(edges, 0, 1), axis=0) * SIDE * FINE / length).astype(np.float32)


@dataclass(frozen=True)
class Footage:
    """It has `rate` ticks a second. `planes` gives uint8 (tick, row, column) for rising int ticks."""

    duration: float
    rate: int
    planes: Callable[[Array], Array]

    @classmethod
    def of_parts(cls, part: Callable[[int], Part], count: int) -> Self:
        last, first_tick = part(count - 1), lru_cache(None)(lambda n: part(n).start * rate // 1000)
        rate, decoded = RATE * last.fineness, lru_cache(_KEPT_PARTS)(lambda n: part(n).planes())
        end = max(first_tick(count - 1) + last.ticks, 1)

        def planes(ticks: Array) -> Array:
            ticks, pieces = np.clip(ticks, 0, end - 1), []
            while len(ticks):
                n = bisect_right(range(count), ticks[0], key=first_tick) - 1
                n -= not part(n).ticks
                within = ticks.searchsorted(first_tick(n) + part(n).ticks)
                pieces.append(decoded(n)[ticks[:within] - first_tick(n)])
                ticks = ticks[within:]
            return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

        return cls(last.end / 1000, rate, planes)

    @classmethod
    def of_planes(
        cls, plane: Callable[[int], Array], starts: Sequence[int], frames: Sequence[int], end: int
    ) -> Self:
        """An animation's, from the milliseconds at which it shows each of these frames."""
        rate = RATE * FINE

        def planes(ticks: Array) -> Array:
            showings = (max(bisect_right(starts, 1000 * tick / rate) - 1, 0) for tick in ticks.tolist())
            return np.array([plane(frames[each]) for each in showings])

        return cls(end / 1000, rate, planes)

    @property
    def side(self) -> int:
        return SIDE * self.rate // RATE

    def ticks(self, start: float, end: float, rate: int = 0) -> Array:
        """Its ticks from one time up to another, or those at another rate."""
        rate = rate or self.rate
        first, last = (np.ceil(rate * time - 1e-6) for time in (max(start, 0), min(end, self.duration)))
        return np.arange(int(first), int(last))

    def shades(self, ticks: Array, rate: int = RATE) -> Array:
        """float32 (tick, cell), with the cells of a stored strip. The ticks are at that rate, or its own."""
        planes = self.planes(ticks * (self.rate // rate))
        coarse = halved(planes) if planes.shape[1] > SIDE else planes
        return coarse.reshape(len(ticks), -1).astype(np.float32)

    def is_plain(self, start: float, end: float) -> bool:
        """Whether it shows nothing between two times, as a black leader does."""
        ticks = self.ticks(start, end, RATE)
        return not len(ticks) or (end - start < _LEADER and np.ptp(self.shades(ticks), axis=1).max() <= PLAIN)

    def is_unchanged(self, time: float, other: float) -> bool:
        """Whether it shows one picture at both times."""
        first, second = self.shades(np.ceil(np.array(sorted((time, other))) * RATE).astype(int))
        return bool(np.abs(first - second).max() < _UNCHANGED)
