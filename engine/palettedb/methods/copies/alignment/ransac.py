"""Hypotheses for the transform from a stored picture to the query: by RANSAC on keypoints, and by layout.

One pair of keypoints, with its zoom and turn, is a whole sample, so the best few are tried in order.
"""

import math

import numpy as np
from numpy import float32, uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel
from palettedb.kernels.geometry import box_transform, compose, invert, overwrite, solve
from palettedb.kernels.intrinsics import popcount, prefer_wide_vectors
from palettedb.kernels.lanes import WIDTH, load, spread, summed, where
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
PAIRS = 64  # at most, so that a set of them is the bits of one integer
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
# The rows of `pairs`: the place in each picture, the similarity implied as a complex factor, and so on.
_X, _Y, _TO_X, _TO_Y, _REAL, _IMAGINARY, _SIDE, _WEIGHT = range(8)
_FIELDS = 8
_SHRINKS = 2 ** (-np.arange(256) / SIZE_STEPS)


@borrowing_kernel
def _distance(code: np.uint64, query_codes: Array, sure: Array, number: int) -> int:
    differing = code ^ query_codes[uint64(number)]
    return popcount(differing) + popcount(differing & sure[uint64(number)])


@borrowing_kernel
def _lower_to_nearest(codes: Array, query_codes: Array, sure: Array, leasts: Array) -> None:
    """To each code's `distance << 16 | number`, where the nearest of the query's is among four from there."""
    prefer_wide_vectors()
    last = len(query_codes) - 1
    for n in range(0, len(query_codes), 4):
        second, third, fourth = min(n + 1, last), min(n + 2, last), min(n + 3, last)
        a, b, c, d = query_codes[n], query_codes[second], query_codes[third], query_codes[fourth]
        a_sure, b_sure, c_sure, d_sure = sure[n], sure[second], sure[third], sure[fourth]
        for i in range(uint64(len(codes))):
            code = codes[i]
            least = popcount(code ^ a) + popcount((code ^ a) & a_sure)
            least = min(least, popcount(code ^ b) + popcount((code ^ b) & b_sure))
            least = min(least, popcount(code ^ c) + popcount((code ^ c) & c_sure))
            least = min(least, popcount(code ^ d) + popcount((code ^ d) & d_sure))
            leasts[i] = min(leasts[i], least << 16 | n)


