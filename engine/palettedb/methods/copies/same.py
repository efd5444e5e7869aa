"""Finds the stored pictures that are `same` as a query. It needs no keypoints and no alignment."""

import numpy as np

from palettedb.indexes import ivf
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.copies.describing.layout import LENGTH
from palettedb.methods.copies.judging.judged import Judged
from palettedb.methods.copies.judging.matches import SAME_FRAME, same_frame_but
from palettedb.methods.copies.judging.rendition import Rendition
from palettedb.methods.copies.judging.sameness import detail_strain, have_one_shape, thumbnail_strain
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import LOOKALIKE, RELATED, SAME

CANDIDATES = 32  # many pictures on one form have nearly one layout
_BUDGET = 3000  # layouts compared
_LEAST_COSINE = 0.9
_FARTHEST = 2 * LENGTH**2 * (1 - _LEAST_COSINE)
_PRINT_MISSES = 6


def near_frames(view: View, code: Array, count: int) -> Array:
    """Up to `count` rows whose whole frame has about this layout, nearest first. A flat picture has none."""
    if not code.any():
        return np.empty(0, np.int64)
    positions, distances, _ = ivf.nearest(view, "copies.frame_cells", code[None], count, _BUDGET + 20 * count)
    near: Array = positions[distances <= _FARTHEST]
    return near


def could_be_same(view: View, positions: Array, code: Array, width: int, height: int) -> Array:
    """Those rows that have the layout and the shape of a picture."""
    if not (len(positions) and code.any()):
        return positions[:0]
    gaps = view.segments.gather("copies.frame", positions).astype(np.int32) - code
    sizes = view.segments.gather("identity.size", positions)
    kept: Array = positions[((gaps * gaps).sum(axis=1) <= _FARTHEST) & have_one_shape(sizes, width, height)]
    return kept


def same_among(query: Rendition, view: View, positions: Array, exact: bool) -> list[Judged]:
    """The rows that are `same`, and those that would be but for a place in their fine print.

    Such a row is `related`, as another filling-in of a form is. In doubt it is a lookalike, to be aligned.
    """
    alike = []
    for position in positions.tolist():
        checkpoint()
        stored = Rendition.at(view, position)
        if (strain := thumbnail_strain(query, stored)) <= 1:
            alike.append((strain, position, stored.pixels))
    found, misses = [], 0
    for strain, position, pixels in sorted(alike, key=lambda each: each[:2]):
        if not exact and misses >= _PRINT_MISSES:
            break
        checkpoint()
        fine_strain, change = detail_strain(query, Rendition.at(view, position, pixels))
        if fine_strain <= 1:
            found.append(Judged(position, SAME, SAME_FRAME, strain=max(strain, fine_strain)))
        elif change:
            found.append(
                Judged(position, RELATED if change.is_sure else LOOKALIKE, same_frame_but(change.marks))
            )
        misses += 1 if fine_strain > 1 else -1
    return found
