"""Where two pictures differ at full size, by more than their coding explains.

The keeper is brought to the spare's size and sharpness. Coding leaves errors all over a picture, and the most
along its edges. So a change shows as an error that stands alone, as a digit's does, or as one that is too
large for the contrast around it, as a highlight's is.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.verification.tone import normalized_tone_residual
from palettedb.methods.copies.verification.ycbcr import ycbcr
from palettedb.pictures.picture import THUMBNAIL_SIDE, Pixels
from palettedb_core.cancellation import checkpoint

Place: TypeAlias = tuple[int, int]

_BLOCK = 8
_BUSY_RANGE = 32  # of 255, as are the errors below
_ALWAYS_NOISE, _NEVER_NOISE = 10, 36
_COLOR_SHRINK, _ALWAYS_COLOR_NOISE = 4, 16  # lossy files keep colour at half the resolution, and coarsely
_UNUSUAL_SHARE, _DIGIT_BLOCKS = 0.2, 12  # the usual error is the largest but for so many busy blocks
_OUTLIER = 2.0  # times the usual error
_WHOLE_CONTRAST = 0.92  # saving weakens a faint line, but seldom errs by all of it
_FEWEST_SAMPLES, _MOST_SAMPLES, _PIXELS_A_SAMPLE = 2000, 30_000, 16
_MOSTLY = 0.9
_REACH, _RIDGE = 2, 0.5
_SMOOTH = ImageFilter.Kernel((3, 3), [1, 2, 1, 2, 4, 2, 1, 2, 1])
_SPILL = 4  # an edge in one channel leaves errors in another, as one so many times fainter would


class _Limit(NamedTuple):
    """An error that coding explains: `least`, and more for each unit of loss and each shade of contrast."""

    least: float
    per_loss: float
    per_contrast: float


# On a block's peak, on its mean, and on the mean of the nine blocks around it.
_SHADE_LIMITS = (_Limit(2.0, 7.0, 0.2), _Limit(1.3, 1.7, 0.05), _Limit(1.2, 1.0, 0.02))
_COLOR_LIMITS = (_Limit(3.5, 8.0, 0.33), _Limit(2.0, 2.5, 0.11), _Limit(1.5, 1.8, 0.04))


class _Blocks(NamedTuple):
    """One channel's errors by block, with the range of the keeper and that of the spare in each."""

    peaks: Pixels
    means: Array
    ranges: Pixels
    spare_ranges: Pixels


def at_one_size(first: Image.Image, second: Image.Image) -> tuple[Image.Image, Image.Image] | None:
    """Pixel for pixel: as they are, or if one is made of squares of the other's, with one pixel for each."""
    small, large = sorted((first, second), key=lambda image: image.width)
    if small.size == large.size:
        return first, second
    picked = large.resize(small.size, Image.Resampling.NEAREST)
    is_of_squares = picked.resize(large.size, Image.Resampling.NEAREST).tobytes() == large.tobytes()
    return (small, picked) if is_of_squares else None


def are_mostly_equal(first: Image.Image, second: Image.Image) -> bool:
    """Whether two images are as near as a JPEG and a PNG of it, so that no coding explains the rest."""
    if first.size != second.size:
        return False
    equal = ImageChops.difference(first, second).convert("L").histogram()[0]
    return equal > _MOSTLY * first.width * first.height


def unequal_place(keeper: Image.Image, spare: Image.Image, is_rounded: bool) -> Place | None:
    """A pixel where two images differ, by more than one shade if one `is_rounded` from the other."""
    errors = np.asarray(ImageChops.difference(keeper, spare)).max(axis=2)
    return _worst(errors, spare) if errors.max() > is_rounded else None


def changed_place(keeper: Image.Image, spare: Image.Image, loss: float, of_detail: bool) -> Place | None:
    """A pixel where two images differ at the spare's size by more than `loss`, that of the coarser coding.

    Without `of_detail`, a larger spare may have finer texture than the keeper is large enough for.
    """
    resized = keeper.resize(spare.size, Image.Resampling.LANCZOS)
    channels = coarse = _compared(resized, spare)
    if not of_detail and spare.width > keeper.width:
        coarse = _compared(keeper, spare.resize(keeper.size, Image.Resampling.LANCZOS))
    _, *colors = _compared(resized.reduce(_COLOR_SHRINK), spare.reduce(_COLOR_SHRINK)) if loss else coarse
    strains = [
        _as_outliers(channels[0], _ALWAYS_NOISE),
        *(_as_outliers(each, _ALWAYS_COLOR_NOISE if loss else _ALWAYS_NOISE) for each in colors),
        _against_contrast(coarse, loss),
    ]
    worst = max(strains, key=np.max)
    is_toned = normalized_tone_residual(_thumbnail_planes(resized), _thumbnail_planes(spare), loss) > 1
    return _worst(worst, spare) if worst.max() > 1 or is_toned else None