@kernel
def _pairs(
    query: Array, query_codes: Array, sure: Array, mirror_bits: np.uint64, codes: Array, stored: Array
) -> tuple[Array, int]:
    """float32 (field, PAIRS): stored keypoints with their nearest in the query, and how many there are.

    They are plain or mirrored, and nearest first. A stored keypoint is four bytes, and a query's is (x, y,
    sigma, angle).
    """
    both, leasts = np.empty(2 * KEYPOINTS, uint64), np.empty(2 * KEYPOINTS, np.int64)
    for i in range(KEYPOINTS):
        both[2 * i], both[2 * i + 1] = codes[i], codes[i] ^ mirror_bits
        leasts[2 * i] = leasts[2 * i + 1] = 1 << 30
    _lower_to_nearest(both[: (2 * len(stored) + 31) // 32 * 32], query_codes, sure, leasts)
    owners, closeness, found = np.empty(2 * KEYPOINTS, np.int64), np.empty(2 * KEYPOINTS, float32), 0
    for i in range(2 * len(stored)):
        owners[found], closeness[found] = i, _FARTHEST + 2 - (leasts[i] >> 16)
        found += leasts[i] >> 16 <= _FARTHEST
    pairs, used, count = np.empty((_FIELDS, PAIRS), float32), np.zeros((2, len(query_codes)), np.bool_), 0
    for at in descending(closeness[:found]):
        owner = owners[at]
        i, mirrored, n = owner >> 1, owner & 1, leasts[owner] & 0xFFFF
        while _distance(both[owner], query_codes, sure, n) != leasts[owner] >> 16:
            n += 1
        if count == PAIRS or used[mirrored, n]:
            continue
        used[mirrored, n], side = True, 1 - 2 * mirrored
        zoom = query[n, 2] * _SHRINKS[stored[i, 2]]
        turn = float32(query[n, 3] - side * stored[i, 3] * math.pi / 128)
        pairs[_X, count], pairs[_Y, count] = stored[i, 0] / PLACE_STEPS, side * stored[i, 1] / PLACE_STEPS
        pairs[_TO_X, count], pairs[_TO_Y, count] = query[n, 0], query[n, 1]
        pairs[_REAL, count], pairs[_IMAGINARY, count] = zoom * math.cos(turn), zoom * math.sin(turn)
        pairs[_SIDE, count] = side
        pairs[_WEIGHT, count] = min(1.0, closeness[at] / (_FARTHEST + 2 - _SURELY_NEAR))
        count += 1
    return pairs, count


@borrowing_kernel
def _first(members: int) -> int:
    """The first pair of a set that has some."""
    return popcount(uint64((members - 1) & ~members))


@borrowing_kernel
def _weight(pairs: Array, count: int, members: int) -> float:
    total = spread(0)
    for at in range(0, count, WIDTH):
        total += where(members >> at, load(pairs, _WEIGHT * PAIRS + at, count - at), 0)
    return float(summed(total))


@kernel
def _fit(pairs: Array, members: int) -> Array:
    """The affine transform through some pairs. Their zoom and turn settle what their places leave open."""
    system = np.zeros((3, 5))
    while members:
        i, members = _first(members), members & members - 1
        weight, point = (
            np.float64(pairs[_WEIGHT, i]),
            (np.float64(pairs[_X, i]), np.float64(pairs[_Y, i]), 1.0),
        )
        for j in range(3):
            for k in range(3):
                system[j, k] += weight * point[j] * point[k]
            system[j, 3] += weight * point[j] * pairs[_TO_X, i]
            system[j, 4] += weight * point[j] * pairs[_TO_Y, i]
        weight *= _SHAPE_PULL
        system[0, 0] += weight
        system[1, 1] += weight
        system[0, 3] += weight * pairs[_REAL, i]
        system[1, 3] -= weight * pairs[_IMAGINARY, i]
        system[0, 4] += weight * pairs[_IMAGINARY, i]
        system[1, 4] += weight * pairs[_REAL, i]
    solve(system)
    transform = np.zeros((3, 3))
    for j in range(3):
        transform[0, j], transform[1, j] = system[j, 3], system[j, 4]
    transform[2, 2] = 1
    return transform


@kernel
def _homography(pairs: Array, members: int) -> Array:
    """The direct linear transform through some pairs, held back from a perspective that they do not show."""
    system, row = np.zeros((8, 9)), np.empty(9)
    while members:
        i, members = _first(members), members & members - 1
        for axis in range(2):
            x, y, to = pairs[_X, i] / _UNIT, pairs[_Y, i] / _UNIT, pairs[_TO_X + axis, i] / _UNIT
            for j in range(6):
                row[j] = 0
            row[3 * axis], row[3 * axis + 1], row[3 * axis + 2] = x, y, 1
            row[6], row[7], row[8] = -x * to, -y * to, to
            for j in range(8):
                for k in range(9):
                    system[j, k] += pairs[_WEIGHT, i] * row[j] * row[k]
    for j in range(8):
        system[j, j] += _FLATNESS if j >= 6 else 1e-9
    solve(system)
    transform = np.ones((3, 3))
    for j in range(8):
        transform[j // 3, j % 3] = system[j, 8]
    scaling = box_transform(0.0, 0.0, _UNIT, _UNIT)
    return compose(scaling, compose(transform, invert(scaling)))


@borrowing_kernel
def _shaped_like(pairs: Array, count: int, seed: int, slack: float) -> int:
    """The set of pairs that tell of about the seed's zoom and turn, and are mirrored if it is."""
    members, real, imaginary = 0, pairs[_REAL, seed], pairs[_IMAGINARY, seed]
    for at in range(0, count, WIDTH):
        along = load(pairs, _REAL * PAIRS + at, count - at) - real
        across = load(pairs, _IMAGINARY * PAIRS + at, count - at) - imaginary
        is_one_side = load(pairs, _SIDE * PAIRS + at, count - at) * pairs[_SIDE, seed] > 0
        is_alike = along * along + across * across < slack * (real * real + imaginary * imaginary)
        members |= (is_one_side & is_alike) << at
    return members


@borrowing_kernel
def _placed_like(pairs: Array, count: int, seed: int) -> int:
    """The set of pairs that lie about where the seed's zoom, turn and shift would put them."""
    members, real, imaginary = 0, pairs[_REAL, seed], pairs[_IMAGINARY, seed]
    for at in range(0, count, WIDTH):
        dx = load(pairs, _X * PAIRS + at, count - at) - pairs[_X, seed]
        dy = load(pairs, _Y * PAIRS + at, count - at) - pairs[_Y, seed]
        to_x = load(pairs, _TO_X * PAIRS + at, count - at) - pairs[_TO_X, seed]
        to_y = load(pairs, _TO_Y * PAIRS + at, count - at) - pairs[_TO_Y, seed]
        x, y = real * dx - imaginary * dy - to_x, imaginary * dx + real * dy - to_y
        members |= (x * x + y * y < _PLACE_SLACK + _SPAN_SLACK * (to_x * to_x + to_y * to_y)) << at
    return members


@borrowing_kernel
def _inliers(pairs: Array, count: int, transform: Array, reach: float) -> int:
    """The set of pairs that a transform takes within reach of their places in the query."""
    members = 0
    for at in range(0, count, WIDTH):
        x, y = load(pairs, _X * PAIRS + at, count - at), load(pairs, _Y * PAIRS + at, count - at)
        scale = 1 / (transform[2, 0] * x + transform[2, 1] * y + transform[2, 2])
        dx = (transform[0, 0] * x + transform[0, 1] * y + transform[0, 2]) * scale
        dy = (transform[1, 0] * x + transform[1, 1] * y + transform[1, 2]) * scale
        dx -= load(pairs, _TO_X * PAIRS + at, count - at)
        dy -= load(pairs, _TO_Y * PAIRS + at, count - at)
        members |= (dx * dx + dy * dy < reach * reach) << at
    return members


@borrowing_kernel
def _best_seed(pairs: Array, count: int, free: int) -> tuple[int, int]:
    """Of the first few free pairs, the one that the most others agree with, and the set of those."""
    best, members, most, waiting = 0, 0, 0.0, free
    for _ in range(min(popcount(uint64(free)), _SEEDS)):
        seed, waiting = _first(waiting), waiting & waiting - 1
        agreeing = free & _shaped_like(pairs, count, seed, _SHAPE_SLACK) & _placed_like(pairs, count, seed)
        support = _weight(pairs, count, agreeing)
        if support > most:
            best, members, most = seed, agreeing, support
    return best, members


@kernel
def _ransac(pairs: Array, count: int, free: int, out: Array) -> int:
    """Writes the transform that most of a set of pairs agree on, and gives the set of its inliers."""
    seed, members = _best_seed(pairs, count, free)
    if not members:
        return 0
    transform, is_affine = _fit(pairs, members), True
    alike = _shaped_like(pairs, count, seed, _INLIER_SLACK)
    zoom = max(math.hypot(pairs[_REAL, seed], pairs[_IMAGINARY, seed]), _LEAST_ZOOM)
    for reach in _REACHES:
        earlier, members = members, 1 << seed | alike & _inliers(pairs, count, transform, reach * zoom)
        was_affine, is_affine = is_affine, _weight(pairs, count, members) <= _ENOUGH_FOR_PERSPECTIVE
        if members != earlier or is_affine != was_affine:
            transform = _fit(pairs, members) if is_affine else _homography(pairs, members)
    overwrite(out, transform)
    for j in range(3):
        out[j, 1] *= pairs[_SIDE, seed]
    return members


@kernel
def _upright(pairs: Array, count: int, out: Array) -> float:
    """Write the zoom and shift that most pairs agree on closely, and return their weight.

    On a grid or along a line, a freer transform gathers more pairs by bending to the wrong ones.
    """
    level, most, trial = 0, 0.0, box_transform(0.0, 0.0, 1.0, 1.0)
    for i in range(count):
        level |= (
            int(pairs[_SIDE, i] > 0 and abs(pairs[_IMAGINARY, i]) < _UPRIGHT_SLOPE * pairs[_REAL, i]) << i
        )
    seeds, waiting = min(popcount(uint64(level)), _SEEDS), level
    for number in range(seeds):
        i, waiting = _first(waiting), waiting & waiting - 1
        others = waiting
        for _ in range(number + 1, seeds):
            j, others = _first(others), others & others - 1
            span = math.hypot(pairs[_TO_X, j] - pairs[_TO_X, i], pairs[_TO_Y, j] - pairs[_TO_Y, i])
            zoom = span / math.hypot(pairs[_X, j] - pairs[_X, i], pairs[_Y, j] - pairs[_Y, i])
            if span < _LEAST_SPAN or not (pairs[_REAL, i] / zoom - 1) ** 2 < _SHAPE_SLACK:
                continue
            trial[0, 0] = trial[1, 1] = zoom
            trial[0, 2] = (pairs[_TO_X, i] + pairs[_TO_X, j] - zoom * (pairs[_X, i] + pairs[_X, j])) / 2
            trial[1, 2] = (pairs[_TO_Y, i] + pairs[_TO_Y, j] - zoom * (pairs[_Y, i] + pairs[_Y, j])) / 2
            support = _weight(pairs, count, level & _inliers(pairs, count, trial, _UPRIGHT_REACH))
            if support > most:
                most = support
                overwrite(out, trial)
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
    stored, query_layouts = keypoints[: outline[KEYPOINT_COUNT]], described.layouts
    pairs, count = _pairs(described.keypoints, described.codes, described.sure, mirror_bits, codes, stored)
    free = -1 if count == PAIRS else (1 << count) - 1
    for hypothesis in range(UPRIGHT):
        members = _ransac(pairs, count, free, transforms[hypothesis])
        confidence[hypothesis], free = _weight(pairs, count, members), free & ~members
    if confidence[0] > _WORTH_RIGHTING:
        confidence[UPRIGHT] = _upright(pairs, count, transforms[UPRIGHT])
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
