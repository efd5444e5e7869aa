"""From the evidence on a pair of pictures to a margin, positive for a copy.

A copy may be clean, overlaid or bent, so there are a few weighted sums of the same terms, and the
highest counts. `scripts/fit_verdict.py` fits them, so that a margin is about the log of the odds.
"""

from functools import cache
from math import log, sqrt
from pathlib import Path

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.base import Parameter, Weights
from palettedb.methods.copies.judging.inspection import Inspected

TABLE_FILE = Path(__file__).with_name("verdict.csv")
_LEAST_SHARE = 0.12  # of either picture
_FEW_INKS = 2.0  # a richness
_LEAST_SUPPORT = 30  # agreeing cells
_LEAST_CORNERS = 0.03  # a horizon or a flag's stripes alone identify nothing

PARAMETERS = (
    Parameter("strictness", 0.0, -4.0, 4.0),  # the margin that a copy must pass
    Parameter("difference", 1.0, 0.0, 2.0),  # how much each of these three counts against it
    Parameter("recoloring", 1.0, 0.0, 2.0),
    Parameter("cropping", 1.0, 0.0, 2.0),
)
_SCALED_BY = {
    "difference": (
        *("misfit", "lone", "lopsided", "exchanged", "both_ways", "thickness", "sharpness", "compact"),
        "swapped",
    ),
    "recoloring": ("hue_change", "repainted", "simple_shade_change", "simple_color_change"),
    "cropping": ("cropped", "both_cropped"),
}
FAVOURABLE = (
    *("keypoints", "keypoint_share", "support", "fit", "corners", "richness", "bending_gain"),
    *("added", "foreign", "length"),  # these mark a difference as an overlay
)
"""The other terms can only count against a copy."""


def terms(inspected: Inspected) -> dict[str, float] | None:
    """Measures that treat the two pictures alike, or None for a pair that no weights should pass."""
    evidence, candidate = inspected.evidence, inspected.candidate
    structure, mismatch = evidence.structure, evidence.mismatch
    less, more = sorted((min(evidence.stored_share, 1.0), min(evidence.query_share, 1.0)))
    if not (
        less > _LEAST_SHARE and structure.support > _LEAST_SUPPORT and structure.corners > _LEAST_CORNERS
    ):
        return None
    if evidence.richness < _FEW_INKS and evidence.spot.is_another_symbol:
        return None
    lopsided = max(0.0, evidence.correlation - evidence.least_correlation)
    if lopsided > 0.18 and evidence.least_correlation < 0.5 and candidate.keypoints < 12:
        return None  # lines agree, and what is on them does not: two pages of small print
    noticeable = min(1.0, mismatch.area / 0.004)
    compact = noticeable * max(0.0, 1 - mismatch.length / 0.22)
    # Any disc is a squashed and recoloured copy of any other, so a simple picture is allowed less.
    simple = min(1.0, max(0.0, 2.4 - evidence.richness)) / (1 + candidate.keypoints / 10)
    return {
        "constant": 1.0,
        "keypoints": log(1 + candidate.keypoints),
        "keypoint_share": sqrt(candidate.keypoints / (3 + candidate.most_keypoints)),
        "support": sqrt(structure.support),
        "fit": inspected.fit,
        "corners": min(structure.corners, 0.5),
        "richness": evidence.richness,
        "bending_gain": evidence.bending_gain,
        "added": sqrt(mismatch.added),
        "foreign": mismatch.foreign,
        "length": noticeable * mismatch.length,
        "plain": evidence.plain,
        "bent": float(evidence.bending_gain > 0),
        "misfit": log(1 + evidence.misfit / 0.002),
        "unexplained": sqrt(evidence.unexplained),
        "lone": sqrt(structure.lone),
        "lopsided": lopsided,
        "exchanged": sqrt(mismatch.exchanged),
        "both_ways": sqrt(mismatch.both_ways),
        "thickness": noticeable * mismatch.thickness,
        "sharpness": noticeable * min(mismatch.sharpness, 1.5),
        "compact": compact,
        "swapped": compact * mismatch.balance * (1 - mismatch.foreign),
        "hue_change": max(0.0, evidence.hue_change - 0.1),
        "repainted": sqrt(evidence.repainted),
        "simple_shade_change": simple * sqrt(evidence.shade_change),
        "simple_color_change": simple * sqrt(evidence.color_change),
        "simple_squash": simple * sqrt(log(max(evidence.squash, 1.0))),
        "cropped": -log(less),
        "both_cropped": -log(more),
    }


@cache
def _table() -> dict[str, Array]:
    rows = (line.split(",") for line in TABLE_FILE.read_text().splitlines())
    return {name: np.array(weights, float) for name, *weights in rows}


@cache
def _grouped_table(names: tuple[str, ...]) -> Array:
    """(group, sum, term): the table, split into what no parameter scales and what each one does."""
    table = np.array([_table()[name] for name in names]).T
    scaled = np.array([np.isin(names, members) for members in _SCALED_BY.values()])
    grouped: Array = np.vstack([~scaled.any(axis=0), scaled])[:, None] * table
    return grouped


def sums(terms: dict[str, float]) -> Array:
    """(group, sum): all that `margin` needs of a pair."""
    grouped: Array = _grouped_table(tuple(terms)) @ np.array(list(terms.values()))
    return grouped


def margin(sums: Array, weights: Weights) -> float:
    scales = [1.0, *(weights[name] for name in _SCALED_BY)]
    return float(max(np.dot(scales, sums).tolist())) - weights["strictness"]
