"""Reading and checking the colours that a query asks for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Real

import numpy as np
from PIL import ImageColor

from palettedb.kernels.compiling import Array
from palettedb.methods.colors.families import FAMILIES
from palettedb.methods.palette import lab_of
from palettedb_core import limits
from palettedb_core.api import Colors
from palettedb_core.errors import InvalidArgumentError, LimitError

_ROUNDING = 0.02  # shares that were each rounded to a percent may add up to a little over 1
_LEAST_SHARE = 0.001
_LONGEST_NAME = 60
_SPACED_VALUES = re.compile(r"(?<=[\d%])(?:deg)?\s*[\s,]\s*(?=\d)")  # Pillow reads only the form with commas


@dataclass(frozen=True, slots=True)
class Wanted:
    """By colour: float32 Lab, its share, and whether that was left out, so that more does no harm.

    The first colours are families, one for each of `words`, and their Lab is a typical member's.
    """

    lab: Array
    shares: Array
    at_least: Array
    words: tuple[str, ...] = ()


def parse(colors: Colors, room: float = 1.0) -> Wanted:
    """Colours without a share divide what the others leave, up to an equal part each of `room`."""
    pairs = sorted(_pairs(colors), key=lambda pair: not _word(pair[0]))
    words = tuple(word for color, _ in pairs if (word := _word(color)))
    shades = [FAMILIES[word].typical for word in words] + [color for color, _ in pairs[len(words) :]]
    rgb = np.array([_rgb(shade) for shade in shades])
    shares = np.array([0.0 if share is None else _share(color, share) for color, share in pairs])
    at_least, left = shares == 0, 1 - shares.sum()
    if left < -_ROUNDING:
        raise InvalidArgumentError(
            f"the shares add up to {shares.sum():.3g}, more than the whole picture (1)"
        )
    if at_least.any():
        if left < _LEAST_SHARE:
            raise InvalidArgumentError(
                f"the shares add up to 1, which leaves no room for {pairs[at_least.argmax()][0]!r}"
            )
        shares[at_least] = min(left / at_least.sum(), room / len(pairs))
    return Wanted(lab_of(rgb), shares, at_least, words)


def _pairs(colors: object) -> list[tuple[object, object]]:
    if isinstance(colors, bytes) or not isinstance(colors, Iterable):
        raise InvalidArgumentError("colors must be a list of CSS colours, or a mapping of them to shares")
    names = [colors] if isinstance(colors, str) else list(islice(colors, limits.QUERY_COLORS + 1))
    if not names:
        raise InvalidArgumentError("give at least one colour")
    if len(names) > limits.QUERY_COLORS:
        raise LimitError(f"a query takes at most {limits.QUERY_COLORS} colours")
    return [(name, colors[name] if isinstance(colors, Mapping) else None) for name in names]


def _word(color: object) -> str | None:
    word = color.strip().lower() if isinstance(color, str) else None
    return word if word in FAMILIES else None


def _rgb(color: object) -> tuple[int, ...]:
    hint = (
        "use a word such as 'blue', or a shade: 'navy', '#c03020', 'rgb(192, 48, 32)' or 'hsl(6, 71%, 44%)'"
    )
    if not isinstance(color, str):
        raise InvalidArgumentError(f"a colour must be a string, not {type(color).__name__}: {hint}")
    if len(color) > _LONGEST_NAME:
        raise InvalidArgumentError(f"{color[:_LONGEST_NAME]!r}... is not a colour: {hint}")
    try:
        levels = ImageColor.getrgb(_SPACED_VALUES.sub(",", color.strip().lower()))
    except ValueError:
        raise InvalidArgumentError(f"{color!r} is not a colour: {hint}") from None
    if not all(0 <= level <= 255 for level in levels):
        raise InvalidArgumentError(f"{color!r} has a value out of range")
    if levels[3:] not in ((), (255,)):
        raise InvalidArgumentError(f"{color!r} is not opaque: pictures are laid on white, so leave out alpha")
    return levels[:3]


def _share(color: object, share: object) -> float:
    if isinstance(share, bool) or not isinstance(share, Real):
        raise InvalidArgumentError(f"the share of {color!r} must be a number, not {type(share).__name__}")
    if share < _LEAST_SHARE or not share <= 1:
        raise InvalidArgumentError(f"the share of {color!r} must be from {_LEAST_SHARE} to 1 (0.3 is 30%)")
    return float(share)
