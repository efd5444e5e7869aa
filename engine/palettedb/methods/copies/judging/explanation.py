"""What the making of two files can explain of a difference between them."""

import math
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.describing.provenance import TINY_SIDE, Provenance
from palettedb.methods.copies.describing.sketch import gaps_between
from palettedb.methods.copies.judging.rendition import Rendition
from palettedb.pictures.picture import LARGE_PIXELS, Coding

# A loss is the factor on JPEG's standard quantisation steps: 1 at quality 50, and 0.2 at quality 90.
_UNSTATED_LOSS, _PALETTE_LOSS, _MOST_LOSS = 0.9, 0.6, 2.0
# The gaps of cells, in shades: what rounding leaves, and what each unit of loss in the large plane adds.
_ROUNDING, _WORST, _WORST_AGAIN = 1.5, 40.0, 14.0
_USUAL_ROUNDING, _USUAL_AGAIN = 0.3, 3.0
# A cell that errs _LONE times as much as all but _BUSY_CELLS others gets only a share of that.
_ROUNDING_ALONE, _LONE, _BUSY_CELLS, _LONE_SHARE = 0.9, 4.0, 11, 0.35
_RESAMPLING_ALONE, _LONE_RESAMPLED = 6.0, 2.5  # resizing errs by any amount, but never in one cell alone
_TINY_CELL = 4


class Explanation(NamedTuple):
    """The defaults are for a record that does not say how its file was made."""

    loss: float = _UNSTATED_LOSS  # of the coarser coding
    fine_loss: float = _UNSTATED_LOSS  # what is left of the losses at the size of the smaller large plane
    is_smoothing: bool = False  # one has a codec that filters faint texture away
    sides: tuple[int, int] | None = None  # the longer sides, least first, if one was resized
    are_gaps_known: bool = False  # the two have one size, and were compared cell by cell
    strain: float = 0.0  # how much of what they explain is used up. Past 1, the two differ


def have_equal_pixels(first: Rendition, second: Rendition) -> bool:
    """Of a lossy file, as far as a record shows."""
    a, b = first.provenance, second.provenance
    if a is None or b is None or a.size != b.size:
        return False
    if a.coding.samples_digest and b.coding.samples_digest:
        return a.coding.samples_digest == b.coding.samples_digest
    if a.coding.stretched_to != b.coding.stretched_to:
        return False
    return np.array_equal(a.samples, b.samples) and np.array_equal(first.pixels, second.pixels)


def explanation_of(first: Rendition, second: Rendition) -> Explanation:
    """For two pictures whose pixels are not equal."""
    a, b = first.provenance, second.provenance
    if a is None or b is None:  # a thumbnail alone hides too much of a tiny picture
        is_hidden = any(not it.provenance and max(it.pixels.shape[:2]) <= TINY_SIDE for it in (first, second))
        return Explanation(strain=math.inf if is_hidden else 0.0)
    codings, areas = (a.coding, b.coding), (math.prod(a.size), math.prod(b.size))
    losses, compared = (_loss(a.coding, b.coding), _loss(b.coding, a.coding)), min(LARGE_PIXELS, *areas)
    fine_loss = max(loss * math.sqrt(compared / area) for loss, area in zip(losses, areas, strict=True))
    least, greatest = sorted((max(a.size), max(b.size)))
    found = Explanation(
        max(losses),
        fine_loss,
        is_smoothing=any(not (each.samples_digest or each.jpeg_quality) for each in codings),
        sides=(least, greatest) if a.size != b.size else None,
        are_gaps_known=a.size == b.size and a.coding.reduction == b.coding.reduction,
    )
    are_exact = found.are_gaps_known and all(each.samples_digest for each in codings)
    are_two_exposures = (
        all(each.is_deep or any(each.stretched_to) for each in codings)
        and a.coding.stretched_to != b.coding.stretched_to
    )
    if (
        are_two_moments(*codings)
        or are_two_exposures
        or (are_exact and not _may_be_lossy_copy(first, second))
    ):
        return found._replace(strain=math.inf)
    if found.are_gaps_known:
        return found._replace(strain=_gap_strain(a, b, fine_loss))
    if compared == LARGE_PIXELS and len(a.samples) == len(b.samples):  # both were reduced to one large plane
        worst, _, busy = _gap_levels(a, b)
        return found._replace(strain=worst / (_RESAMPLING_ALONE + _LONE_RESAMPLED * busy))
    return found


