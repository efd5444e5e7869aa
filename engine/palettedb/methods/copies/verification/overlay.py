"""Lays one picture over the other, cell by cell, to measure their agreement."""

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import compose
from palettedb.methods.copies.alignment.refinement import PlacedMips, seen, shared_grid


@kernel
def overlaid(
    stored: PlacedMips, query: PlacedMips, transform: Array, cells: float, finest: float
) -> tuple[Array, Array, Array, Array]:
    """Both pictures' luminance on their shared grid, its mask, and the 3 x 3 transform from its cells.

    The planes are empty where nothing is shared.
    """
    grid = shared_grid(stored, query, transform, cells, finest)
    if not grid.rows:
        return grid.mask, grid.mask, grid.mask, grid.cells
    return (
        seen(stored, grid.cells, grid),
        seen(query, compose(transform, grid.cells), grid),
        grid.mask,
        grid.cells,
    )
