"""Keypoints: spots whose place, size and direction follow the picture through a crop, zoom or turn.

They are the peaks of the determinant of the Hessian in a Gaussian scale space (Lindeberg, 1998), and each
takes its orientation from a histogram of gradients, as in SIFT (Lowe, 2004).
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.planes import blur, halve, interpolate
from palettedb.kernels.sorting import descending

PATCH = 12  # samples along a patch's side
_REACH = 4.0  # half a patch's side, in sigmas
_BASE_SIGMA = 1.2
_GIVEN_SIGMA = 0.5  # the blur that a picture is taken to have already
_STEP = 2 ** (1 / 3)  # from one level's sigma to the next
_OCTAVES = 3
_LEVELS = 5
_FAINTEST = 0.25  # below this, a peak is rounding noise
_MOST_PEAKS = 4096
_DIRECTIONS = 24
_GRID = 4  # cells along a side, over which the keypoints are spread
_CROWDING = 0.35  # merit lost for each better peak in the same cell
_CLEARANCE = 0.8  # of a patch's reach; nearer the edge, a patch is partly made up
_EDGE_COST = 6  # merit lost on the very edge
_RIVAL_SHARE = 0.8  # of the best orientation's votes, as in SIFT
_ARCTAN_LINEAR, _ARCTAN_CUBIC = 0.15625, 0.03125  # a cubic for atan2 in turns, which vectorises
_TINY = 1e-9  # keeps a divisor from 0


@kernel
def _hessian(plane: Array, sigma: float) -> Array:
    """The size of the scale-normalised determinant, 0 on the edge."""
    height, width = plane.shape
    out = np.zeros((height, width), float32)
    gain = float32(sigma**4)
    for y in range(1, height - 1):
        up, here, down = uint64(y - 1), uint64(y), uint64(y + 1)
        for left in range(uint64(max(width - 2, 0))):
            x, right = left + uint64(1), left + uint64(2)
            twice = plane[here, x] + plane[here, x]
            xx = plane[here, left] + plane[here, right] - twice
            yy = plane[up, x] + plane[down, x] - twice
            xy = float32(0.25) * (plane[up, left] + plane[down, right] - plane[up, right] - plane[down, left])
            out[here, x] = gain * abs(xx * yy - xy * xy)
    return out


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """The offset of a parabola's top from its middle sample."""
    return 0.5 * (before - after) / min(before + after - 2 * peak, -_TINY)


@kernel
def _add_peaks(finer: Array, level: Array, coarser: Array, index: int, peaks: Array, count: int) -> int:
    """Append rows of (x, y, sigma, strength, index of the plane), in the octave's own pixels."""
    height, width = level.shape
    rises = np.zeros(width, np.bool_)
    for y in range(2, height - 2):
        up, here, down = uint64(y - 1), uint64(y), uint64(y + 1)
        for left in range(uint64(max(width - 2, 0))):
            x, right = left + uint64(1), left + uint64(2)
            value = level[here, x]
            rises[x] = (
                (value > float32(_FAINTEST))
                & (value > level[here, left])
                & (value >= level[here, right])
                & (value > level[up, x])
                & (value >= level[down, x])
                & (value > finer[here, x])
                & (value >= coarser[here, x])
            )
        for column in range(2, width - 2):
            if not rises[column] or count == len(peaks):
                continue
            value, highest = level[y, column], True
            for near_y in range(y - 1, y + 2):
                for near_x in range(column - 1, column + 2):
                    highest &= value >= level[near_y, near_x]
            if highest:
                scale = index % _LEVELS + _vertex(finer[y, column], value, coarser[y, column])
                peaks[count, 0] = column + 0.5 + _vertex(level[y, column - 1], value, level[y, column + 1])
                peaks[count, 1] = y + 0.5 + _vertex(level[y - 1, column], value, level[y + 1, column])
                peaks[count, 2], peaks[count, 3], peaks[count, 4] = _BASE_SIGMA * _STEP**scale, value, index
                count += 1
    return count


@kernel
def _scale_space(plane: Array) -> tuple[list[Array], Array]:
    planes = [blur(plane, math.sqrt(_BASE_SIGMA**2 - _GIVEN_SIGMA**2))]
    for index in range(1, _OCTAVES * _LEVELS):
        if index % _LEVELS:
            sigma = _BASE_SIGMA * _STEP ** (index % _LEVELS - 1)
            planes.append(blur(planes[index - 1], sigma * math.sqrt(_STEP**2 - 1)))
        else:
            planes.append(halve(planes[index - 2]))
    peaks, count = np.empty((_MOST_PEAKS, 5), float32), 0
    for octave in range(_OCTAVES - 1, -1, -1):
        first = octave * _LEVELS
        finer, level = _hessian(planes[first], _BASE_SIGMA), _hessian(planes[first + 1], _BASE_SIGMA * _STEP)
        for step in range(2, _LEVELS):
            coarser = _hessian(planes[first + step], _BASE_SIGMA * _STEP**step)
            count = _add_peaks(finer, level, coarser, first + step - 1, peaks, count)
            finer, level = level, coarser
    return planes, peaks[:count]


