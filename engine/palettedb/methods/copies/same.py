"""Finds the stored pictures that are `same` as a query. It needs no keypoints and no alignment."""

import numpy as np

from palettedb.indexes import ivf
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.copies.judging.judged import Judged
from palettedb.methods.copies.judging.matches import SAME_FRAME, same_frame_but
from palettedb.methods.copies.judging.rendition import Rendition, Renditions
from palettedb.methods.copies.judging.sameness import detail_strain, thumbnail_strain
from palettedb.methods.copies.shortlisting.same_frames import FARTHEST, of_one_frame
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import LOOKALIKE, RELATED, SAME

CANDIDATES = 32  # many pictures on one form have nearly one layout
_BUDGET = 3000  # layouts compared
_PRINT_MISSES = 6


def near_frames(view: View, code: Array, count: int) -> Array:
    """Up to `count` rows whose whole frame has about this layout, nearest first. A flat picture has none."""
    if not code.any():
        return np.empty(0, np.int64)
    positions, distances = ivf.nearest(view, "copies.frame_cells", code[None], count, _BUDGET + 20 * count)
    near: Array = positions[distances <= FARTHEST]
    return near


def could_be_same(view: View, positions: Array, code: Array, width: int, height: int) -> Array:
    """Those rows that have the layout and the shape of a picture."""
    if not len(positions):
        return positions
    tables = view.segments.table("copies.frame"), view.segments.table("identity.size")
    return of_one_frame(*tables, view.segments.starts, positions, code, width, height)


def same_among(query: Rendition, stored: Renditions, positions: Array, exact: bool) -> list[Judged]:
    """The rows that are `same`, and those that would be but for a place in their fine print.

    Such a row is `related`, as another filling-in of a form is. In doubt it is a lookalike, to be aligned.
    """
    alike = []
    for position in positions.tolist():
        checkpoint()
        if (strain := thumbnail_strain(query, stored[position])) <= 1:
            alike.append((strain, position))
    found, misses = [], 0
    for strain, position in sorted(alike):
        if not exact and misses >= _PRINT_MISSES:
            break
        checkpoint()
        fine_strain, change = detail_strain(query, stored[position])
        if fine_strain <= 1:
            found.append(Judged(position, SAME, SAME_FRAME, strain=max(strain, fine_strain)))
        elif change:
            found.append(
                Judged(position, RELATED if change.is_sure else LOOKALIKE, same_frame_but(change.marks))
            )
        misses += 1 if fine_strain > 1 else -1
    return found
