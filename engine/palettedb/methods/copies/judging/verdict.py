"""From the terms of a pair of pictures to a margin, positive for an edited copy.

A copy may be clean, noisy, overlaid, bent or photographed, so there are a few weighted sums of the same
terms, and the highest counts. `scripts/fit_verdict.py` fits them: a margin is about the log of the odds.
"""

from collections.abc import Mapping
from functools import cache
from operator import mul
from pathlib import Path

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.base import Parameter, Weights
from palettedb.methods.copies.judging.inspection import Inspected
from palettedb.methods.copies.judging.terms import FLAWLESS_PRINT, print_terms, terms

TABLE_FILE = Path(__file__).with_name("verdict.csv")

PARAMETERS = (
    Parameter("strictness", 0.0, -4.0, 4.0),  # the margin that a copy must pass
    Parameter("difference", 1.0, 0.0, 2.0),  # how much each of these three counts against it
    Parameter("recoloring", 1.0, 0.0, 2.0),
    Parameter("cropping", 1.0, 0.0, 2.0),
)
_SCALED_BY = {  # by how a term's name ends
    "difference": (
        *("misfit", "lone", "lopsided", "exchanged", "both_ways", "thickness", "sharpness", "compact"),
        *("swapped", "uneven", "places", "clashing", "missing", "rivalry", "mutual"),
        *("even_sided", "both_busy", "both_bold"),
    ),
    "recoloring": ("hue_change", "repainted", "shade_change", "color_change"),
    "cropping": ("cropped",),
}

# Two pictures line up if many keypoints agree on a fair correlation, or a few on a good one.
_LINED_UP = ((8.0, 0.25), (4.5, 0.5), (0.0, 0.8))
_LINED_UP_SUPPORT = 100  # agreeing cells
_LINED_UP_CORNERS = 0.1


@cache
def _table() -> tuple[list[str], Array]:
    """The terms' names, and (group, sum, term): what no parameter scales, and what each one does."""
    rows = [line.split(",") for line in TABLE_FILE.read_text().splitlines()]
    names, weights = [row[0] for row in rows], np.array([row[1:] for row in rows], float).T
    scaled = np.array([[name.endswith(endings) for name in names] for endings in _SCALED_BY.values()])
    return names, np.vstack([~scaled.any(axis=0), scaled])[:, None] * weights


def _sums(values: Mapping[str, float]) -> Array:
    names, table = _table()
    grouped: Array = table @ np.array([values.get(name, 0.0) for name in names])
    return grouped


def margin(sums: Array, weights: Weights) -> float:
    scales = [1.0, *[weights[name] for name in _SCALED_BY]]
    best: float = max([sum(map(mul, scales, groups)) for groups in sums.T.tolist()])
    return best - weights["strictness"]


def sums_of(inspected: Inspected, weights: Weights) -> Array | None:
    """(group, sum): all that `margin` needs of a pair. Print is not read where it could not save the pair."""
    if (values := terms(inspected)) is None:
        return None
    if margin(_sums(values | FLAWLESS_PRINT), weights) > 0:
        if (of_print := print_terms(inspected)) is None:
            return None
        values |= of_print
    return _sums(values)


def line_up(inspected: Inspected) -> bool:
    """Whether two pictures are at least related."""
    evidence, keypoints = inspected.evidence, inspected.candidate.keypoints
    structure, correlation = evidence.structure, evidence.least_correlation - evidence.bending_gain
    if not (structure.support > _LINED_UP_SUPPORT and structure.corners > _LINED_UP_CORNERS):
        return False
    return any(keypoints >= many and correlation > good for many, good in _LINED_UP)
