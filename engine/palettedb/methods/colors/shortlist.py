"""The rows most likely to have the colours wanted."""

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.colors import index
from palettedb.methods.colors.kernels.scan import scan
from palettedb.methods.colors.probes import probes
from palettedb.methods.colors.wanted import Wanted


def shortlist(view: View, wanted: Wanted, lines: Array, ignore_background: bool, count: int) -> Array:
    """The positions of `count` allowed rows, or of all if they are fewer."""
    segments = view.segments
    near, background = segments.table(index.NEAR), segments.table(index.BACKGROUND)
    return scan(
        near, background, segments.starts, view.allowed, *probes(wanted, lines, ignore_background), count
    )
