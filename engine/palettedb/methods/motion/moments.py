"""Finds the moment of a video that a still shows.

A true still lies on the path of the video's planes. Another moment of the scene is off it, where things move.
"""

from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.motion.cells import slopes, swept
from palettedb.methods.motion.footage import Footage
from palettedb.methods.motion.kernels import products, softened
from palettedb.methods.motion.overlay import Overlay
from palettedb.methods.motion.registration import refined
from palettedb.pictures.video.strip import RATE

_PROMISING = 0.5  # a correlation
_AROUND = 3  # seconds, within which a cell's changes show that something moves there
_MOVES, _COVERED = 10.0, 25.0  # shades: of such a change, and between a cell and what was laid over it
_NOISE, _PER_SLOPE, _PER_STEP, _PER_SWEEP = 2.5, 0.2, 0.75, 0.15  # the shades that a cell may be off the path
_MOST_COVERED, _MOST_ASTRAY = 0.45, 0.06  # shares of cells
_LEAST_LOOK, _EXACT_LOOK = 0.9, 0.97
_TELLING, _TELLING_IF_EXACT, _FEW = 50, 2, 10  # cells


class Moment(NamedTuple):
    """The still shows the video from `start` to `end`, if anywhere. The placement is of the video in it.

    `covered` is the share of cells that a caption or the like may hide, and `astray` that of the others which
    are off the path, among all or among those that move. `telling` of them show what other moments do not.
    """

    start: float
    end: float
    placement: Array
    look: float
    covered: float
    astray: float
    telling: int

    @property
    def is_on_path(self) -> bool:
        """Enough, where the frames themselves are copies."""
        return self.covered < _MOST_COVERED and self.astray < _MOST_ASTRAY

    @property
    def is_proven(self) -> bool:
        """Enough by itself."""
        is_exact = not self.covered and self.look > _EXACT_LOOK and self.telling >= _TELLING_IF_EXACT
        is_told = self.covered < _MOST_COVERED / 2 and self.look > _LEAST_LOOK and self.telling >= _TELLING
        return self.astray < _MOST_ASTRAY / (1 + 2 * self.covered / _MOST_COVERED) and (is_exact or is_told)

    @property
    def is_held(self) -> bool:
        return self.end - self.start > 2.5 / RATE


def moment_of(still: Array, video: Footage, placement: Array, start: float, end: float) -> Moment | None:
    """The closest between two times, for a fine plane. None if none is close."""
    ticks, overlay = video.ticks(start, end), Overlay.of(placement, len(still))
    if not (len(ticks) and overlay):
        return None
    sharp, best = video.shades(ticks, video.rate), -1
    for round in range(3):
        seen, shades = overlay.laid(still[None]), overlay.own(sharp)
        its, ours = overlay.looks(shades), overlay.looks(seen)[0]
        if (likeness := products(its, ours[None])[:, 0]).max() < _PROMISING:
            return None
        if best == (best := int(likeness.argmax())) or round == 2:
            break
        overlay = refined(overlay, sharp[best : best + 1], still[None])
    differs = np.flatnonzero((np.abs(shades - shades[best]) > 2 * _NOISE).any(axis=1))
    first, last = differs[differs < best].max(initial=-1) + 1, differs[differs > best].min(initial=len(ticks))
    return Moment(
        float(ticks[0] + first) / video.rate,
        min(float(ticks[0] + last) / video.rate, video.duration),
        overlay.placement,
        min(float(likeness[best] / np.linalg.norm(its[best]) / np.linalg.norm(ours)), 1),
        *_against_path(seen[0], shades, best, video.rate, overlay.within),
    )


def _against_path(
    seen: Array, shades: Array, tick: int, rate: int, within: Array
) -> tuple[float, float, int]:
    """The last three fields of a Moment."""
    plane, near, inside = shades[tick], shades[max(tick - 1, 0) : tick + 2], within > 0
    low, high = (plane + _PER_STEP * (bound - plane) for bound in (near.min(axis=0), near.max(axis=0)))
    toned, allowed = _toned(seen, plane, inside), _NOISE + _PER_SLOPE * np.hypot(*slopes(plane, within))
    beyond = (np.maximum(low - toned, toned - high) - allowed - _PER_SWEEP * swept(high - low)) * within
    is_covered = softened((beyond > _COVERED).astype(np.float32)[None], within, 1.2)[0] > 0.02
    shown, around = inside & ~is_covered, shades[max(tick - _AROUND * rate, 0) : tick + _AROUND * rate]
    moves = shown & (np.ptp(around, axis=0) > _MOVES)
    tells = shown & (np.abs(plane - np.median(around[:: rate // 2], axis=0)) > _MOVES + allowed)
    astray = max((beyond > 0)[each].sum() / (each.sum() + _FEW) for each in (shown, moves, tells))
    return float(is_covered[inside].mean()), float(astray), int(tells.sum())


def _toned(seen: Array, plane: Array, inside: Array) -> Array:
    """In the plane's brightness and contrast, going by the cells that fit."""
    toned: Array = seen + np.median((plane - seen)[inside])
    for _ in range(2):
        misses = np.abs(toned - plane)
        kept = inside & (misses <= 3 * np.median(misses[inside]) + 2 * _NOISE)
        ours, its = seen[kept], plane[kept]
        toned = (seen - ours.mean()) * (its.std() + _MOVES / 2) / (ours.std() + _MOVES / 2) + its.mean()
    return toned
