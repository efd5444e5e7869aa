"""A *track* is a stretch in which two videos look alike and move alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.pictures.video.strip import RATE
from palettedb_core.lazy import lazy

ALIKE, _AGREES = 0.5, 0.5  # correlations, of looks and of motions
HELD_WORTH = 0.1  # of a tick that looks alike and does not move
_PLAIN_WORTH, _CLEARLY = 0.01, 0.2
# The agreement that other moments of a scene reach, and the seconds of motion times the excess that is sure.
_BY_CHANCE, _ENOUGH = 0.7, 0.12
_BY_CHANCE_IN_A_SCENE, _ENOUGH_IN_A_SCENE = 0.88, 0.1
_ONE_SCENE, _LEAST_LENGTH = 0.3, 1.5  # seconds: of strays, and of a sure track
_HARDLY = 0.15  # seconds of motion


class Ticks(NamedTuple):
    """By stored tick: its time and the query's, and how the two compare.

    `look` and `agreement` are correlations, and `moving` and `shown` (not plain) run from 0 to 1.
    """

    stored: Array
    query: Array
    look: Array
    agreement: Array
    moving: Array
    shown: Array

    @classmethod
    def joined(cls, parts: Iterable["Ticks"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, part: slice) -> "Ticks":
        return Ticks(*(each[part] for each in self))

    def scores(self) -> Array:
        """Positive where they match. Clear motion outweighs a look that something laid over it has spoilt."""
        alike = np.minimum(self.look - ALIKE * self.shown, HELD_WORTH) + _PLAIN_WORTH
        moves_alike = self.moving * (self.agreement - _AGREES)
        scores: Array = moves_alike + np.where(moves_alike > _CLEARLY, np.maximum(alike, 0), alike)
        return scores


@dataclass(frozen=True)
class Track:
    """The placement is of the stored frame in the query's, and the stored video runs `speed` times as fast.

    `strays` are the seconds, just beyond its ends, in which the two still look alike but move differently.
    """

    ticks: Ticks
    placement: Array
    speed: float
    strays: float

    @lazy
    def stored(self) -> tuple[float, float]:
        return float(self.ticks.stored[0]), float(self.ticks.stored[-1]) + 1 / RATE

    @lazy
    def query(self) -> tuple[float, float]:
        return max(float(self.ticks.query[0]), 0), float(self.ticks.query[-1]) + 1 / RATE / self.speed

    @property
    def length(self) -> float:
        return self.stored[1] - self.stored[0]

    @lazy
    def motion(self) -> float:
        """Seconds of it."""
        return float(self.ticks.moving.sum()) / RATE

    @lazy
    def agreement(self) -> float:
        return min(float(self.ticks.moving @ self.ticks.agreement) / (RATE * self.motion + 1e-6), 1)

    @lazy
    def worth(self) -> float:
        return float(self.ticks.scores().sum())

    @lazy
    def is_likely(self) -> bool:
        return self.length >= _LEAST_LENGTH and self.motion * (self.agreement - _BY_CHANCE) > _ENOUGH

    @lazy
    def is_sure(self) -> bool:
        """Whether its motion shows it to be the same footage.

        A copy ends at a cut or with one of the videos. One that ends within a scene must agree closely.
        """
        is_close = self.motion * (self.agreement - _BY_CHANCE_IN_A_SCENE) > _ENOUGH_IN_A_SCENE
        return self.is_likely and (is_close or self.strays <= _ONE_SCENE)

    @lazy
    def is_unbroken(self) -> bool:
        """Whether it shows something, and no motion speaks against it."""
        against = self.motion * (_BY_CHANCE - self.agreement) + self.strays
        return against < _HARDLY * _BY_CHANCE and float(self.ticks.shown.mean()) > ALIKE

    def query_time(self, stored: float) -> float:
        return float(np.interp(stored, self.ticks.stored, self.ticks.query))

    def stored_time(self, query: float) -> float:
        return float(np.interp(query, self.ticks.query, self.ticks.stored))
