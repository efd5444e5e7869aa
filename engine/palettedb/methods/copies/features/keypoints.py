"""Keypoints: blobs whose place, size and direction follow the picture through a crop, zoom or turn.

They are the peaks of the determinant of the Hessian in a Gaussian scale space (Lindeberg, 1998), and each
takes its orientation from a histogram of gradients, as in SIFT (Lowe, 2004).
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.intrinsics import popcount
from palettedb.kernels.lanes import WIDTH, Lanes, absolute, larger, load, root, spread, store, where
from palettedb.kernels.planes import blur, halve, interpolate
from palettedb.kernels.sort import descending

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
_CROWDING = 0.35  # score lost for each better peak in the same cell
_CLEARANCE = 0.8  # of a patch's reach; nearer the edge, a patch is partly made up
_EDGE_COST = 6  # score lost on the very edge
_RIVAL_SHARE = 0.8  # of the best orientation's votes, as in SIFT
_ARCTAN_LINEAR, _ARCTAN_CUBIC = 0.15625, 0.03125  # a cubic for atan2 in turns, which vectorises
_TINY = 1e-9  # keeps a divisor from 0
_SAMPLES = PATCH * PATCH
_DOWN, _ACROSS = (np.indices((PATCH, PATCH)).reshape(2, -1) - (PATCH - 1) / 2).astype(float32)
_WINDOW = np.maximum(1 - (_ACROSS**2 + _DOWN**2) / ((PATCH - 1) / 2) ** 2, 0)
_VOTERS = np.flatnonzero(_WINDOW).astype(uint64)
# The direction that each of 32 bins stands for, from -3 on, so that smoothing need not wrap round.
_BINS = ((np.arange(2 * WIDTH) - 3) % _DIRECTIONS).astype(float32)


@kernel
def _hessian(plane: Array, sigma: float) -> Array:
    """The size of the scale-normalised determinant. It means nothing on the edge."""
    width, out, gain = plane.shape[1], np.empty(plane.shape, float32), float32(sigma**4)
    for at in range(width + 1, plane.size - width - 1, WIDTH):
        n, up, down = plane.size - width - 1 - at, at - width, at + width
        twice = 2 * load(plane, at, n)
        xx = load(plane, at - 1, n) + load(plane, at + 1, n) - twice
        yy = load(plane, up, n) + load(plane, down, n) - twice
        xy = (
            load(plane, up - 1, n)
            + load(plane, down + 1, n)
            - load(plane, up + 1, n)
            - load(plane, down - 1, n)
        )
        store(out, at, n, gain * absolute(xx * yy - 0.0625 * xy * xy))
    return out


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """The offset of a parabola's top from its middle sample."""
    return 0.5 * (before - after) / min(before + after - 2 * peak, -_TINY)


