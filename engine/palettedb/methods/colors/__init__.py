"""Search by colour, and a picture's main colours."""

from palettedb.methods.colors.feature import COLORS, main_colors, search
from palettedb.methods.colors.wanted import Wanted, parse

__all__ = ["COLORS", "Wanted", "main_colors", "parse", "search"]
