"""What the making of two files can explain of a difference between them."""

import math
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.features.provenance import TINY_SIDE, Provenance
from palettedb.methods.copies.features.sketch import gaps_between
from palettedb.methods.copies.verification.decoded_picture import DecodedPicture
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
    """How much two files' codings may explain. The defaults are for a record that has no provenance."""

    loss: float = _UNSTATED_LOSS  # of the coarser coding
    fine_loss: float = _UNSTATED_LOSS  # what is left of the losses at the size of the smaller large plane
    is_smoothing: bool = False  # one has a codec that filters faint texture away
    sides: tuple[int, int] | None = None  # the longer sides, least first, if one was resized
    are_gaps_known: bool = False  # the two have one size, and were compared cell by cell
    normalized_residual: float = 0.0  # their gap over what the codings explain. Past 1, the two differ


def have_equal_pixels(first: DecodedPicture, second: DecodedPicture) -> bool:
    """Whether two pictures' pixels are equal. For a lossy file, that is as far as a record shows."""
    a, b = first.provenance, second.provenance
    if a is None or b is None or a.size != b.size:
        return False
    if a.coding.samples_digest and b.coding.samples_digest:
        return a.coding.samples_digest == b.coding.samples_digest
    if a.coding.stretched_to != b.coding.stretched_to:
        return False
    return np.array_equal(a.samples, b.samples) and np.array_equal(first.pixels, second.pixels)


def explanation_of(first: DecodedPicture, second: DecodedPicture) -> Explanation:
    """What may explain the differences of two pictures whose pixels are not equal."""
    a, b = first.provenance, second.provenance
    if a is None or b is None:  # a thumbnail alone hides too much of a tiny picture
        is_hidden = any(not it.provenance and max(it.pixels.shape[:2]) <= TINY_SIDE for it in (first, second))
        return Explanation(normalized_residual=math.inf if is_hidden else 0.0)
    ours, theirs, fine_loss = a.coding, b.coding, _fine_loss(a, b)
    least, greatest = sorted((max(a.size), max(b.size)))
    found = Explanation(
        max(_loss(ours, theirs), _loss(theirs, ours)),
        fine_loss,
        is_smoothing=_is_smoothing(ours) or _is_smoothing(theirs),
        sides=(least, greatest) if a.size != b.size else None,
        are_gaps_known=a.size == b.size and ours.reduction == theirs.reduction,
    )
    are_exact = found.are_gaps_known and ours.samples_digest and theirs.samples_digest
    are_two_exposures = ours.stretched_to != theirs.stretched_to and all(
        each.is_deep or any(each.stretched_to) for each in (ours, theirs)
    )
    if (
        are_two_moments(ours, theirs)
        or are_two_exposures
        or (are_exact and not _may_be_lossy_copy(first, second))
    ):
        return found._replace(normalized_residual=math.inf)
    if found.are_gaps_known:
        return found._replace(normalized_residual=_normalized_gap_residual(a, b, fine_loss))
    if _compared_pixels(a, b) == LARGE_PIXELS and len(a.samples) == len(b.samples):  # on one large plane
        worst, _, busy = _gap_levels(a, b)
        return found._replace(normalized_residual=worst / (_RESAMPLING_ALONE + _LONE_RESAMPLED * busy))
    return found


def grain_between(first: Provenance, second: Provenance) -> float:
    """How much JPEGs of one size and coding differ all over, against what saving again explains."""
    gaps = _sorted_gaps(first, second)
    return float(gaps[len(gaps) // 4] / _usual_when_saved_again(_fine_loss(first, second)))


def _compared_pixels(first: Provenance, second: Provenance) -> int:
    return min(LARGE_PIXELS, math.prod(first.size), math.prod(second.size))


def _fine_loss(first: Provenance, second: Provenance) -> float:
    """The greater of two files' losses, once each is shrunk to the smaller one's large plane."""
    compared = _compared_pixels(first, second)
    return max(
        _loss(first.coding, second.coding) * math.sqrt(compared / math.prod(first.size)),
        _loss(second.coding, first.coding) * math.sqrt(compared / math.prod(second.size)),
    )


def _usual_when_saved_again(loss: float) -> float:
    return _USUAL_ROUNDING + loss * _USUAL_AGAIN


def _sorted_gaps(first: Provenance, second: Provenance) -> Array:
    return np.sort((_gaps_in_pixels if first.is_tiny else gaps_between)(first.samples, second.samples))


def _gap_levels(first: Provenance, second: Provenance) -> list[float]:
    """The gaps of the worst cell, of the median one, and of the worst but for a few."""
    gaps = _sorted_gaps(first, second)
    return [gaps.item(at) for at in (-1, len(gaps) // 2, -1 - min(_BUSY_CELLS, len(gaps) // 4))]


def _loss(coding: Coding, other: Coding) -> float:
    if not (quality := coding.jpeg_quality):
        loss = 0.0 if coding.samples_digest else _UNSTATED_LOSS
    else:
        loss = min(50 / quality if quality < 50 else 2 - quality / 50, _MOST_LOSS)
    is_reduced = coding.is_palette and (other.has_many_colors or not other.samples_digest)
    return max(loss, _PALETTE_LOSS * is_reduced)


def _is_smoothing(coding: Coding) -> bool:
    return not (coding.samples_digest or coding.jpeg_quality)


def are_two_moments(first: Coding, second: Coding) -> bool:
    pairs = zip(first.taken, second.taken, strict=True)
    return first.taken != second.taken and any(a and b and a != b for a, b in pairs)


def _may_be_lossy_copy(first: DecodedPicture, second: DecodedPicture) -> bool:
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


def _normalized_gap_residual(first: Provenance, second: Provenance, loss: float) -> float:
    """The gaps between two sketches, over what coding explains: a bounded error in many cells.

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
