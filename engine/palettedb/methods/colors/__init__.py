"""Search by colour, and a picture's main colours."""

from palettedb.methods.colors.feature import COLORS, search
from palettedb.methods.colors.main import main_colors
from palettedb.methods.colors.wanted import Wanted, parse

__all__ = ["COLORS", "Wanted", "main_colors", "parse", "search"]

METHODS = ()
FEATURES = (COLORS,)
