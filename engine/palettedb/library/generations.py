"""Of two files that agree at full size, whether one has something that the making of the other lost."""

import io

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from palettedb.library.quality import LOSSLESS, PHONE_FORMATS, detail_of
from palettedb.library.whole_file import WholeFile
from palettedb.pictures.jpeg_traces import as_jpeg, change_by_saving, squared_error

_SLACK_PIXELS = 1  # by which rounding may change a side
_NOISE_DECIBELS, _SHARPER_DECIBELS = 1.0, 6.0
_SURE = 1.0  # the log of the odds that a larger file is an enlargement, before that is believed
_ROUNDING = 0.3  # the squared shades by which two decoders differ at a pixel
_BOTH_SAVES = 2.2  # two JPEGs of one master differ by the errors of both
_ONE_SAVE, _UNSETTLED = 1.5, 0.8  # of the error that a JPEG makes
_SAVED_AGAIN = 0.2  # of the error between a JPEG and its source


def is_better(file: WholeFile, other: WholeFile, shown: Image.Image, other_shown: Image.Image) -> bool:
    """Whether `file` has something that `other` lost. `shown` and `other_shown` are the two on one ground."""
    ours, theirs = file.quality(shown), other.quality(other_shown)
    detail, larger_by = detail_of(ours.spectrum, theirs.spectrum), max(shown.size) - max(other_shown.size)
    if larger_by > _SLACK_PIXELS:
        is_enlargement = detail and detail.enlargement > _SURE and detail.gain <= _NOISE_DECIBELS
        return theirs.was_resized_from(ours) or not is_enlargement
    if detail and detail.gain > _SHARPER_DECIBELS:
        return True
    if larger_by < -_SLACK_PIXELS:
        detail = None if ours.was_resized_from(theirs) else detail_of(theirs.spectrum, ours.spectrum)
        return bool(detail and detail.enlargement + theirs.odds_of_being_later(ours) > _SURE)
    shades, other_shades = shown.convert("L"), other_shown.convert("L").resize(shown.size)
    if (error := squared_error(shades, other_shades) - _ROUNDING * shown.width * shown.height) <= 0:
        return ours.format in PHONE_FORMATS and theirs.format == "JPEG"  # which may be its finest export
    is_jpeg, is_other_jpeg = ours.format == "JPEG", theirs.format == "JPEG"
    if file.original.is_lossless or (is_jpeg and (is_other_jpeg or other.original.is_lossless)):
        # What its own coding does not explain, the other's has lost.
        own = (change_by_saving(other_shades, each) for each in {ours.worst, ours.saved_at} - {LOSSLESS})
        return error > _BOTH_SAVES * max(own, default=0)
    # The other formats do not say how coarse they are.
    if is_jpeg:
        return not (
            _is_source(other_shades, file, shades) or _may_be_source(other_shades, ours.saved_at, error)
        )
    if is_other_jpeg:
        return _is_source(shades, other, other_shades)
    return not other.original.is_lossless and len(file.data) > len(other.data)


def _may_be_source(shades: Image.Image, quality: int, error: float) -> bool:
    """Whether it has no trace of the JPEG and is one save away, as where a turn or a profile came between."""
    on_grid = change_by_saving(shades, quality)
    return error < _ONE_SAVE * on_grid and on_grid > _UNSETTLED * change_by_saving(shades, quality, shift=4)


def _is_source(shades: Image.Image, jpeg: WholeFile, jpeg_shades: Image.Image) -> bool:
    """Whether `shades`, saved with a JPEG's own steps, gives that JPEG again, as only its source does."""
    steps = JpegImageFile(io.BytesIO(jpeg.data)).quantization
    again = as_jpeg(shades, qtables=[steps[min(steps)]])
    return squared_error(again, jpeg_shades) < _SAVED_AGAIN * squared_error(shades, jpeg_shades)