def _thumbnail_planes(image: Image.Image) -> Array:
    return ycbcr(np.array(image.reduce(max(1, max(image.size) // THUMBNAIL_SIDE))))


def _compared(keeper: Image.Image, spare: Image.Image) -> list[_Blocks]:
    """The blocks of luminance, and of the blue and the red difference."""
    planes = zip(keeper.convert("YCbCr").split(), spare.convert("YCbCr").split(), strict=True)
    return [_blocks(*pair, is_color=bool(channel)) for channel, pair in enumerate(planes)]


def _blocks(keeper: Image.Image, spare: Image.Image, is_color: bool) -> _Blocks:
    checkpoint()
    source, target = (_extended(plane).filter(_SMOOTH) for plane in (keeper, spare))
    inside = (slice(_REACH + 1, -_REACH - 1),) * 2
    ranges, spare_ranges = (_ranges(np.asarray(plane)[inside]) for plane in (source, target))
    if is_color and spare_ranges.sum() > ranges.sum():  # no filter brings back the colour that a JPEG halved
        source, target = target, source
    alike = source.filter(_filter_between(np.asarray(source), aim := np.asarray(target)))
    errors = np.subtract(np.asarray(alike)[inside], aim[inside], dtype=np.int16)
    peaks, sums = _by_block(np.maximum, np.abs(errors)), _by_block(np.add, errors)
    return _Blocks(peaks, sums / _BLOCK**2, ranges, spare_ranges)


def _as_outliers(blocks: _Blocks, noise: int) -> Array:
    """Each block's peak against the usual busy block's. Past 1, it was changed."""
    peaks, _, ranges, spare_ranges = blocks
    busy = np.count_nonzero(ranges > min(_BUSY_RANGE, ranges.max() // 2))
    rank = max(round(_UNUSUAL_SHARE * busy), _DIGIT_BLOCKS)
    usual = float(np.sort(peaks, axis=None)[-rank]) if peaks.size > rank else 0
    # A faint change in many blocks would set the usual error itself, so each also meets its own contrast.
    limits = np.minimum(_OUTLIER * (usual + 2), _WHOLE_CONTRAST * np.maximum(ranges, spare_ranges))
    strains: Array = peaks / np.clip(limits, noise, _NEVER_NOISE)
    return strains


def _against_contrast(channels: list[_Blocks], loss: float) -> Array:
    """Each block's errors against what coding leaves beside the edges that both pictures have there."""
    contrasts = [_around(np.minimum(each.ranges, each.spare_ranges)).max(axis=0) for each in channels]
    spilt, strains = np.max(contrasts, axis=0) / _SPILL, []
    for blocks, own, limits in zip(
        channels, contrasts, (_SHADE_LIMITS, _COLOR_LIMITS, _COLOR_LIMITS), strict=True
    ):
        errors = blocks.peaks, blocks.means, _around(blocks.means).mean(axis=0)
        for error, (least, per_loss, per_contrast) in zip(errors, limits, strict=True):
            strains.append(np.abs(error) / (least + per_loss * loss + per_contrast * np.maximum(own, spilt)))
    worst: Array = np.max(strains, axis=0)
    return worst


def _around(blocks: Array) -> Array:
    """(9, row, column): each block and its neighbours."""
    wide, (rows, columns) = np.pad(blocks, 1, "edge"), blocks.shape
    return np.stack([wide[y : y + rows, x : x + columns] for y in range(3) for x in range(3)])


def _worst(strains: Array, image: Image.Image) -> Place:
    row, column = divmod(int(strains.argmax()), strains.shape[1])
    return column * image.width // strains.shape[1], row * image.height // strains.shape[0]


def _extended(plane: Image.Image) -> Image.Image:
    """Pillow's filters leave the edge as it is."""
    return Image.fromarray(np.pad(np.asarray(plane), _REACH + 1, "edge"))


def _filter_between(source: Pixels, target: Pixels) -> ImageFilter.Kernel:
    """The blur, sharpening or slight shift that best turns one into the other, by least squares."""
    random, offsets = np.random.default_rng(0), range(-_REACH, _REACH + 1)
    count = min(max(source.size // _PIXELS_A_SAMPLE, _FEWEST_SAMPLES), _MOST_SAMPLES)
    rows, columns = (random.integers(_REACH, side - _REACH, count) for side in source.shape)
    centres = source[rows, columns].astype(np.float64)
    around = np.stack(
        [source[rows + down, columns + right] - centres for down in offsets for right in offsets]
    )
    normal = around @ around.T + _RIDGE * count * np.eye(len(around))
    weights = np.linalg.solve(normal, around @ (target[rows, columns] - centres))
    weights[len(weights) // 2] += 1 - weights.sum()
    bottom_up = weights.reshape(len(offsets), -1)[::-1]  # as Pillow reads a kernel
    return ImageFilter.Kernel((len(offsets), len(offsets)), bottom_up.ravel().tolist(), 1)


def _ranges(plane: Pixels) -> Pixels:
    return _by_block(np.maximum, plane) - _by_block(np.minimum, plane)


def _by_block(reduce: np.ufunc, plane: Array) -> Array:
    """A line at a time, which is many times quicker than `reduceat`."""
    for _ in plane.shape:
        blocks = plane[::_BLOCK].copy()
        for lines in (plane[first::_BLOCK] for first in range(1, _BLOCK)):
            reduce(blocks[: len(lines)], lines, out=blocks[: len(lines)])
        plane = blocks.T
    return plane
