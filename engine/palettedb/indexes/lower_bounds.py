"""An exact search that computes full distances only where a lower bound leaves a row a chance."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from palettedb.kernels.compiling import Array

REHEARSAL_ROWS = 512  # up to here, keeping every row's terms is cheaper than pruning under each weight
_ROUNDING = 1.0001  # bounds are summed in float32
_SAMPLE = 16_384
_LARGEST_BATCH = 16_384


def contenders(bounds: Array, k: int, distances: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Positions and their distances, among them the k nearest rows and all that tie with the last.

    `bounds` has a float32 per position: at most that row's distance, or infinity to leave it out.
    """
    batch = max(2 * k, 32)
    cut = _low_bound(bounds, batch)
    positions, found = [np.empty(0, np.int64)], [np.empty(0)]
    nearest, limit = np.empty(0), float(np.finfo(np.float32).max)
    for second_pass in (False, True):
        if second_pass and limit <= cut:
            break
        waiting = np.flatnonzero((bounds > cut) & (bounds <= limit) if second_pass else bounds <= cut)
        waiting = waiting[np.argsort(bounds[waiting])]
        while len(waiting) and bounds[waiting[0]] <= limit:
            taken, waiting = waiting[:batch], waiting[batch:]
            positions.append(taken[bounds[taken] <= limit])
            found.append(distances(positions[-1]))
            nearest = np.sort(np.concatenate([nearest, found[-1]]))[:k]
            if len(nearest) == k:
                limit = float(nearest[-1]) * _ROUNDING
            batch = min(2 * batch, _LARGEST_BATCH)
    return np.concatenate(positions), np.concatenate(found)


def _low_bound(bounds: Array, count: int) -> float:
    """A finite value with at least `count` bounds at or under it, or all finite ones. Saves a full sort."""
    sample = bounds[:: len(bounds) // _SAMPLE + 1]
    value = np.partition(sample, count)[count] if len(sample) > count else np.inf
    return float(min(value, np.finfo(np.float32).max))


@lru_cache(maxsize=64)
def powers(total: int, exponent: float) -> tuple[Array, Array]:
    """(n / total) ** exponent for n from 0 to total, as float64 and float32. Equal counts always give 0."""
    table = (np.arange(total + 1) / total) ** exponent
    table[0] = 0
    return table, table.astype(np.float32)
