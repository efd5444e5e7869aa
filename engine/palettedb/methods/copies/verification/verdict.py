"""From the terms of a pair of pictures to a margin, positive for an edited copy.

It is a network of one hidden layer, whose signs are fixed so that each term counts one way only.
`scripts/fit_verdict.py` fits it: a margin is about the log of the odds.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.base import Parameter, Weights
from palettedb.methods.copies.verification.inspection import Inspection
from palettedb.methods.copies.verification.network import network_output, weighted_sums
from palettedb.methods.copies.verification.terms import (
    FLAWLESS_PIXELS,
    FLAWLESS_PRINT,
    evidence_terms,
    pixel_terms,
    print_terms,
)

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
        *("even_sided", "both_busy", "both_bold", "spot", "symbol", "retyped"),
    ),
    "recoloring": ("hue_change", "repainted", "shade_change", "color_change"),
    "cropping": ("cropped",),
}

# Two pictures line up if many keypoints agree on a fair correlation, or a few on a good one.
_LINED_UP = ((8.0, 0.25, 100), (4.5, 0.5, 200), (0.0, 0.8, 400), (0.0, 0.88, 150))  # and agreeing cells
_LINED_UP_CORNERS = 0.1
# Two things in one pose share their outlines, and neither their detail nor their colours.
_OUTLINE_EDGES, _OUTLINE_GAP, _DETAILED_GAP = 4.0, 0.35, 0.5  # bare outlines must agree more closely
_OTHER_COLOR, _OTHER_SHADE = 9.0, 25.0  # changes in shades
_IN_A_SCENE = 0.5  # of the query, at most, is a picture that was photographed


class _Table(NamedTuple):
    names: list[str]  # of the terms
    caps: Array  # past the values that it was fitted on, a term speaks no more for a copy
    groups: Array  # 0 for a term that no parameter scales, or else 1 and the number of the one that does
    weights: Array  # (term, unit)
    output: Array  # the units' weights in the margin


@cache
def _table() -> _Table:
    """Each line of the file has a name, a cap and a weight for each unit. The last line is the output."""
    rows = [line.split(",") for line in TABLE_FILE.read_text().splitlines()]
    names, numbers = [row[0] for row in rows[:-1]], np.array([row[1:] for row in rows], float)
    scaled = np.array([[name.endswith(endings) for name in names] for endings in _SCALED_BY.values()])
    groups = np.vstack([~scaled.any(axis=0), scaled]).argmax(axis=0)
    return _Table(names, numbers[:-1, 0].copy(), groups, numbers[:-1, 1:].copy(), numbers[-1, 1:])


@cache
def _rows(names: tuple[str, ...]) -> Array:
    return np.array([*map(_table().names.index, names)], np.int64)


def _sums(values: Mapping[str, float]) -> Array:
    _, caps, groups, weights, _ = _table()
    numbers = np.fromiter(values.values(), np.float64, len(values))
    return weighted_sums(_rows(tuple(values)), numbers, caps, groups, weights)


def margin(sums: Array, weights: Weights) -> float:
    scales = (float(weights[name]) for name in _SCALED_BY)
    return network_output(sums, _table().output, *scales) - weights["strictness"]


def sums_of(inspected: Inspection, weights: Weights, is_wanted: bool) -> Array | None:
    """(group, unit): all that `margin` needs. None if it shares too little, or cannot be a copy.

    Each term counts one way only, so the dearer ones are measured only if at their best they would save the
    pair. The pixels are compared in any case if the pair `is_wanted`, copy or not.
    """
    sums = _sums({"constant": 1.0, **evidence_terms(inspected)})
    best_print = FLAWLESS_PRINT if inspected.query.has_print else {}
    if not is_wanted and margin(sums + _sums(FLAWLESS_PIXELS | best_print), weights) <= 0:
        return None
    if (in_pixels := pixel_terms(inspected)) is None:
        return None
    sums += _sums(in_pixels)
    if best_print and margin(sums + _sums(best_print), weights) > 0:
        sums += _sums(print_terms(inspected))
    return sums


def _is_pose_alone(inspected: Inspection) -> bool:
    evidence = inspected.evidence
    is_detailed = evidence.structure.edges > _OUTLINE_EDGES
    if is_detailed and evidence.query_share < _IN_A_SCENE * evidence.stored_share:  # in another light
        return False
    if evidence.color_change < _OTHER_COLOR and evidence.shade_change < _OTHER_SHADE:
        return False
    loosest = _DETAILED_GAP if is_detailed else _OUTLINE_GAP
    return not inspected.in_pixels or inspected.in_pixels[1].agreement.usual_gap > loosest


def line_up(inspected: Inspection) -> bool:
    """Whether two pictures are at least related."""
    evidence, keypoints = inspected.evidence, inspected.candidate.keypoints
    structure, correlation = evidence.structure, evidence.least_correlation - evidence.bending_gain
    agree = any(
        keypoints >= many and correlation > good and structure.support > cells
        for many, good, cells in _LINED_UP
    )
    return agree and structure.corners > _LINED_UP_CORNERS and not _is_pose_alone(inspected)
