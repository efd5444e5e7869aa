"""A picture's main colours: the entries of its summary, with near shades merged."""

from collections.abc import Mapping

from palettedb.kernels.compiling import Array
from palettedb.methods.colors.kernels.main_colors import merged_entries
from palettedb.methods.colors.kernels.summary import WHOLE
from palettedb.methods.colors.summary import SUMMARY
from palettedb_core.records import ColorShare

_LEAST_SHARE = 0.01
_MOST_COLORS = 8


def main_colors(row: Mapping[str, Array]) -> tuple[ColorShare, ...]:
    """A described picture's main colours, largest share first."""
    merged = sorted(merged_entries(row[SUMMARY]).tolist(), key=lambda entry: -entry[3])
    return tuple(
        ColorShare(f"#{bytes(rgb).hex()}", round(size / WHOLE, 3))
        for *rgb, size in merged[:_MOST_COLORS]
        if size >= _LEAST_SHARE * WHOLE
    )
