"""Lays one picture over the other, cell by cell, to measure their agreement."""

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import compose
from palettedb.kernels.planes import halve
from palettedb.methods.copies.aligning.refinement import Side, seen, shared_grid
from palettedb.methods.copies.judging.agreement import Agreement, agreement


@kernel
def overlaid(
    stored: Side, query: Side, transform: Array, cells: float, finest: float
) -> tuple[Array, Array, Array, Array]:
    """The two planes, a mask, and the way from their cells. They are empty where nothing is shared."""
    grid = shared_grid(stored, query, transform, cells, finest)
    if not grid.rows:
        return grid.mask, grid.mask, grid.mask, grid.cells
    return (
        seen(stored, grid.cells, grid),
        seen(query, compose(transform, grid.cells), grid),
        grid.mask,
        grid.cells,
    )


@kernel
def fine_and_coarse(first: Array, second: Array, mask: Array) -> tuple[Agreement, Agreement]:
    return agreement(first, second, mask), agreement(halve(first), halve(second), halve(mask))