@kernel
def _ranked(peaks: Array, height: int, width: int, size_bias: float) -> Array:
    """Strong peaks first, but spread out, so that one busy part or a caption cannot take them all."""
    merit, cells = np.empty(len(peaks), float32), np.empty(len(peaks), np.int64)
    for i in range(len(peaks)):
        zoom = 1 << (int(peaks[i, 4]) // _LEVELS)
        x, y, sigma = peaks[i, 0] * zoom, peaks[i, 1] * zoom, peaks[i, 2] * zoom
        inside = min(1.0, min(x, y, width - x, height - y) / (_CLEARANCE * _REACH * sigma))
        merit[i] = 0.5 * math.log(peaks[i, 3]) + size_bias * math.log(sigma) - _EDGE_COST * (1 - inside)
        cells[i] = int(_GRID * y / height) * _GRID + int(_GRID * x / width)
    taken = np.zeros(_GRID * _GRID, np.int64)
    for i in descending(merit):
        merit[i] -= _CROWDING * taken[cells[i]]
        taken[cells[i]] += 1
    return descending(merit)


@kernel
def _patch(plane: Array, x: float, y: float, step: float, angle: float, points: Array, out: Array) -> None:
    cos, sin = float32(step * math.cos(angle)), float32(step * math.sin(angle))
    for i in range(PATCH * PATCH):
        points[2, i] = float32(x) + cos * points[0, i] - sin * points[1, i]
        points[3, i] = float32(y) + sin * points[0, i] + cos * points[1, i]
    interpolate(plane, points[2], points[3], 1.0, out)


@kernel
def _directions(patch: Array, window: Array, work: Array) -> tuple[float, float]:
    """The dominant orientation of the gradients, and a close rival or NaN."""
    for i in range(uint64(PATCH * (PATCH - 2))):
        at = i + uint64(PATCH)
        dx, dy = patch[at + uint64(1)] - patch[at - uint64(1)], patch[at + uint64(PATCH)] - patch[i]
        slope = (abs(dx) - abs(dy)) / (abs(dx) + abs(dy) + float32(_TINY))
        turn = float32(0.125) + (float32(_ARCTAN_CUBIC) * slope * slope - float32(_ARCTAN_LINEAR)) * slope
        turn = float32(0.5) - turn if dx < 0 else turn
        turn = float32(1) - turn if dy < 0 else turn
        work[0, i], work[1, i] = turn * float32(_DIRECTIONS), window[at] * np.sqrt(dx * dx + dy * dy)
    votes, smooth = work[2], work[3]
    for i in range(_DIRECTIONS + 2):
        votes[i] = 0
    for i in range(PATCH * (PATCH - 2)):
        low = np.uint32(work[0, i])
        above = (work[0, i] - float32(low)) * work[1, i]
        votes[low] += work[1, i] - above
        votes[low + np.uint32(1)] += above
    for i in range(_DIRECTIONS + 6):
        votes[i + 32] = votes[i % _DIRECTIONS] + (
            votes[i % _DIRECTIONS + _DIRECTIONS] if i % _DIRECTIONS < 2 else 0
        )
    for i in range(_DIRECTIONS + 2):
        smooth[i] = votes[i + 32] + votes[i + 36] + 3 * (votes[i + 33] + votes[i + 35]) + 4 * votes[i + 34]
    first, second, first_votes, second_votes = 0.0, 0.0, 0.0, 0.0
    for i in range(1, _DIRECTIONS + 1):
        if smooth[i] > smooth[i - 1] and smooth[i] >= smooth[i + 1] and smooth[i] > second_votes:
            second = (i + 2 + _vertex(smooth[i - 1], smooth[i], smooth[i + 1])) * 2 * math.pi / _DIRECTIONS
            second_votes = smooth[i]
            if second_votes > first_votes:
                first, second, first_votes, second_votes = second, first, second_votes, first_votes
    return first, second if second_votes > _RIVAL_SHARE * first_votes else math.nan


@kernel
def find_keypoints(plane: Array, most: int, size_bias: float, rivals: bool) -> tuple[Array, Array]:
    """Up to `most` rows of (x, y, sigma, angle), best first, and their upright patches, one a row.

    With `rivals`, a spot whose direction is in doubt appears once for each.
    """
    planes, peaks = _scale_space(plane)
    spots, patches = np.empty((most, 4), float32), np.empty((most, PATCH * PATCH), float32)
    points, window = np.empty((4, PATCH * PATCH), float32), np.empty(PATCH * PATCH, float32)
    work = np.empty((4, PATCH * PATCH), float32)
    for i in range(PATCH * PATCH):
        points[0, i], points[1, i] = i % PATCH - (PATCH - 1) / 2, i // PATCH - (PATCH - 1) / 2
        window[i] = max(0.0, 1 - (points[0, i] ** 2 + points[1, i] ** 2) / ((PATCH - 1) / 2) ** 2)
    count = 0
    for i in _ranked(peaks, plane.shape[0], plane.shape[1], size_bias):
        if count == most:
            break
        x, y, sigma, index = float(peaks[i, 0]), float(peaks[i, 1]), float(peaks[i, 2]), int(peaks[i, 4])
        step, zoom = 2 * _REACH * sigma / PATCH, 1 << (index // _LEVELS)
        _patch(planes[index], x, y, step, 0.0, points, patches[count])
        for angle in _directions(patches[count], window, work):
            if count < most and not math.isnan(angle):
                _patch(planes[index - 1], x, y, step, angle, points, patches[count])
                spots[count, 0], spots[count, 1] = x * zoom, y * zoom
                spots[count, 2], spots[count, 3] = sigma * zoom, angle
                count += 1
            if not rivals:
                break
    return spots[:count], patches[:count]
