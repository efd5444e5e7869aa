"""Lets wanted colours reorder the lookalikes of another search."""

from collections.abc import Callable

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Found, best, leading
from palettedb.methods.colors.feature import COLORS
from palettedb.methods.colors.score import NONE_OF_THEM, scores
from palettedb.methods.colors.wanted import Wanted
from palettedb_core.relations import LOOKALIKE

ROOM = 0.2
"""The part of a picture that colours without a share then divide: they are a thing's, and not the whole's."""
# What a lookalike with none of the colours loses of its lead over an unrelated row. A share suits words and
# pictures alike, whose cosines differ tenfold, and needs no statistics, which shards would differ in.
_LOSS = 0.4
_FIRST_ROWS, _GROWTH, _MOST_ROWS = 100, 4, 2000  # the first and the last are besides some for each hit


def preferring(
    search: Callable[[View, int], list[Found]],
    unrelated: float,
    wanted: Wanted,
    ignore_background: bool,
    exact: bool,
    view: View,
    k: int,
) -> list[Found]:
    """As `search`. No score rises, so it asks for more rows until the last of them could not be a hit."""
    count, most = _FIRST_ROWS + 4 * k, view.count if exact else _MOST_ROWS + 10 * k
    while True:
        found = search(view, count)
        positions = np.array([each.position for each in found if each.relation == LOOKALIKE], np.int64)
        own = np.array([each.score for each in found if each.relation == LOOKALIKE])
        losses = _LOSS * abs(own - unrelated) * _lack(view, positions, wanted, ignore_background)
        hits = best(positions, np.maximum(own - losses, 0), k)
        hits = leading([each for each in found if each.relation != LOOKALIKE] + hits, k)
        if len(found) < count or count >= most:
            return hits
        if min(each.score for each in found) < min(each.score for each in hits):
            return hits
        count = min(_GROWTH * count, most)


def _lack(view: View, positions: Array, wanted: Wanted, ignore_background: bool) -> Array:
    """From 0 for just the colours wanted, to 1 for none of them, or for a record with no picture."""
    lack, known = np.ones(len(positions)), ~view.lacks_at(COLORS.name, positions)
    if known.any():
        own = scores(view.segments, positions[known], wanted, ignore_background)
        lack[known] = np.minimum(np.log(own) / np.log(NONE_OF_THEM), 1)
    return lack
