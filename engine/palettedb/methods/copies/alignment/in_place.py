"""Proposes and fits transforms for stored rows, which it reads where they lie."""

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform, local_shape
from palettedb.kernels.intrinsics import carray, pointer, prefetch
from palettedb.kernels.planes import Mips
from palettedb.kernels.segments import row_address
from palettedb.kernels.sort import descending
from palettedb.methods.copies.alignment.ransac import HYPOTHESES, KEYPOINT_HYPOTHESES, PAIRS, propose
from palettedb.methods.copies.alignment.refinement import (
    HOPELESS,
    PlacedMips,
    best_fit,
    correlates,
    mapped_side,
)
from palettedb.methods.copies.features.columns import (
    KEYPOINT_COUNT,
    KEYPOINTS,
    MAP_CELLS,
    OUTLINE_BYTES,
    DescribedQuery,
)

_LEAST_MAPPED_SHARE = 0.3
TOO_SMALL_A_PART = -1.0  # in place of a fit
_KEYPOINTS, _MOST_KEYPOINTS, _LAYOUT = range(3)  # a row's measures
# At a glance, a copy's correlation and its keypoints' worth add up to this much. Few chance matches' do.
_PROMISING, _WORTH_A_KEYPOINT, _SURE_KEYPOINTS = 0.85, 0.075, 6.0


@kernel
def propose_for_rows(
    described: DescribedQuery,
    mirror_bits: np.uint64,
    tables: tuple[Array, Array, Array, Array],
    starts: Array,
    positions: Array,
    layout_weight: float,
) -> tuple[Array, Array, Array, Array, Array]:
    """By row: its outline, its hypotheses, their confidence, the last fields of a Candidate, and its promise.

    `tables` are of the outlines, layouts, codes and keypoints. A row without a hypothesis has a promise of 0.
    """
    count, dims = len(positions), described.layouts.shape[1]
    sizes, addresses = (OUTLINE_BYTES, dims, 8 * KEYPOINTS, 4 * KEYPOINTS), np.empty((count + 1, 4), np.int64)
    outlines, hypotheses = np.empty((count, OUTLINE_BYTES), np.uint8), np.zeros((count, HYPOTHESES, 3, 3))
    confidence, measures = np.zeros((count, HYPOTHESES), float32), np.empty((count, 3))
    promise = np.empty(count, float32)
    for c in range(-1, count):
        for column in range(4 if c + 1 < count else 0):
            addresses[c + 1, column] = row_address(tables[column], starts, positions[c + 1], sizes[column])
            for offset in range(0, sizes[column], 64):
                prefetch(addresses[c + 1, column] + offset)
        if c < 0:
            continue
        outline = carray(pointer(addresses[c, 0]), OUTLINE_BYTES, np.uint8)
        layout = carray(pointer(addresses[c, 1]), dims, np.int8)
        codes = carray(pointer(addresses[c, 2]), KEYPOINTS, np.uint64)
        keypoints = carray(pointer(addresses[c, 3]), (KEYPOINTS, 4), np.uint8)
        propose(described, mirror_bits, outline, layout, codes, keypoints, hypotheses[c], confidence[c])
        for i in range(OUTLINE_BYTES):
            outlines[c, i] = outline[i]
        inliers, likeness = max(confidence[c, 0], confidence[c, 1]), confidence[c, KEYPOINT_HYPOTHESES]
        # A query's keypoint may count twice, for two directions.
        most = min(float(min(outline[KEYPOINT_COUNT], PAIRS)), 0.75 * len(described.codes))
        measures[c, _KEYPOINTS], measures[c, _MOST_KEYPOINTS], measures[c, _LAYOUT] = inliers, most, likeness
        promise[c] = 1 + inliers + layout_weight * likeness if max(inliers, likeness) >= HOPELESS else 0
    return outlines, hypotheses, confidence, measures, promise


@kernel
def worth_aligning(
    maps: Array,
    starts: Array,
    positions: Array,
    proposals: tuple[Array, ...],  # as `propose_for_rows` gives them
    mips: Mips,
    boxes: Array,
    least_keypoints: float,
    misses: float,
) -> Array:
    """(row, 2): each row to align, most promising first: its number, and how many were dropped before it.

    A row with few keypoints gets a glance at its map first. Once more than so many `misses` have been dropped
    that way, so are the other such rows. With no limit, every row that has a hypothesis is aligned.
    """
    outlines, hypotheses, confidence, measures, promise = proposals
    kept, count, dropped = np.empty((len(promise), 2), np.int64), 0, 0
    query = PlacedMips(mips, box_transform(0.0, 0.0, 1.0, 1.0), boxes[len(boxes) - 1])
    for c in descending(promise):
        keypoints = measures[c, _KEYPOINTS]
        if not promise[c] or keypoints < least_keypoints:
            continue
        is_kept = keypoints > _SURE_KEYPOINTS or dropped <= misses
        # Stripes have no keypoints at all, and correlate only once they are in step.
        if is_kept and 0 < keypoints <= _SURE_KEYPOINTS and misses < np.inf:
            stored = _mapped_row(maps, starts, positions[c], outlines[c])
            least = _PROMISING - _WORTH_A_KEYPOINT * keypoints
            is_kept = correlates(stored, query, hypotheses[c], confidence[c], least)
        kept[count, 0], kept[count, 1] = c, dropped
        count, dropped = count + is_kept, dropped + (not is_kept)
    return kept[:count]


@kernel
def _mapped_row(maps: Array, starts: Array, position: int, outline: Array) -> PlacedMips:
    shades = carray(pointer(row_address(maps, starts, position, MAP_CELLS)), MAP_CELLS, np.uint8)
    return mapped_side(outline, shades)


@kernel
def fit_to_map(
    maps: Array,
    starts: Array,
    position: int,
    outline: Array,
    mips: Mips,
    boxes: Array,
    hypotheses: Array,
    confidence: Array,
) -> tuple[Array, float]:
    """`best_fit` against a row's stored map, unless the query would cover too few of its cells."""
    stored = _mapped_row(maps, starts, position, outline)
    box, other, best = stored.box, boxes[len(boxes) - 1], 0
    for hypothesis in range(len(confidence)):
        best = hypothesis if confidence[hypothesis] > confidence[best] else best
    zoom = local_shape(hypotheses[best], (box[0] + box[2]) / 2, (box[1] + box[3]) / 2)[0]
    stored_area = zoom**2 * (box[2] - box[0]) * (box[3] - box[1])
    if (other[2] - other[0]) * (other[3] - other[1]) < _LEAST_MAPPED_SHARE * max(stored_area, 1.0):
        return hypotheses[best], TOO_SMALL_A_PART
    return best_fit(
        stored, PlacedMips(mips, box_transform(0.0, 0.0, 1.0, 1.0), other), hypotheses, confidence
    )


@kernel
def fit_to_plane(
    stored: Mips, outline: Array, mips: Mips, boxes: Array, hypotheses: Array, confidence: Array
) -> tuple[Array, float]:
    """`best_fit` against the mips of a stored thumbnail's working plane."""
    box, unmoved = np.empty(4), box_transform(0.0, 0.0, 1.0, 1.0)
    for i in range(4):
        box[i] = outline[i]
    return best_fit(
        PlacedMips(stored, unmoved, box),
        PlacedMips(mips, unmoved, boxes[len(boxes) - 1]),
        hypotheses,
        confidence,
    )
