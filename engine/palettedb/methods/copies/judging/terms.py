"""The evidence on a pair of pictures as the terms of the verdict. Each may count one way only."""

from math import log, log1p, sqrt

from palettedb.methods.copies.judging.agreement import Agreement
from palettedb.methods.copies.judging.boxes import boxes_around
from palettedb.methods.copies.judging.inspection import Inspected

# No weights should pass a pair with less than these.
_LEAST_SHARE, _LEAST_LARGER_SHARE = 0.04, 0.4  # of each picture, and of one of them
_LEAST_SUPPORT = 30  # agreeing cells
_LEAST_CORNERS = 0.03  # a horizon or a flag's stripes alone identify nothing
_FEW_INKS = 2.0  # a richness
# Lines that agree while what is on them does not are two pages of small print.
_LINES_AHEAD, _LINES_ONLY, _LINES_KEYPOINTS = 0.18, 0.5, 12
# Drawings are made from one another's parts, so one with much of its own is a sibling, not a copy.
_DRAWING, _MUCH_OVERLAID, _LONE_OUTLINES = 2.45, 0.25, 0.16
# That does not hold if the two share nearly their whole frames, and the rest agrees exactly.
_WHOLE, _WHOLE_KEYPOINTS, _EXACT = 0.85, 15, 0.3
_BORROWED_PART = 0.08  # a drawing that is less than this share of another is a sibling too

_NOTICEABLE = 0.004  # the share of a picture at which a mismatch counts in full
_LONG = 0.22  # a mismatch of this length is a line of text, not a spot
_RICH, _MANY_KEYPOINTS = 2.4, 10  # past these a picture is no longer simple
_CLEAN_MISFIT = 0.002
_MOST_CORNERS, _MOST_SHARPNESS = 0.5, 1.5
_SLIGHT_HUE = 0.1
_NEARLY_WHOLE, _SURROUNDED = 0.7, 0.7  # shares of the stored picture and of the query
_CAMERA_SLANT = 0.04  # a digital paste has none
_MUCH_PRINT = 6000  # cells
_OVERLAYS = 2  # an edit may differ in so many places at no cost
_FEW_CELLS, _MANY_CELLS = 8, 40  # that differ by chance, and that do not
_ONE_SIDED = 1.4  # the log of a ratio of powers, from which a difference is plainly one picture's
_BOLD = 10.0  # shades
_UNLIKE_PRINT = 0.85  # a usual gap

FAVOURABLE = (
    *("keypoints", "keypoint_share", "support", "fit", "corners", "richness", "bending_gain", "correlation"),
    *("added", "foreign", "length"),  # these mark a difference as an overlay
    *("inset", "photographed", "cells", "has_print"),
)
"""The other terms can only count against a copy."""
FLAWLESS_PRINT = {"has_print": 1.0}