@kernel
def _add_peaks(finer: Array, level: Array, coarser: Array, index: int, peaks: Array, count: int) -> int:
    """Append rows of (x, y, size, strength, index of the plane), in the octave's own pixels.

    A size is the log of a sigma over _BASE_SIGMA.
    """
    height, width = level.shape
    # A run is a row, a first column and a bit for each lane that peaks. Branching on those would be slower.
    runs, found = np.empty(height * (width // WIDTH + 1), np.int64), 0
    for y in range(2, height - 2):
        for x in range(2, width - 2, WIDTH):
            at, n = y * width + x, width - 2 - x
            up, down, value = at - width, at + width, load(level, at, n)
            before = larger(
                larger(load(level, at - 1, n), load(level, up, n)), larger(load(finer, at, n), _FAINTEST)
            )
            after = larger(larger(load(level, at + 1, n), load(level, down, n)), load(coarser, at, n))
            after = larger(after, larger(load(level, up - 1, n), load(level, up + 1, n)))
            after = larger(after, larger(load(level, down - 1, n), load(level, down + 1, n)))
            tops = (value > before) & (value >= after)
            runs[uint64(found)], found = y << 40 | x << WIDTH | tops, found + (tops != 0)
    done = 0
    while done < found and count < len(peaks):
        run, one = runs[uint64(done)], uint64(1)
        runs[uint64(done)] = rest = run & run - 1
        done += rest % (1 << WIDTH) == 0
        row, column = (
            uint64(run >> 40),
            uint64((run % (1 << 40) >> WIDTH) + popcount(uint64((run - 1) & ~run))),
        )
        peak = level[row, column]
        scale = index % _LEVELS + _vertex(finer[row, column], peak, coarser[row, column])
        peaks[count, 0] = column + 0.5 + _vertex(level[row, column - one], peak, level[row, column + one])
        peaks[count, 1] = row + 0.5 + _vertex(level[row - one, column], peak, level[row + one, column])
        peaks[count, 2], peaks[count, 3], peaks[count, 4] = scale * math.log(_STEP), peak, index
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
    score, cells = np.empty(len(peaks), float32), np.empty(len(peaks), np.int64)
    for i in range(len(peaks)):
        octave = int(peaks[i, 4]) // _LEVELS
        x, y = peaks[i, 0] * (1 << octave), peaks[i, 1] * (1 << octave)
        size = float32(peaks[i, 2] + octave * math.log(2) + math.log(_BASE_SIGMA))
        sigma = math.exp(size)
        inside = min(1.0, min(x, y, width - x, height - y) / (_CLEARANCE * _REACH * sigma))
        score[i] = 0.5 * math.log(peaks[i, 3]) + size_bias * size - _EDGE_COST * (1 - inside)
        cells[i] = int(_GRID * y / height) * _GRID + int(_GRID * x / width)
    taken = np.zeros(_GRID * _GRID, np.int64)
    for i in descending(score):
        score[i] -= _CROWDING * taken[cells[i]]
        taken[cells[i]] += 1
    return descending(score)


@borrowing_kernel
def _patch(
    plane: Array, x: float, y: float, cos: float, sin: float, xs: Array, ys: Array, out: Array
) -> None:
    """`cos` and `sin` make one step along a row. `xs` and `ys` are room to work in."""
    for i in range(0, _SAMPLES, WIDTH):
        across, down = load(_ACROSS, i, WIDTH), load(_DOWN, i, WIDTH)
        store(xs, i, WIDTH, x + cos * across - sin * down)
        store(ys, i, WIDTH, y + sin * across + cos * down)
    interpolate(plane, xs, ys, 1.0, out)


@kernel
def _share(turn: float, bins: Lanes) -> Lanes:
    """A vote is split between the two nearest directions, which may lie either side of 0."""
    return larger(absolute(absolute(turn - bins) - _DIRECTIONS / 2) - (_DIRECTIONS / 2 - 1), 0)


@borrowing_kernel
def _directions(patch: Array, turns: Array, strengths: Array) -> tuple[float, float]:
    """The dominant orientation of the gradients, and a close rival or NaN. It writes over the last two."""
    for at in range(PATCH, _SAMPLES - PATCH, WIDTH):
        n = _SAMPLES - PATCH - at
        dx, dy = (
            load(patch, at + 1, n) - load(patch, at - 1, n),
            load(patch, at + PATCH, n) - load(patch, at - PATCH, n),
        )
        slope = (absolute(dx) - absolute(dy)) / (absolute(dx) + absolute(dy) + _TINY)
        turn = 0.125 + (_ARCTAN_CUBIC * slope * slope - _ARCTAN_LINEAR) * slope
        turn = where(dx < 0, 0.5 - turn, turn)
        store(turns, at, WIDTH, where(dy < 0, 1 - turn, turn) * _DIRECTIONS)
        store(strengths, at, WIDTH, load(_WINDOW, at, WIDTH) * root(dx * dx + dy * dy))
    low, high = spread(0), spread(0)
    for voter in _VOTERS:
        turn, strength = turns[voter], strengths[voter]
        low += strength * _share(turn, load(_BINS, 0, WIDTH))
        high += strength * _share(turn, load(_BINS, WIDTH, WIDTH))
    votes, smooth = turns, strengths
    store(votes, 0, WIDTH, low)
    store(votes, WIDTH, WIDTH, high)
    for i in range(_DIRECTIONS + 2):
        smooth[i] = votes[i] + votes[i + 4] + 3 * (votes[i + 1] + votes[i + 3]) + 4 * votes[i + 2]
    first, second, first_votes, second_votes = 0.0, 0.0, 0.0, 0.0
    for i in range(1, _DIRECTIONS + 1):
        if smooth[i] > smooth[i - 1] and smooth[i] >= smooth[i + 1] and smooth[i] > second_votes:
            second = (i - 1 + _vertex(smooth[i - 1], smooth[i], smooth[i + 1])) * 2 * math.pi / _DIRECTIONS
            second_votes = smooth[i]
            if second_votes > first_votes:
                first, second, first_votes, second_votes = second, first, second_votes, first_votes
    return first, second if second_votes > _RIVAL_SHARE * first_votes else math.nan


@kernel
def find_keypoints(plane: Array, most: int, size_bias: float, rivals: bool) -> tuple[Array, Array]:
    """Up to `most` rows of (x, y, sigma, angle), best first, and their upright patches, one a row.

    With `rivals`, a keypoint whose direction is in doubt appears once for each.
    """
    planes, peaks = _scale_space(plane)
    keypoints, patches = np.empty((most, 4), float32), np.empty((most, _SAMPLES), float32)
    xs, ys = np.empty(_SAMPLES, float32), np.empty(_SAMPLES, float32)
    count = 0
    for i in _ranked(peaks, plane.shape[0], plane.shape[1], size_bias):
        if count == most:
            break
        x, y, sigma, index = (
            float(peaks[i, 0]),
            float(peaks[i, 1]),
            _BASE_SIGMA * math.exp(peaks[i, 2]),
            int(peaks[i, 4]),
        )
        step, zoom = 2 * _REACH * sigma / PATCH, 1 << (index // _LEVELS)
        _patch(planes[index], x, y, step, 0.0, xs, ys, patches[count])
        for angle in _directions(patches[count], xs, ys):
            if count < most and not math.isnan(angle):
                _patch(
                    planes[index - 1],
                    x,
                    y,
                    step * math.cos(angle),
                    step * math.sin(angle),
                    xs,
                    ys,
                    patches[count],
                )
                keypoints[count, 0], keypoints[count, 1] = x * zoom, y * zoom
                keypoints[count, 2], keypoints[count, 3] = sigma * zoom, angle
                count += 1
            if not rivals:
                break
    return keypoints[:count], patches[:count]
