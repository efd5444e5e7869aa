"""What the thumbnails of two copies show: damage, and what one has around the other."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.pictures.picture import Pixels
from palettedb_core.results import Point

_SLIGHT_ERROR, _BROKEN_ERROR, _NOISE = 2.0, 16.0, 4.0  # of 255
_SUDDEN = 4.0  # times the error for as much content before the break
_FILLER = 128  # what a decoder shows where a JPEG was cut
_LEAST_AGREED = 0.15  # of the content: a change from the start is an edit
_ROWS_BEFORE, _ROWS_AFTER = 3, 10  # a break in mid-row shows on both sides of its row of blocks
_SEAM_PIXELS, _BESIDE_PIXELS = 1.5, 6.0
_SEAM_STRENGTH = 1.6  # times the edges just inside it
_PLAIN_RANGE = 12
_GROUND_JUMP, _BARE_SHARE = 0.5, 0.98  # in the share of pixels that have one colour


class Surround(NamedTuple):
    """What a picture has outside of its copy, against the area that the two share."""

    scene: float  # the picture goes on there
    border: float  # or a caption's strip or a page, which begins at a seam


def surrounds(query: Pixels, stored: Pixels, corners: tuple[Point, ...]) -> tuple[Surround, Surround]:
    """The surround of the query and of the stored picture, whose `corners` in the query are given."""
    square = np.array([[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]], float)
    to_query = np.linalg.lstsq(square, np.column_stack([corners, np.ones(4)]))[0]
    return _surround(query, np.linalg.pinv(to_query)), _surround(stored, to_query)


def _surround(pixels: Pixels, to_other: Array) -> Surround:
    height, width = pixels.shape[:2]
    if min(height, width) < 2:
        return Surround(0, 0)
    down, across = np.mgrid[:height, :width] + 0.5
    places = np.stack([across / width, down / height, np.ones_like(down)], axis=2) @ to_other[:, :2]
    per_pixel = np.hypot(to_other[0, :2] / width, to_other[1, :2] / height) + 1e-9
    outside_by = ((np.abs(places - 0.5) - 0.5) / per_pixel).max(axis=2)
    outside, shared = outside_by > _SEAM_PIXELS, outside_by <= 0
    beside = (outside_by < -_SEAM_PIXELS - 1) & (outside_by > -_BESIDE_PIXELS)
    by_outside = _grown(outside, round(_BESIDE_PIXELS + _SEAM_PIXELS))
    seam, beside = (np.abs(outside_by) <= _SEAM_PIXELS) & by_outside, beside & by_outside
    if not (seam.any() and beside.any()):
        return Surround(0, 0)
    edges = np.hypot(*np.gradient(pixels.astype(np.float32), axis=(0, 1))).max(axis=2)
    area = float((~shared).sum() / shared.sum())
    around = outside & (outside_by < _BESIDE_PIXELS)
    is_ground = (
        np.abs(pixels - np.median(pixels[around if around.any() else outside], axis=0)).max(axis=2)
        <= _PLAIN_RANGE
    )
    ends_at_seam = is_ground[around].sum() > around.sum() * (is_ground[beside].mean() + _GROUND_JUMP)
    if ends_at_seam or edges[seam].mean() > _SEAM_STRENGTH * edges[beside].mean() + 2:
        return Surround(0, area)
    return Surround(0 if is_ground[outside].mean() > _BARE_SHARE else area, 0)


def _grown(mask: Array, by: int) -> Array:
    for _ in range(by):
        wide = np.pad(mask, 1)
        mask = mask | wide[:-2, 1:-1] | wide[2:, 1:-1] | wide[1:-1, :-2] | wide[1:-1, 2:]
    return mask


def soundness(first: Pixels, second: Pixels) -> float:
    """Positive if the second of two thumbnails of one view looks broken, and negative if the first does.

    A broken file is right up to a row, and blank, discoloured or shifted after it, which leaves a seam.
    Where the two agree exactly up to there, even a slight error counts.
    """
    size = min(first.shape[1], second.shape[1]), min(first.shape[0], second.shape[0])
    both = np.stack(
        [np.asarray(Image.fromarray(each).resize(size)) for each in (first, second)], dtype=np.int16
    )
    errors, most, lead = reduce(np.maximum, np.moveaxis(np.abs(both[0] - both[1]), 2, 0)), _LEAST_AGREED, 0.0
    for turns in range(4):  # EXIF may have turned it
        by_row = np.rot90(errors, turns).mean(axis=1)
        if by_row[0] and by_row.max() <= _BROKEN_ERROR:
            continue
        turned = np.rot90(both, turns, (1, 2))
        content = np.abs(np.diff(turned[..., 1])).sum(axis=(0, 2))
        before = np.append(0, np.cumsum(content)) / (content.sum() + 1)
        is_exact_so_far = before[(by_row > 0).argmax()] > _LEAST_AGREED
        row = int((by_row > (_SLIGHT_ERROR if is_exact_so_far else _BROKEN_ERROR)).argmax())
        # A blur or a change of tone errs wherever there is content, before that row as much as after it.
        is_sudden = by_row[row:].sum() * before[row] > _SUDDEN * by_row[:row].sum() * (1 - before[row])
        if row >= _ROWS_BEFORE and before[row] > most and is_sudden:
            most, lead = before[row], _seam_lead(turned[:, row - _ROWS_BEFORE :])
    return lead


def _seam_lead(rest: Array) -> float:
    is_blank = np.ptp(rest[:, -1], axis=1).max(axis=1) < _PLAIN_RANGE
    if is_blank[0] != is_blank[1] and np.abs(rest[int(is_blank[1]), -1] - _FILLER).max() < _PLAIN_RANGE:
        return 1 if is_blank[1] else -1
    near = rest[:, : _ROWS_BEFORE + _ROWS_AFTER]
    steps = near[:, 2:] - near[:, :-2]
    light = np.log1p(np.abs(steps).max(axis=3) / _NOISE)
    color = np.log1p(np.abs(np.diff(steps, axis=3)).sum(axis=3) / _NOISE)
    by_row = (light[1] - light[0]).mean(axis=1)
    return float((by_row.max() + by_row.min()) / 3 + (color[1] - color[0]).mean())


def colorfulness(pixels: Pixels) -> float:
    return float(np.ptp(pixels[::4, ::4], axis=2).mean())
