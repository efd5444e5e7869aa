"""Which colours each basic colour word covers.

The regions are drawn in Oklab (Ottosson, 2020), where a blue keeps its hue as it pales. In CIELAB it would
cross the purples.
"""

from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from palettedb.kernels.cielab import LINEAR
from palettedb.kernels.compiling import Array
from palettedb.methods.colors.kernels.families import FULL, SIDE

Span: TypeAlias = tuple[float, float, float, float]
"""Where belonging starts, is full, starts to fade, and ends."""


def _over(start: float, full: float) -> Span:
    return start, full, 998, 999


def _under(full: float, end: float) -> Span:
    return -2, -1, full, end


_ANY = _over(-2, -1)


class _Region(NamedTuple):
    hue: Span = _ANY  # degrees, which run past 360 to go through red
    lightness: Span = _ANY
    chroma: Span = _ANY
    saturation: Span = _ANY  # chroma over lightness, which shadow does not change


class _Family:
    def __init__(self, typical: str, *regions: _Region) -> None:
        self.typical, self.regions = typical, regions


FAMILIES = {
    "red": _Family(
        "#d02020", _Region((3, 17, 32, 41), (0.22, 0.38, 0.64, 0.73), saturation=_over(0.18, 0.3))
    ),
    "orange": _Family(
        "#f08020",
        _Region((33, 44, 71, 83), _over(0.56, 0.67), _over(0.11, 0.155)),
        _Region((35, 45, 71, 83), _over(0.52, 0.6), _over(0.14, 0.175)),  # burnt, but more vivid than leather
    ),
    "yellow": _Family("#f0d830", _Region((76, 90, 110, 120), _over(0.68, 0.8), _over(0.05, 0.11))),
    "green": _Family(
        "#40a040",
        _Region((108, 124, 165, 195), _over(0.17, 0.3), _over(0.018, 0.055)),
        _Region((95, 110, 165, 195), (0.17, 0.3, 0.6, 0.74), _over(0.018, 0.055)),
    ),
    "blue": _Family("#2860c8", _Region((190, 222, 272, 290), _over(0.14, 0.26), _over(0.02, 0.06))),
    "purple": _Family(
        "#8040a8",
        _Region((280, 298, 320, 338), _over(0.16, 0.3), _over(0.025, 0.07)),
        _Region((280, 298, 335, 358), (0.16, 0.3, 0.48, 0.64), _over(0.025, 0.07)),
    ),
    "pink": _Family(
        "#f088b0",
        _Region((320, 340, 372, 392), _over(0.6, 0.72), _over(0.025, 0.065)),
        _Region((325, 343, 363, 377), _over(0.47, 0.58), _over(0.07, 0.12)),
    ),
    "brown": _Family(
        "#784828",
        _Region((30, 45, 75, 98), (0.18, 0.3, 0.57, 0.71), (0.014, 0.04, 0.12, 0.16)),
        _Region((10, 32, 75, 98), (0.18, 0.3, 0.48, 0.6), _over(0.014, 0.04), _under(0.17, 0.26)),
    ),
    "black": _Family("#000000", _Region(lightness=_under(0.26, 0.38), chroma=_under(0.018, 0.045))),
    "white": _Family("#ffffff", _Region(lightness=_over(0.84, 0.94), chroma=_under(0.018, 0.045))),
    "grey": _Family("#808080", _Region(lightness=(0.3, 0.44, 0.8, 0.92), chroma=_under(0.014, 0.038))),
}
FAMILIES["gray"] = FAMILIES["grey"]

_TO_CONES = np.array(
    [[0.412221, 0.536333, 0.051446], [0.211903, 0.680700, 0.107397], [0.088302, 0.281719, 0.629979]]
)
_TO_OKLAB = np.array(
    [[0.210454, 0.793618, -0.004072], [1.977998, -2.428592, 0.450594], [0.025904, 0.782772, -0.808676]]
)


def belonging(word: str, rgb: Array) -> Array:
    """From 0 to 1 for each of the (n, RGB) levels: how surely the word names it."""
    lightness, a, b = _TO_OKLAB @ np.cbrt(_TO_CONES @ LINEAR[rgb.T])
    hue, chroma = np.degrees(np.arctan2(b, a)), np.hypot(a, b)
    most = np.zeros(len(rgb))
    for region in FAMILIES[word].regions:
        turned = (hue - region.hue[0]) % 360 + region.hue[0]
        values = turned, lightness, chroma, chroma / np.maximum(lightness, 0.01)
        parts = [np.interp(value, span, (0, 1, 1, 0)) for value, span in zip(values, region, strict=True)]
        most = np.maximum(most, np.prod(parts, axis=0))
    return most


@cache
def table(word: str) -> Array:
    """uint8: the belonging of each cell of the RGB cube, up to FULL."""
    levels = np.linspace(0, 255, SIDE).round().astype(np.uint8)
    cells = levels[np.indices((SIDE,) * 3, np.uint8).reshape(3, -1).T]
    found: Array = np.rint(belonging(word, cells) * FULL).astype(np.uint8)
    return found
