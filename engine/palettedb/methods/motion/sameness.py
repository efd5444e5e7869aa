"""Whether two strips differ by no more than another coding and frame rate explain."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from palettedb.kernels.compiling import Array
from palettedb.methods.motion.cells import slopes, swept
from palettedb.methods.motion.footage import Footage
from palettedb.pictures.video.strip import FINE, RATE
from palettedb_core.cancellation import checkpoint

_LONGER = 0.2  # seconds, which a low frame rate may add or drop at each end
_BLOCK, _LATE = 4.0, 2  # seconds, and ticks
_PER_SLOPE, _PER_CHANGE = 0.1, 0.3  # of the shades that an edge and a motion add to the noise
_BRIEF, _LASTING, _TONE = 12.0, 7.0, 2.5  # shades: in a cell at one tick, in a cell for a block, and all over
_HUE = 2.0  # shades of blue or red difference, all over
_CHROMA = np.array([[-0.169, 0.5], [-0.331, -0.419], [0.5, -0.081]], np.float32)


class Difference(NamedTuple):
    """The most shades that are unexplained, in the three ways that have limits."""

    brief: float
    lasting: float
    tone: float


def normalized_difference(query: Footage, stored: Footage, lag: float) -> float:
    """How near they come to a limit. They are the same if it is under 1. The query is `lag` seconds late."""
    if abs(query.duration - stored.duration) > _LONGER + min(abs(lag), _LONGER):
        return 1.0
    worst = 0.0
    for start in np.arange(0, min(query.duration, stored.duration), _BLOCK).tolist():
        checkpoint()
        brief, lasting, tone = difference(query, stored, start, min(start + _BLOCK, query.duration))
        if (worst := max(worst, brief / _BRIEF, lasting / _LASTING, tone / _TONE)) >= 1:
            break
    return worst


def difference(query: Footage, stored: Footage, start: float, end: float) -> Difference:
    """Either may be early or late, so a cell need only lie within what the other shows around then."""
    first = int(RATE * max(min(start, end - _BLOCK / 2), 0))
    around = np.arange(first - _LATE, max(int(RATE * end), first + 1) + _LATE)
    ours, its = query.shades(around), stored.shades(around)
    slack = _PER_SLOPE * np.hypot(*slopes(its[_LATE:-_LATE]))
    excesses = _excesses(ours, its, slack)
    if query.rate > RATE and excesses.max() > _BRIEF:
        excesses = np.minimum(excesses, _excesses(_in_step(query, around, its), its, slack))
    brief = max(np.minimum(each, np.roll(each, 1, axis=0)).max() for each in excesses)
    lasting = max(each.mean(axis=0).max() for each in excesses)
    tone = max(abs(ours.mean() - its.mean()), abs(ours.std() - its.std()))
    return Difference(float(brief), float(lasting), float(tone))


def _in_step(query: Footage, ticks: Array, its: Array) -> Array:
    """A fine query's shades at some stored ticks, or half a tick off where the other changes fast.

    There, another frame rate shows another frame at the tick itself.
    """
    near = np.array([query.shades(ticks * FINE + offset, query.rate) for offset in (0, -1, 1)])
    gaps, steps = np.abs(near - its).mean(axis=2), np.pad(np.abs(np.diff(its, axis=0)).mean(axis=1), 1)
    is_fast = gaps[0] < 2 * np.maximum(steps[:-1], steps[1:])
    shades: Array = near[gaps.argmin(axis=0) * is_fast, range(len(ticks))]
    return shades


def _excesses(ours: Array, its: Array, slack: Array) -> Array:
    return np.array([_excess(one[_LATE:-_LATE], other, slack) for one, other in ((ours, its), (its, ours))])


def _excess(shades: Array, others: Array, slack: Array) -> Array:
    """By how much each cell lies outside the range of the `others`, which begin and end _LATE ticks apart."""
    near = sliding_window_view(others, len(shades), axis=0).transpose(0, 2, 1)
    low, high = near.min(axis=0), near.max(axis=0)
    excess: Array = np.maximum(
        np.maximum(low - shades, shades - high) - slack - _PER_CHANGE * swept(high - low), 0
    )
    return excess


def has_same_colors(colors: Array, others: Array) -> bool:
    """For two videos' (second, cell, RGB). Fast motion tells a single second little."""
    ours, its = (each[: min(len(colors), len(others))] @ _CHROMA for each in (colors, others))
    around = np.pad(its, ((1, 1), (0, 0), (0, 0)), "edge")
    gaps = np.abs(ours - its) - _PER_CHANGE * np.ptp(sliding_window_view(around, 3, axis=0), axis=-1)
    worst = gaps.max(axis=(1, 2))
    return bool(
        np.minimum(worst, np.roll(worst, 1)).max() < _BRIEF
        and np.median(gaps.mean(axis=1), axis=0).max() < _HUE
    )