def grain_between(first: Provenance, second: Provenance) -> float:
    """How much JPEGs of one size and coding differ all over, against what saving again explains."""
    gaps, shrinking = _sorted_gaps(first, second), min(1.0, math.sqrt(LARGE_PIXELS / math.prod(first.size)))
    return float(
        gaps[len(gaps) // 4] / _usual_when_saved_again(_loss(first.coding, second.coding) * shrinking)
    )


def _usual_when_saved_again(loss: float) -> float:
    return _USUAL_ROUNDING + loss * _USUAL_AGAIN


def _sorted_gaps(first: Provenance, second: Provenance) -> Array:
    return np.sort((_gaps_in_pixels if first.is_tiny else gaps_between)(first.samples, second.samples))


def _gap_levels(first: Provenance, second: Provenance) -> list[float]:
    """Those of the worst cell, of the usual one, and of the worst but for a few."""
    gaps = _sorted_gaps(first, second)
    return [gaps.item(at) for at in (-1, len(gaps) // 2, -1 - min(_BUSY_CELLS, len(gaps) // 4))]


def _loss(coding: Coding, other: Coding) -> float:
    if not (quality := coding.jpeg_quality):
        loss = 0.0 if coding.samples_digest else _UNSTATED_LOSS
    else:
        loss = min(50 / quality if quality < 50 else 2 - quality / 50, _MOST_LOSS)
    is_reduced = coding.is_palette and (other.has_many_colors or not other.samples_digest)
    return max(loss, _PALETTE_LOSS * is_reduced)


def are_two_moments(first: Coding, second: Coding) -> bool:
    return any(a and b and a != b for a, b in zip(first.taken, second.taken, strict=True))


def _may_be_lossy_copy(first: Rendition, second: Rendition) -> bool:
    """Of two lossless files: whether one has been through something that the other has not."""
    assert first.provenance and second.provenance
    a, b = first.provenance.coding, second.provenance.coding
    return (
        a.jpeg_quality != b.jpeg_quality
        or a.is_deep != b.is_deep
        or first.is_transparent != second.is_transparent
        or (a.is_palette and b.has_many_colors)
        or (b.is_palette and a.has_many_colors)
    )


def _gap_strain(first: Provenance, second: Provenance, loss: float) -> float:
    """Coding errs in many cells, and by a bounded amount.

    A JPEG that is saved again with its own steps hardly changes, while two exposures differ by their noise.
    """
    worst, usual, busy = _gap_levels(first, second)
    is_again = _have_one_coding(first.coding, second.coding)
    bound = _ROUNDING + loss * (_WORST_AGAIN if is_again else _WORST)
    limit = min(bound, max(_LONE_SHARE * bound, _ROUNDING_ALONE + _LONE * busy))
    return float(max(worst / limit, is_again * usual / _usual_when_saved_again(loss)))


def _have_one_coding(first: Coding, second: Coding) -> bool:
    if first.jpeg_steps and second.jpeg_steps:
        return first.jpeg_steps == second.jpeg_steps
    return first.jpeg_quality == second.jpeg_quality > 0 and not (first.is_palette or second.is_palette)


def _gaps_in_pixels(first: Array, second: Array) -> Array:
    squares = np.square(first.astype(np.float32) - second).mean(axis=2)
    for axis, length in enumerate(squares.shape):
        squares = np.add.reduceat(squares, np.arange(0, length, _TINY_CELL), axis)
    gaps: Array = np.sqrt(squares.ravel()) / _TINY_CELL
    return gaps
