"""What is stored for search by colour, and the search itself."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Feature, Found, Palettes, best, require
from palettedb.methods.colors import index
from palettedb.methods.colors.kernels.summary import ENTRIES, WHOLE
from palettedb.methods.colors.score import scores
from palettedb.methods.colors.shortlist import shortlist
from palettedb.methods.colors.summary import SUMMARY, summarise
from palettedb.methods.colors.wanted import Wanted
from palettedb.pictures.picture import Picture

EXACT_ROWS = 4096  # up to this many allowed rows, every summary is scored
SHORTLIST = 2000  # summaries scored in a larger collection, besides ten for each hit asked for


class ColorsFeature(Feature):
    name = "colors"
    made_from = "original"  # the thumbnail's JPEG would shift flat colours
    thumbnail_will_do = True
    columns: ClassVar = {SUMMARY: ("u1", (4, ENTRIES))}

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {SUMMARY: summarise(picture.rough_pixels)}

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        shares = row[SUMMARY][3].tolist()
        require(sum(shares) == WHOLE, shares[0] < WHOLE)
        return {}

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        return index.build(columns[SUMMARY])


COLORS = ColorsFeature()


def search(wanted: Wanted, view: View, k: int, ignore_background: bool) -> list[Found]:
    """The best k allowed rows and any that tie with the last, in any order."""
    if not view.count:
        return []
    if view.count <= EXACT_ROWS:
        positions = np.flatnonzero(view.allowed)
    else:
        positions = shortlist(view, wanted, ignore_background, SHORTLIST + 10 * k)
    return best(positions, scores(view.segments, positions, wanted, ignore_background), k)
