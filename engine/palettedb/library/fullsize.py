"""The last check before a file is set aside: at full size, does it show anything that its keeper does not?

Saving again leaves errors all over a picture, while a changed digit leaves them in one place. So the keeper
is brought to the spare's size and sharpness, and the worst block is measured against the usual busy one.
"""

import re

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from palettedb.library.quality import detail_of, spectrum_of
from palettedb.pictures.decoding import decode_layers
from palettedb.pictures.picture import Pixels

_BLOCK = 8
_BUSY_RANGE = 32  # of 255, as are the errors below
_ALWAYS_NOISE, _NEVER_NOISE = 10, 36
_UNUSUAL_SHARE, _DIGIT_BLOCKS = 0.2, 12  # the usual error is the largest but for so many busy blocks
_OUTLIER = 2.0  # times the usual error
_WHOLE_CONTRAST = 0.92  # saving weakens a faint line, but seldom errs by all of it
_MOST_MEAN_ERROR = 8.0
_COLOR_SHRINK = 4  # files keep colour at half the resolution, and coarsely
_ALWAYS_COLOR_NOISE = 16
_SHARPER_DECIBELS = 6.0
_SLACK_PIXELS = 1.5  # by which rounding may change a shape
_FEWEST_SAMPLES, _MOST_SAMPLES, _PIXELS_A_SAMPLE = 2000, 30_000, 16
_REACH, _RIDGE = 2, 0.5
_VIDEO = re.compile(rb"ftyp(mp4[12]|iso[m2-9]|qt  )")  # as a motion photo has one, after its still
_SMOOTH = ImageFilter.Kernel((3, 3), [1, 2, 1, 2, 4, 2, 1, 2, 1])


def loss(keeper: bytes, spare: bytes, *, of_quality: bool = True) -> str | None:
    """What would go with the spare, in words, or None. Raises PictureError if either cannot be read.

    Without `of_quality`, only content counts, and a better file may go.
    """
    kept, kept_opacity, keeper_goes_on, _ = decode_layers(keeper, "the keeper")
    given_up, opacity, spare_goes_on, is_stretched = decode_layers(spare, "it")
    if keeper_goes_on or spare_goes_on:
        return None if keeper == spare else "a file of several frames or pages goes only if it is identical"
    if is_stretched and keeper != spare:  # what is compared here has lost its scale and its brightest specks
        return "a deep picture that is stretched to be seen goes only if it is identical"
    if (video := _VIDEO.search(spare)) and spare[video.start() :] not in keeper:
        return "it holds a video that the keeper lacks"
    small, large = sorted((kept, given_up), key=lambda image: image.width * image.height)
    if abs(small.width * large.height - small.height * large.width) / max(large.size) > _SLACK_PIXELS:
        return "the two differ in shape"
    if of_quality and opacity and not kept_opacity:
        return "it has transparency that the keeper lacks"
    grounds = [(kept, given_up)]
    if opacity or kept_opacity:
        grounds.append((_on_black(kept, kept_opacity), _on_black(given_up, opacity)))
    # A flat copy of a transparent picture has one ground or the other. Two transparent ones agree on both.
    changes = [_change(*pair) for pair in grounds]
    if all(changes) or (any(changes) and opacity and kept_opacity):
        return next(filter(None, changes))
    agreeing = (pair for pair, change in zip(grounds, changes, strict=True) if not change)
    if of_quality and any(_is_better(*pair[::-1]) for pair in agreeing):
        return "it has finer detail than the keeper"
    return None


def _on_black(on_white: Image.Image, opacity: Image.Image | None) -> Image.Image:
    return ImageChops.subtract(on_white, ImageChops.invert(opacity).convert("RGB")) if opacity else on_white


def _is_better(spare: Image.Image, keeper: Image.Image) -> bool:
    spectra = [spectrum_of(np.array(image.convert("L"))) for image in (spare, keeper)]
    if max(spare.size) > max(keeper.size) + _SLACK_PIXELS:
        return not ((detail := detail_of(*spectra)) and detail.is_enlargement)
    return bool((detail := detail_of(*spectra)) and detail.gain > _SHARPER_DECIBELS)


def _change(keeper: Image.Image, spare: Image.Image) -> str | None:
    """At the spare's size, since that is all that can be lost."""
    keeper = keeper.resize(spare.size, Image.Resampling.LANCZOS)
    place = _odd_place(keeper.convert("L"), spare.convert("L"), _ALWAYS_NOISE)
    colors = (image.reduce(_COLOR_SHRINK).convert("YCbCr").split()[1:] for image in (keeper, spare))
    for planes in zip(*colors, strict=True):
        place = place or _odd_place(planes[0], planes[1], _ALWAYS_COLOR_NOISE)
    if place is None:
        return None
    return f"the two differ near pixel {round(place[0] * spare.width)}, {round(place[1] * spare.height)}"


def _odd_place(keeper: Image.Image, spare: Image.Image, noise: int) -> tuple[float, float] | None:
    """Where two planes differ by more than saving explains, as fractions of the width and height."""
    keeper, spare = (_extended(plane).filter(_SMOOTH) for plane in (keeper, spare))
    kept, inside = np.asarray(keeper), (slice(_REACH + 1, -_REACH - 1),) * 2
    alike = keeper.filter(_filter_between(kept, np.asarray(spare)))
    errors = np.asarray(ImageChops.difference(alike, spare))[inside]
    peaks = _by_block(np.maximum, errors)
    ranges = _ranges(kept[inside])
    busy = np.count_nonzero(ranges > min(_BUSY_RANGE, ranges.max() // 2))
    rank = max(round(_UNUSUAL_SHARE * busy), _DIGIT_BLOCKS)
    usual = float(np.sort(peaks, axis=None)[-rank]) if peaks.size > rank else 0
    # A faint change in many blocks would set the usual error itself, so each also meets its own contrast.
    contrast = np.maximum(ranges, _ranges(np.asarray(spare)[inside]))
    limits = np.clip(np.minimum(_OUTLIER * (usual + 2), _WHOLE_CONTRAST * contrast), noise, _NEVER_NOISE)
    if (peaks <= limits).all() and errors.mean() < _MOST_MEAN_ERROR:
        return None
    row, column = divmod(int(errors.argmax()), errors.shape[1])
    return column / errors.shape[1], row / errors.shape[0]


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


def _by_block(reduce: np.ufunc, plane: Pixels) -> Pixels:
    for axis, length in enumerate(plane.shape):
        plane = reduce.reduceat(plane, np.arange(0, length, _BLOCK), axis)
    return plane
