"""The evidence on a pair of pictures as the terms of the verdict. Each may count one way only."""

from math import inf, log, log1p, sqrt

from palettedb.methods.copies.verification.circumstances import circumstances
from palettedb.methods.copies.verification.inspection import Inspection
from palettedb.methods.copies.verification.overlay import Overlay

_NOTICEABLE = 0.004  # the share of a picture at which a mismatch counts in full
_LONG = 0.22  # a mismatch of this length is a line of text, not a spot
_RICH, _MANY_KEYPOINTS = 2.4, 10  # past these a picture is no longer simple
_CLEAN_MISFIT = 0.002
_MOST_CORNERS, _MOST_SHARPNESS = 0.5, 1.5
_SLIGHT_HUE = 0.1
_NEARLY_WHOLE, _SURROUNDED = 0.7, 0.7  # shares of the stored picture and of the query
_MORE_THAN_CORNERS = 12  # keypoints; any small rectangle can be laid on any other by four
_CAMERA_SLANT = 0.04  # a digital paste has none
_MUCH_PRINT = 6000  # cells
_OVERLAYS = 2  # an edit may differ in so many places at no cost
_FEW_CELLS, _MANY_CELLS = 8, 40  # that differ by chance, and that do not
_INEXACT, _LEAST_OVERLAY = 0.6, 0.03  # a gap, and a share of the cells
_ONE_SIDED = 1.4  # the log of a ratio of powers, from which a difference is plainly one picture's
_BOLD = 10.0  # shades
_PHOTOGRAPHIC = 2.8  # a richness. Drawings are made from one another's parts
_ENOUGH_SUPPORT, _ENOUGH_CORNERS = 300, 0.3  # a horizon or a flag's stripes alone identify nothing
_FEW_EDGES = 7  # twice as many do, as in a barcode

FAVOURABLE = (
    *("keypoints", "keypoint_share", "support", "fit", "corners", "richness", "bending_gain", "correlation"),
    *("added", "foreign", "length"),  # these mark a difference as an overlay
    *("inset", "photographed", "cells", "has_print", "least_correlation", "edges"),
)
"""The other terms can only count against a copy."""
FLAWLESS_PIXELS, FLAWLESS_PRINT = {"cells": inf}, {"has_print": 1.0}


def evidence_terms(inspected: Inspection) -> dict[str, float]:
    """A pair's terms by name, as far as the comparison in colour gives them."""
    evidence, candidate = inspected.evidence, inspected.candidate
    structure, mismatch, spot = evidence.structure, evidence.mismatch, evidence.spot
    less, more = sorted(min(max(share, 1e-3), 1.0) for share in (evidence.stored_share, evidence.query_share))
    lopsided = max(0.0, evidence.correlation - evidence.least_correlation)
    noticeable = min(1.0, mismatch.area / _NOTICEABLE)
    compact = noticeable * max(0.0, 1 - mismatch.length / _LONG)
    # Any disc is a squashed and recoloured copy of any other, so a simple picture is allowed less.
    simple = min(1.0, max(0.0, _RICH - evidence.richness)) / (1 + candidate.keypoints / _MANY_KEYPOINTS)
    drawn = _drawn(inspected)
    symbol = min(spot.strength, 1.0) * spot.share**2 * max(0.0, 1 - 2 * spot.off_centre) * (1 - spot.foreign)
    few_edges = min(1.0, max(0.0, 2 - structure.edges / _FEW_EDGES))
    inset = float(evidence.stored_share > _NEARLY_WHOLE and evidence.query_share < _SURROUNDED)
    return {
        "keypoints": log1p(candidate.keypoints),
        "keypoint_share": sqrt(candidate.keypoints / (3 + candidate.most_keypoints)),
        "support": sqrt(structure.support),
        "fit": inspected.fit,
        "correlation": evidence.correlation,
        "corners": min(structure.corners, _MOST_CORNERS),
        "edges": log1p(structure.edges),
        "least_correlation": evidence.least_correlation,
        "richness": evidence.richness,
        "slight": max(0.0, log(_ENOUGH_SUPPORT / (structure.support + 1))),
        "striped": few_edges * max(0.0, log(_ENOUGH_CORNERS / (structure.corners + 1e-3))),
        "bending_gain": evidence.bending_gain,
        "added": sqrt(mismatch.added),
        "foreign": mismatch.foreign,
        "length": noticeable * mismatch.length,
        "inset": inset,
        "by_corners": inset * few_edges * max(0.0, 1 - candidate.keypoints / _MORE_THAN_CORNERS),
        "photographed": inset * min(1.0, inspected.slant / _CAMERA_SLANT),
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
        "drawn_cropped": drawn * -log(less),
        "spot": min(spot.strength, 1.0) * spot.share,
        "symbol": symbol,
        "drawn_symbol": drawn * symbol,
    }


def pixel_terms(inspected: Inspection) -> dict[str, float] | None:
    """The further terms, but for the fine print. None if a pair shares too little to be compared."""
    if inspected.in_pixels is None:
        return None
    _, fine, coarse = inspected.in_pixels
    return {
        "cells": log1p(fine.agreement.cells),
        "drawn_lone": _drawn(inspected) * sqrt(inspected.evidence.structure.lone * fine.agreement.overlaid),
        **circumstances(inspected),
        **_disagreement("fine", fine),
        **_disagreement("coarse", coarse),
    }


def print_terms(inspected: Inspection) -> dict[str, float]:
    """The terms of a pair's fine print by name. There are none unless both pictures have some."""
    if (overlay := inspected.in_print) is None:
        return {}
    found = overlay.agreement
    seen = min(1.0, found.cells / _MUCH_PRINT)
    # Bending can lay the lines of one page over those of the next, but not the letters.
    bent = seen * float(inspected.evidence.bending_gain > 0) * found.usual_gap
    # Where the rest agrees exactly and nothing is laid over it, even a few cells do not clash by chance.
    retyped = min(1.0, 2 * found.clashing / _FEW_CELLS) * max(0.0, 1 - found.poor_gap / _INEXACT)
    retyped *= max(0.0, 1 - found.overlaid / _LEAST_OVERLAY)
    return {"has_print": seen, "print_bent": bent, "retyped": retyped} | _disagreement("print", overlay)


def _drawn(inspected: Inspection) -> float:
    return min(1.0, max(0.0, _PHOTOGRAPHIC - inspected.evidence.richness))


def _disagreement(scale: str, overlay: Overlay) -> dict[str, float]:
    found, sizes = overlay.agreement, sorted(overlay.boxes[:, 4].tolist(), reverse=True)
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
