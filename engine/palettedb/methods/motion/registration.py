"""Refines a placement on pairs of planes that show the same moment."""

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.motion.cells import slopes
from palettedb.methods.motion.kernels import products
from palettedb.methods.motion.overlay import Overlay
from palettedb.methods.motion.placement import CORNERS, WHOLE, XS, YS
from palettedb.pictures.video.strip import SIDE

_STEPS = 4
_OUTLIER = 2.5  # times the median residual, at which a cell has half its say
_DAMPING, _LONGEST_STEP, _SETTLED = 1e-3, 0.1, 0.002


def refined(overlay: Overlay, shades: Array, planes: Array) -> Overlay:
    """By Gauss-Newton steps on an affine change and the tone, to lay uint8 `planes` on (plane, cell)."""
    shades = overlay.own(shades)
    down, across = (SIDE * each for each in slopes(shades, overlay.within))
    terms = [across * XS, across * YS, across, down * XS, down * YS, down, shades, np.ones_like(shades)]
    basis, within = np.array(terms).reshape(len(terms), -1), overlay.within
    weights = np.float32(1)
    for _ in range(_STEPS):
        seen, counted = overlay.laid(planes).ravel(), np.tile(within * overlay.within, len(shades))
        weighted = basis * (counted * weights)
        system = products(weighted, basis).astype(float)
        system[range(6), range(6)] *= 1 + _DAMPING
        solved = np.linalg.solve(system + np.eye(len(terms)), products(weighted, seen[None])[:, 0])
        step = solved[:6].reshape(2, 3) / max(solved[6], 0.3)
        if (length := np.abs(CORNERS @ step.T).max()) < _SETTLED:
            break
        step = WHOLE + np.vstack([step * min(_LONGEST_STEP / length, 1), np.zeros(3)])
        if not (moved := Overlay.of(overlay.placement @ np.linalg.inv(step), planes.shape[1])):
            break
        misses, overlay = np.abs(seen - np.einsum("t,tc->c", solved.astype(np.float32), basis)), moved
        weights = 1 / (1 + (misses / (_OUTLIER * np.median(misses[counted > 0][::5]) + 1)) ** 2)
    return overlay
