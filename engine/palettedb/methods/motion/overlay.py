"""One frame's planes laid on the cells of another, so that both are equally sharp."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.motion.cells import swept
from palettedb.methods.motion.kernels import looks, products, softened, warped
from palettedb.methods.motion.placement import CENTRES, MIRRORED, WHOLE, XS, YS, corners_of
from palettedb.pictures.video.strip import SIDE, halved

_PLAIN = 1.5  # a deviation, in shades
_LEAST_CELLS, _MOST_SAMPLES = 48, 4
_SOFTEST, _SHARPEST = 2.0, 0.55  # sigmas, in cells
_SOFTNESS = 0.9  # in cells of the planes
_INTERPOLATION = 0.25  # the variance of a cell that is read between others
_COVERED, _SHOWS_THROUGH = 20.0, 0.5  # shades, and the share of the motion under it that a cover may show
_COVERS = 0.04, 0.45  # the least and the most of the cells
_FROM_RIM = np.minimum(np.minimum(XS, 1 - XS), np.minimum(YS, 1 - YS)) * SIDE


@dataclass(frozen=True)
class Overlay:
    """`within` is 1 for each cell that both show. The sigmas are for the planes and for the cells' own."""

    placement: Array
    within: Array
    samples: int
    sigmas: tuple[float, float]

    @classmethod
    def of(cls, placement: Array, side: int) -> Self | None:
        """For planes of so many cells along a side. None if the two share too few."""
        corners, (xs, ys, depths) = corners_of(placement), placement @ CENTRES
        least, most = sorted(math.dist(corners[0], corners[n]) * side / SIDE for n in (1, 3))
        if not (least > 0.2 and depths.min() > 0):
            return None
        inside = np.maximum(np.abs(xs / depths - 0.5), np.abs(ys / depths - 0.5)) < 0.5 - 0.3 * most / side
        if np.abs(corners - 0.5).min() < 0.48:  # whatever surrounds it bleeds into its rim
            inside &= 0.5 + 0.5 / least < _FROM_RIM
        if np.count_nonzero(inside) < _LEAST_CELLS:
            return None
        sigma = min(max(_SOFTNESS / least, _SHARPEST), _SOFTEST)
        own = min(math.sqrt(sigma**2 + max(_INTERPOLATION / (least * most) - 1 / 16, 0)), _SOFTEST)
        samples = min(max(round(most), 1), _MOST_SAMPLES)
        return cls(placement, inside.astype(np.float32), samples, (sigma, own))

    def laid(self, planes: Array) -> Array:
        """uint8 (plane, row, column) as float32 (plane, cell)."""
        return softened(warped(planes, self.placement, self.samples), self.within, self.sigmas[0])

    def own(self, shades: Array) -> Array:
        return softened(shades, self.within, self.sigmas[1])

    def looks(self, shades: Array) -> Array:
        """The product of two is their correlation, or nearer 0 if either is plain."""
        return looks(shades, self.within, _PLAIN)

    def uncovered(self, planes: Array, shades: Array) -> Self | None:
        """Without the cells in which one side stays different, and stiller, all along. None if there are few.

        The planes and the (plane, cell) show the same moments.
        """
        ours, its, inside = self.laid(planes), self.own(shades), self.within > 0
        gaps = np.median(ours - its, axis=0)
        least, most = np.sort([np.ptp(ours, axis=0), np.ptp(its, axis=0)], axis=0)
        is_apart = np.abs(gaps - np.median(gaps[inside])) > _COVERED
        is_covered = swept(inside & is_apart & (least < _SHOWS_THROUGH * most + _PLAIN))
        if not _COVERS[0] < is_covered[inside].mean() < _COVERS[1]:
            return None
        return replace(self, within=self.within * ~is_covered)


def whole_likeness(plane: Array, shades: Array) -> tuple[float, Array]:
    """The best correlation of a fine plane with any of (tick, cell), and under which placement."""
    coarse, everywhere = halved(plane).astype(np.float32), np.ones(SIDE * SIDE, np.float32)
    both = looks(np.array([coarse, coarse[:, ::-1]]).reshape(2, -1), everywhere, _PLAIN)
    upright, mirrored = products(looks(shades, everywhere, _PLAIN), both).max(axis=0).tolist()
    return (upright, WHOLE) if upright >= mirrored else (mirrored, MIRRORED)
