"""The terms of the verdict that come from how two files came about.

Pictures from one template or one fixed camera have one framing, size and coding. Most edits do not.
"""

from math import hypot, log

import numpy as np

from palettedb.methods.copies.features.working_plane import working_size
from palettedb.methods.copies.verification.explanation import are_two_moments, grain_between
from palettedb.methods.copies.verification.inspection import Inspection

_UNMOVED = 1.5  # working pixels
_SLIGHTLY_RETONED, _RETONED, _FAINT_DETAIL = 3.5, 13.0, 0.3  # shades
_REFINISHED = 0.12  # the log of a ratio of the finest details
_MOST_GRAIN = 1.5


def circumstances(inspected: Inspection) -> dict[str, float]:
    first, second = inspected.stored.decoded, inspected.query.decoded
    a, b, grain = first.provenance, second.provenance, 0.0
    unmoved = _under(_movement(inspected), _UNMOVED)
    if a and b:
        is_one_size = a.size == b.size
        is_one_jpeg = is_one_size and a.coding.jpeg_steps == b.coding.jpeg_steps != 0
        is_lossless = all(it.coding.samples_digest for it in (a, b))
        is_one_coding = is_one_jpeg or (is_one_size and is_lossless and a.coding.is_deep == b.coding.is_deep)
        grain = min(grain_between(a, b), _MOST_GRAIN) if is_one_jpeg else 0.0
    else:  # what a record does not say counts against a copy. A picture on its other ground has no detail
        is_one_size = unmoved > 0.5 and first.pixels.shape == second.pixels.shape
        is_one_coding = is_one_size and first.detail is not None and second.detail is not None
    template = unmoved * _unfinished(inspected) if is_one_coding else 0.0
    # A change of tone moves a JPEG off its steps, and so adds as much grain as another exposure.
    untoned = template * _under(_retoning(inspected), _SLIGHTLY_RETONED)
    return {
        "unmoved": unmoved,
        "one_size": float(is_one_size),
        "one_coding": float(is_one_coding),
        "template": template,
        "untoned": untoned,
        "grain": untoned * grain,
        "two_moments": float(bool(a and b and are_two_moments(a.coding, b.coding))),
    }


def _under(value: float, limit: float) -> float:
    """From 1 well under the limit to 0 well over it."""
    return 1 / (1 + (value / limit) ** 4)


def _movement(inspected: Inspection) -> float:
    """How far the stored picture's corners fall from the query's."""
    pair = inspected.stored.decoded, inspected.query.decoded
    (height, width), (rows, columns) = (working_size(*each.pixels.shape[:2]) for each in pair)
    (a, b, c), (d, e, f), (g, h, i) = inspected.transform.tolist()
    total = 0.0
    for across, down in ((0, 0), (1, 0), (1, 1), (0, 1)):
        x, y = across * width, down * height
        depth = g * x + h * y + i or 1e-9
        total += hypot(
            (a * x + b * y + c) / depth - across * columns, (d * x + e * y + f) / depth - down * rows
        )
    return min(1e3, total / 4)


def _retoning(inspected: Inspection) -> float:
    return inspected.evidence.shade_change + inspected.evidence.color_change


def _unfinished(inspected: Inspection) -> float:
    """0 after a change of tone, a blur or added noise, which may keep the framing and the coding too."""
    pair = inspected.stored.decoded, inspected.query.decoded
    powers = [np.abs(np.diff(each.planes[0])).sum() / each.planes[0].size + _FAINT_DETAIL for each in pair]
    return _under(_retoning(inspected), _RETONED) * _under(abs(log(powers[0] / powers[1])), _REFINISHED)
