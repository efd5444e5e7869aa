"""The rows most likely to have the colours wanted."""

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.colors import index
from palettedb.methods.colors.kernels.scan import scan
from palettedb.methods.colors.probes import probes
from palettedb.methods.colors.score import family_tables, miss_terms
from palettedb.methods.colors.summary import SUMMARY
from palettedb.methods.colors.wanted import Wanted


def shortlist(view: View, wanted: Wanted, ignore_background: bool, count: int) -> Array:
    """The positions of `count` allowed rows, or of all if they are fewer."""
    segments, terms = view.segments, miss_terms(wanted)
    return scan(
        segments.table(index.NEAR),
        segments.table(index.BACKGROUND),
        segments.table(SUMMARY),
        segments.starts,
        view.allowed,
        *probes(wanted, terms, ignore_background),
        family_tables(wanted),
        terms,
        int(ignore_background),
        count,
    )
