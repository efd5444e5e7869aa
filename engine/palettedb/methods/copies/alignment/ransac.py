"""Hypotheses for the transform from a stored picture to the query: by RANSAC on keypoints, and by layout.

One pair of keypoints, with its zoom and turn, is a whole sample, so the best few are tried in order.
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.geometry import box_transform, compose, invert, move, overwrite, solve
from palettedb.kernels.intrinsics import popcount, prefer_wide_vectors
from palettedb.kernels.sort import descending
from palettedb.methods.copies.features.columns import (
    KEYPOINT_COUNT,
    KEYPOINTS,
    PLACE_STEPS,
    SIZE_STEPS,
    DescribedQuery,
)
from palettedb.methods.copies.features.layout import LENGTH

UPRIGHT, KEYPOINT_HYPOTHESES = 2, 3
HYPOTHESES = 5  # for each candidate: from keypoints, the last of them upright, then from layouts
PAIRS = 64  # at most
_FARTHEST = 22  # differing bits between two codes of one keypoint, the sure ones counting twice
_SURELY_NEAR = 8  # so few bits give a pair its whole weight
_SEEDS = 16
_SHAPE_PULL = 30  # squared pixels: how much a pair's own zoom and turn count in a fit, against its place
_SHAPE_SLACK = 0.25  # the squared relative difference of zoom and turn between pairs that agree
_PLACE_SLACK, _SPAN_SLACK = 6.0, 0.07  # squared pixels, and the part of their squared distance apart
_REACHES = (8.0, 5.0, 4.0)  # stored pixels from the fit within which a pair is an inlier, round by round
_LEAST_ZOOM = 0.5  # a reach shrinks no further with a small picture, whose places are no finer
_INLIER_SLACK = 0.6  # like _SHAPE_SLACK, with room for perspective
_ENOUGH_FOR_PERSPECTIVE = 6.0  # the weight of inliers
_UNIT = 100.0  # pixels; it keeps the terms of a homography near 1
_FLATNESS = 0.002
_WORTH_RIGHTING = 3.0  # the weight of inliers
_UPRIGHT_SLOPE = 0.4  # the tangent of a pair's turn
_UPRIGHT_REACH, _LEAST_SPAN = 2.0, 12.0  # in the query's pixels
_SURE_LAYOUT = 10  # the confidence of equal layouts
# A pair's columns: its place in each picture, the similarity it implies as a complex factor, and so on.
_X, _Y, _TO_X, _TO_Y, _REAL, _IMAGINARY, _SIDE, _WEIGHT = range(8)
_PAIR_COLUMNS = 8
_SHRINKS = 2 ** (-np.arange(256) / SIZE_STEPS)


@borrowing_kernel
def _write_pair(pair: Array, stored: Array, query: Array, mirrored: int, weight: float) -> None:
    """From a stored keypoint's four bytes and a query's (x, y, sigma, angle)."""
    side = 1 - 2 * mirrored
    zoom, turn = query[2] * _SHRINKS[stored[2]], float32(query[3] - side * stored[3] * math.pi / 128)
    pair[_X], pair[_Y] = stored[0] / PLACE_STEPS, side * stored[1] / PLACE_STEPS
    pair[_TO_X], pair[_TO_Y] = query[0], query[1]
    pair[_REAL], pair[_IMAGINARY] = zoom * math.cos(turn), zoom * math.sin(turn)
    pair[_SIDE], pair[_WEIGHT] = side, weight


@borrowing_kernel
def _lower_to_nearest(codes: Array, query_codes: Array, sure: Array, leasts: Array) -> None:
    """To each code's `distance << 16 | number` for the nearest of the query's, which go two at a time."""
    prefer_wide_vectors()
    for n in range(0, len(query_codes), 2):
        m = min(n + 1, len(query_codes) - 1)
        first, first_sure, second, second_sure = query_codes[n], sure[n], query_codes[m], sure[m]
        for i in range(uint64(len(codes))):
            a, b = codes[i] ^ first, codes[i] ^ second
            to_first = popcount(a) + popcount(a & first_sure) << 16 | n
            leasts[i] = min(leasts[i], min(to_first, popcount(b) + popcount(b & second_sure) << 16 | m))


@kernel
def _pairs(
    described: DescribedQuery, mirror_bits: np.uint64, codes: Array, keypoints: Array, count: int
) -> Array:
    """Stored keypoints with their nearest in the query, plain or mirrored, nearest first."""
    nearest, closeness = np.empty(2 * count, np.int64), np.empty(2 * count, float32)
    owners, found = np.empty(2 * count, np.int64), 0
    query_codes, sure = described.codes, described.sure
    both, leasts = np.empty(2 * KEYPOINTS, uint64), np.empty(2 * KEYPOINTS, np.int64)
    for i in range(KEYPOINTS):
        both[2 * i], both[2 * i + 1] = codes[i], codes[i] ^ mirror_bits
        leasts[2 * i] = leasts[2 * i + 1] = 1 << 30
    _lower_to_nearest(both[: (2 * count + 31) // 32 * 32], query_codes, sure, leasts)
    for i in range(2 * count):
        least = leasts[i]
        if least >> 16 <= _FARTHEST:
            owners[found], nearest[found], closeness[found] = i, least & 0xFFFF, _FARTHEST + 2 - (least >> 16)
            found += 1
    pairs, kept = np.empty((min(found, PAIRS), _PAIR_COLUMNS)), 0
    used = np.zeros((2, len(query_codes)), np.bool_)
    for at in descending(closeness[:found]):
        (i, mirrored), n = divmod(owners[at], 2), nearest[at]
        if kept == len(pairs) or used[mirrored, n]:
            continue
        used[mirrored, n] = True
        weight = min(1.0, closeness[at] / (_FARTHEST + 2 - _SURELY_NEAR))
        _write_pair(pairs[kept], keypoints[i], described.keypoints[n], mirrored, weight)
        kept += 1
    return pairs[:kept]


@kernel
def _fit(pairs: Array, members: Array) -> Array:
    """The affine transform through some pairs. Their zoom and turn settle what their places leave open."""
    system = np.zeros((3, 5))
    for i in range(len(pairs)):
        if members[i]:
            weight, point = pairs[i, _WEIGHT], (pairs[i, _X], pairs[i, _Y], 1.0)
            for j in range(3):
                for k in range(3):
                    system[j, k] += weight * point[j] * point[k]
                system[j, 3] += weight * point[j] * pairs[i, _TO_X]
                system[j, 4] += weight * point[j] * pairs[i, _TO_Y]
            weight *= _SHAPE_PULL
            system[0, 0] += weight
            system[1, 1] += weight
            system[0, 3] += weight * pairs[i, _REAL]
            system[1, 3] -= weight * pairs[i, _IMAGINARY]
            system[0, 4] += weight * pairs[i, _IMAGINARY]
            system[1, 4] += weight * pairs[i, _REAL]
    solve(system)
    transform = np.zeros((3, 3))
    for j in range(3):
        transform[0, j], transform[1, j] = system[j, 3], system[j, 4]
    transform[2, 2] = 1
    return transform


@kernel
def _homography(pairs: Array, members: Array) -> Array:
    """The direct linear transform through some pairs, held back from a perspective that they do not show."""
    system, row = np.zeros((8, 9)), np.empty(9)
    for i in range(len(pairs)):
        for axis in range(2 * members[i]):
            x, y, to = pairs[i, _X] / _UNIT, pairs[i, _Y] / _UNIT, pairs[i, _TO_X + axis] / _UNIT
            for j in range(6):
                row[j] = 0
            row[3 * axis], row[3 * axis + 1], row[3 * axis + 2] = x, y, 1
            row[6], row[7], row[8] = -x * to, -y * to, to
            for j in range(8):
                for k in range(9):
                    system[j, k] += pairs[i, _WEIGHT] * row[j] * row[k]
    for j in range(8):
        system[j, j] += _FLATNESS if j >= 6 else 1e-9
    solve(system)
    transform = np.ones((3, 3))
    for j in range(8):
        transform[j // 3, j % 3] = system[j, 8]
    scaling = box_transform(0.0, 0.0, _UNIT, _UNIT)
    return compose(scaling, compose(transform, invert(scaling)))


@borrowing_kernel
def _inliers(pairs: Array, seed: int, transform: Array, reach: float, members: Array) -> float:
    """Marks the pairs that a transform takes near their places, at about their zoom and turn."""
    total, real, imaginary = 0.0, pairs[seed, _REAL], pairs[seed, _IMAGINARY]
    squared_zoom = real**2 + imaginary**2
    for i in range(len(pairs)):
        x, y = move(transform, pairs[i, _X], pairs[i, _Y])
        miss = (x - pairs[i, _TO_X]) ** 2 + (y - pairs[i, _TO_Y]) ** 2
        change = (pairs[i, _REAL] - real) ** 2 + (pairs[i, _IMAGINARY] - imaginary) ** 2
        is_near = (
            miss < reach**2 * max(squared_zoom, _LEAST_ZOOM**2) and change < _INLIER_SLACK * squared_zoom
        )
        members[i] = i == seed or (is_near and pairs[i, _SIDE] == pairs[seed, _SIDE])
        total += pairs[i, _WEIGHT] * members[i]
    return total


@borrowing_kernel
def _agrees(pairs: Array, seed: int, i: int) -> bool:
    """Whether pair i tells of about the same zoom, turn and shift as the seed."""
    real, imaginary = pairs[seed, _REAL], pairs[seed, _IMAGINARY]
    change = (pairs[i, _REAL] - real) ** 2 + (pairs[i, _IMAGINARY] - imaginary) ** 2
    if pairs[i, _SIDE] != pairs[seed, _SIDE] or change > _SHAPE_SLACK * (real**2 + imaginary**2):
        return False
    dx, dy = pairs[i, _X] - pairs[seed, _X], pairs[i, _Y] - pairs[seed, _Y]
    to_x, to_y = pairs[i, _TO_X] - pairs[seed, _TO_X], pairs[i, _TO_Y] - pairs[seed, _TO_Y]
    miss = (real * dx - imaginary * dy - to_x) ** 2 + (imaginary * dx + real * dy - to_y) ** 2
    return bool(miss < _PLACE_SLACK + _SPAN_SLACK * (to_x**2 + to_y**2))


@kernel
def _ransac(pairs: Array, free: Array, out: Array) -> float:
    """Write the transform that most of the free pairs agree on, use those up, and return their weight."""
    seed, most, tried = -1, 0.0, 0
    for candidate in range(len(pairs)):
        if free[candidate] and tried < _SEEDS:
            support, tried = 0.0, tried + 1
            for i in range(len(pairs)):
                if free[i] and _agrees(pairs, candidate, i):
                    support += pairs[i, _WEIGHT]
            if support > most:
                seed, most = candidate, support
    if seed < 0:
        return 0.0
    members = np.empty(len(pairs), np.bool_)
    for i in range(len(pairs)):
        members[i] = free[i] and _agrees(pairs, seed, i)
    transform = _fit(pairs, members)
    for reach in _REACHES:
        most = _inliers(pairs, seed, transform, reach, members)
        transform = _homography(pairs, members) if most > _ENOUGH_FOR_PERSPECTIVE else _fit(pairs, members)
    for i in range(len(pairs)):
        free[i] &= not members[i]
    for j in range(3):
        out[j, 0], out[j, 1], out[j, 2] = (
            transform[j, 0],
            transform[j, 1] * pairs[seed, _SIDE],
            transform[j, 2],
        )
    return most


@kernel
def _upright(pairs: Array, out: Array) -> float:
    """Write the zoom and shift that most pairs agree on closely, and return their weight.

    On a grid or along a line, a freer transform gathers more pairs by bending to the wrong ones.
    """
    level, count, most = np.empty((len(pairs), _PAIR_COLUMNS)), 0, 0.0
    for i in range(len(pairs)):
        if pairs[i, _SIDE] > 0 and abs(pairs[i, _IMAGINARY]) < _UPRIGHT_SLOPE * pairs[i, _REAL]:
            for column in range(_PAIR_COLUMNS):
                level[count, column] = pairs[i, column]
            count += 1
    for i in range(min(count, _SEEDS)):
        for j in range(i + 1, min(count, _SEEDS)):
            span = math.hypot(level[j, _TO_X] - level[i, _TO_X], level[j, _TO_Y] - level[i, _TO_Y])
            zoom = span / math.hypot(level[j, _X] - level[i, _X], level[j, _Y] - level[i, _Y])
            if span < _LEAST_SPAN or not (level[i, _REAL] / zoom - 1) ** 2 < _SHAPE_SLACK:
                continue
            x = (level[i, _TO_X] + level[j, _TO_X] - zoom * (level[i, _X] + level[j, _X])) / 2
            y = (level[i, _TO_Y] + level[j, _TO_Y] - zoom * (level[i, _Y] + level[j, _Y])) / 2
            support = 0.0
            for k in range(count):
                dx, dy = zoom * level[k, _X] + x - level[k, _TO_X], zoom * level[k, _Y] + y - level[k, _TO_Y]
                support += level[k, _WEIGHT] * (dx * dx + dy * dy < _UPRIGHT_REACH**2)
            if support > most:
                most = support
                overwrite(out, box_transform(x, y, x + zoom, y + zoom))
    return most


@kernel
def propose(
    described: DescribedQuery,
    mirror_bits: np.uint64,
    outline: Array,
    layout: Array,
    codes: Array,
    keypoints: Array,
    transforms: Array,
    confidence: Array,
) -> None:
    """Writes one candidate's hypotheses, and the confidence of each: about the number of its inliers."""
    pairs = _pairs(described, mirror_bits, codes, keypoints, outline[KEYPOINT_COUNT])
    free, query_layouts = np.ones(len(pairs), np.bool_), described.layouts
    for hypothesis in range(UPRIGHT):
        confidence[hypothesis] = _ransac(pairs, free, transforms[hypothesis])
    if confidence[0] > _WORTH_RIGHTING:
        confidence[UPRIGHT] = _upright(pairs, transforms[UPRIGHT])
    likeness = np.empty(len(query_layouts), float32)
    for crop in range(len(likeness)):
        product = np.int32(0)
        for i in range(len(layout)):
            product += np.int32(layout[i]) * np.int32(query_layouts[crop, i])
        likeness[crop] = product / LENGTH**2
    to_unit = invert(
        box_transform(float(outline[0]), float(outline[1]), float(outline[2]), float(outline[3]))
    )
    for hypothesis in range(KEYPOINT_HYPOTHESES, HYPOTHESES):
        best = 0
        for crop in range(len(likeness)):
            best = crop if likeness[crop] > likeness[best] else best
        overwrite(transforms[hypothesis], compose(described.crops[best], to_unit))
        confidence[hypothesis] = _SURE_LAYOUT * max(0.0, likeness[best]) ** 3
        likeness[best] = -1