def terms(inspected: Inspected) -> dict[str, float] | None:
    """All but those of the fine print, or None for a pair that is no copy whatever the weights."""
    evidence, candidate = inspected.evidence, inspected.candidate
    structure, mismatch = evidence.structure, evidence.mismatch
    less, more = sorted((min(evidence.stored_share, 1.0), min(evidence.query_share, 1.0)))
    if less <= _LEAST_SHARE or more <= _LEAST_LARGER_SHARE:
        return None
    if structure.support <= _LEAST_SUPPORT or structure.corners <= _LEAST_CORNERS:
        return None
    if evidence.richness < _FEW_INKS and evidence.spot.is_another_symbol:
        return None
    lopsided = max(0.0, evidence.correlation - evidence.least_correlation)
    is_lines = lopsided > _LINES_AHEAD and evidence.least_correlation < _LINES_ONLY
    if (is_lines and candidate.keypoints < _LINES_KEYPOINTS) or inspected.in_pixels is None:
        return None
    (fine, _), coarse = inspected.in_pixels
    has_much_of_its_own = fine.overlaid > _MUCH_OVERLAID and structure.lone > _LONE_OUTLINES
    is_whole = less > _WHOLE and candidate.keypoints > _WHOLE_KEYPOINTS and fine.usual_gap < _EXACT
    if evidence.richness < _DRAWING and has_much_of_its_own and not is_whole:
        return None
    if evidence.richness < _DRAWING and less < _BORROWED_PART:
        return None
    noticeable = min(1.0, mismatch.area / _NOTICEABLE)
    compact = noticeable * max(0.0, 1 - mismatch.length / _LONG)
    # Any disc is a squashed and recoloured copy of any other, so a simple picture is allowed less.
    simple = min(1.0, max(0.0, _RICH - evidence.richness)) / (1 + candidate.keypoints / _MANY_KEYPOINTS)
    inset = float(evidence.stored_share > _NEARLY_WHOLE and evidence.query_share < _SURROUNDED)
    return {
        "constant": 1.0,
        "keypoints": log1p(candidate.keypoints),
        "keypoint_share": sqrt(candidate.keypoints / (3 + candidate.most_keypoints)),
        "support": sqrt(structure.support),
        "fit": inspected.fit,
        "correlation": evidence.correlation,
        "corners": min(structure.corners, _MOST_CORNERS),
        "richness": evidence.richness,
        "bending_gain": evidence.bending_gain,
        "added": sqrt(mismatch.added),
        "foreign": mismatch.foreign,
        "length": noticeable * mismatch.length,
        "inset": inset,
        "photographed": inset * min(1.0, inspected.slant / _CAMERA_SLANT),
        "cells": log1p(fine.cells),
        "plain": evidence.plain,
        "bent": float(evidence.bending_gain > 0),
        "misfit": log1p(evidence.misfit / _CLEAN_MISFIT),
        "unexplained": sqrt(evidence.unexplained),
        "lone": sqrt(structure.lone),
        "lopsided": lopsided,
        "exchanged": sqrt(mismatch.exchanged),
        "both_ways": sqrt(mismatch.both_ways),
        "thickness": noticeable * mismatch.thickness,
        "sharpness": noticeable * min(mismatch.sharpness, _MOST_SHARPNESS),
        "compact": compact,
        "swapped": compact * mismatch.balance * (1 - mismatch.foreign),
        "hue_change": max(0.0, evidence.hue_change - _SLIGHT_HUE),
        "repainted": sqrt(evidence.repainted),
        "shade_change": sqrt(evidence.shade_change),
        "color_change": sqrt(evidence.color_change),
        "simple_shade_change": simple * sqrt(evidence.shade_change),
        "simple_color_change": simple * sqrt(evidence.color_change),
        "simple_squash": simple * sqrt(log(max(evidence.squash, 1.0))),
        "squash": sqrt(log(max(evidence.squash, 1.0))),
        "slant": sqrt(inspected.slant),
        "cropped": -log(less),
        "both_cropped": -log(more),
        **_disagreement("fine", fine),
        **_disagreement("coarse", coarse),
    }


def print_terms(inspected: Inspected) -> dict[str, float] | None:
    """Empty unless both pictures have fine print. None, as for `terms`, if they are two pages."""
    mapped = inspected.in_print
    if mapped is None:
        return {}
    seen = min(1.0, mapped.agreement.cells / _MUCH_PRINT)
    # Bending can lay the lines of one page over those of the next, but not the letters.
    if seen == 1 and inspected.evidence.bending_gain and mapped.agreement.usual_gap > _UNLIKE_PRINT:
        return None
    return {"has_print": seen} | _disagreement("print", mapped.agreement)


def _disagreement(scale: str, found: Agreement) -> dict[str, float]:
    sizes = sorted((box[4] for box in boxes_around(found.changed).tolist()), reverse=True)
    clashing = log1p(found.clashing / _FEW_CELLS) * (1 - found.usual_gap)
    marked = min(1.0, sum(sizes) / _MANY_CELLS)
    return {
        f"{scale}_places": log1p(sum(size > _FEW_CELLS for size in sizes[_OVERLAYS:])),
        f"{scale}_spread_clashing": sqrt(found.clashing / (found.cells + 1)),
        f"{scale}_worst": found.worst_gap,
        f"{scale}_poor": found.poor_gap,
        f"{scale}_usual": found.usual_gap,
        f"{scale}_uneven": found.worst_gap - found.usual_gap,  # noise is even, and a change is not
        f"{scale}_clashing": clashing,
        f"{scale}_overlaid": sqrt(found.overlaid),
        f"{scale}_missing": sqrt(found.missing),
        f"{scale}_rivalry": sqrt(found.rivalry),
        f"{scale}_mutual": sqrt(found.mutual),
        f"{scale}_even_sided": marked * max(0.0, 1 - found.one_sided / _ONE_SIDED),
        f"{scale}_both_busy": marked * found.both_busy,
        f"{scale}_both_bold": marked * log1p(found.both_bold / _BOLD),
        f"{scale}_even_clashing": clashing * max(0.0, 1 - found.one_sided / _ONE_SIDED),
        f"{scale}_busy_clashing": clashing * min(found.both_busy, 1.0),
    }
