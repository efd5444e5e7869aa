"""Lays one picture over the other, cell by cell, and measures their agreement."""

from typing import NamedTuple

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import box_transform, compose
from palettedb.kernels.planes import halve, resample
from palettedb.methods.copies.alignment.refinement import PERSPECTIVE, PlacedMips, refine, seen, shared_grid
from palettedb.methods.copies.verification.agreement import Agreement, agreement
from palettedb.methods.copies.verification.boxes import boxes_around

_PIXEL_CELLS, _PRINT_CELLS = 14_000.0, 120_000.0  # at most
_PIXEL_REFINING, _PRINT_REFINING = 6000.0, (12_000.0, 40_000.0)  # the cells of each round
_REFINING_STEPS = 3


class Overlay(NamedTuple):
    """An agreement on a grid of cells."""

    agreement: Agreement
    boxes: Array  # around the cells that differ, as `boxes_around` gives them
    cells: Array  # the way from the grid to the stored picture's working coordinates


@kernel
def _overlay(first: Array, second: Array, mask: Array, cells: Array) -> Overlay:
    found = agreement(first, second, mask)
    return Overlay(found, boxes_around(found.changed), cells)


@kernel
def compare_pixels(
    stored: PlacedMips, query: PlacedMips, rough: Array, pixel: float
) -> tuple[Array, Overlay, Overlay] | None:
    """A finer transform, the overlay in cells of a `pixel` or more, and that in cells twice as wide.

    None if the two share nothing.
    """
    transform = refine(stored, query, rough, _PIXEL_REFINING, pixel, _REFINING_STEPS, PERSPECTIVE)[0]
    grid = shared_grid(stored, query, transform, _PIXEL_CELLS, pixel)
    if not grid.rows:
        return None
    first, second = seen(stored, grid.cells, grid), seen(query, compose(transform, grid.cells), grid)
    doubled = compose(grid.cells, box_transform(0.0, 0.0, 2.0, 2.0))
    coarse = _overlay(halve(first), halve(second), halve(grid.mask), doubled)
    return transform, _overlay(first, second, grid.mask, grid.cells), coarse


@kernel
def compare_print(
    stored: PlacedMips,
    stored_known: Array,
    query: PlacedMips,
    query_known: Array,
    transform: Array,
    pixel: float,
) -> Overlay | None:
    """The overlay of two large planes, where each is known. None if they share nothing."""
    for cells in _PRINT_REFINING:
        transform = refine(stored, query, transform, cells, pixel, _REFINING_STEPS, PERSPECTIVE)[0]
    grid = shared_grid(stored, query, transform, _PRINT_CELLS, pixel)
    if not grid.rows:
        return None
    to_query, mask = compose(transform, grid.cells), grid.mask.reshape(-1)
    in_stored = resample(
        stored_known, compose(stored.placement, grid.cells), grid.rows, grid.columns
    ).reshape(-1)
    in_query = resample(query_known, compose(query.placement, to_query), grid.rows, grid.columns).reshape(-1)
    for i in range(len(mask)):
        mask[i] *= in_stored[i] * in_query[i]
    return _overlay(seen(stored, grid.cells, grid), seen(query, to_query, grid), grid.mask, grid.cells)
