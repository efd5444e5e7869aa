"""A *placement* is the 3 x 3 transform from one frame's unit square to another's."""

from collections.abc import Sequence

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.pictures.video.strip import SIDE
from palettedb_core.results import Box, Match, Point

WHOLE = np.eye(3)
MIRRORED = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
CORNERS = np.array([[0.0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]])
YS, XS = ((np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5) / SIDE).astype(np.float32)
CENTRES = np.array([XS, YS, np.ones_like(XS)])
_SHIFT, _SMALLER = 0.03, 0.2  # shares of a side


def placement_of(corners: Sequence[Point]) -> Array | None:
    """From a Match's corners. None if they are degenerate."""
    *basis, last = (np.array([x, y, 1.0]) for x, y in corners)
    if abs(np.linalg.det(columns := np.transpose(basis))) < 1e-4:
        return None
    # Three corners, weighted so that they add up to the fourth, are the image of one such basis.
    theirs, ours = columns * np.linalg.solve(columns, last), CORNERS[:3].T * (1, -1, 1)
    placement: Array = theirs @ np.linalg.inv(ours)
    return placement / placement[2, 2] if (CORNERS @ placement[2] / placement[2, 2] > 0.2).all() else None


def corners_of(placement: Array) -> Array:
    places = CORNERS @ placement.T
    corners: Array = places[:, :2] / places[:, 2:]
    return corners


def gap(placement: Array, other: Array) -> float:
    """The most by which they disagree on a corner."""
    return float(np.abs(corners_of(placement) - corners_of(other)).max())


def is_shifted(placement: Array) -> bool:
    """Whether it lays a frame beyond one edge of the other and short of the opposite, and is no inset."""
    corners = corners_of(placement)
    before, beyond = -corners.min(axis=0), corners.max(axis=0) - 1
    is_off = (before * beyond < 0) & (np.minimum(np.abs(before), np.abs(beyond)) > _SHIFT)
    return bool(is_off.any() and (before + beyond).min() > -_SMALLER and np.linalg.det(placement) > 0)


def left_out(placement: Array) -> Array:
    """By cell: whether it is laid outside the other frame."""
    xs, ys, depths = placement @ CENTRES
    outside: Array = np.maximum(np.abs(xs / depths - 0.5), np.abs(ys / depths - 0.5)) > 0.5 + 0.25 / SIDE
    return outside


def match_of(placement: Array, aspect: float) -> Match:
    """`aspect` is the width over the height of the frame in which it places the other."""
    corners = corners_of(placement)
    is_mirrored = bool(np.linalg.det(placement) < 0)
    across, down = (corners[1] - corners[0]) * (aspect, 1) * (-1 if is_mirrored else 1)
    angle = round(float(np.degrees(np.arctan2(-down, across))), 1) + 0.0
    box, query_box = (_bounds(each) for each in (corners_of(np.linalg.inv(placement)), corners))
    points = tuple(Point(round(x, 3) + 0.0, round(y, 3) + 0.0) for x, y in corners.tolist())
    return Match(False, is_mirrored, 180.0 if angle == -180 else angle, box, query_box, points)


def _bounds(corners: Array) -> Box:
    return Box(*np.clip([*corners.min(axis=0), *corners.max(axis=0)], 0, 1).round(3).tolist())
