"""Proposes and fits transforms for stored rows, which it reads where they lie."""

import numpy as np
from numpy import float32

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform, local_shape
from palettedb.kernels.intrinsics import carray, pointer, prefetch
from palettedb.kernels.planes import Mips
from palettedb.kernels.segments import row_address
from palettedb.methods.copies.alignment.ransac import HYPOTHESES, KEYPOINT_HYPOTHESES, PAIRS, propose
from palettedb.methods.copies.alignment.refinement import HOPELESS, PlacedMips, best_fit, mapped_side
from palettedb.methods.copies.features.columns import (
    KEYPOINT_COUNT,
    KEYPOINTS,
    MAP_CELLS,
    OUTLINE_BYTES,
    DescribedQuery,
)

_LEAST_MAPPED_SHARE = 0.3
TOO_SMALL_A_PART = -1.0  # in place of a fit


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
        measures[c, 0], measures[c, 1], measures[c, 2] = inliers, most, likeness
        promise[c] = 1 + inliers + layout_weight * likeness if max(inliers, likeness) >= HOPELESS else 0
    return outlines, hypotheses, confidence, measures, promise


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
    stored = mapped_side(
        outline, carray(pointer(row_address(maps, starts, position, MAP_CELLS)), MAP_CELLS, np.uint8)
    )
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
