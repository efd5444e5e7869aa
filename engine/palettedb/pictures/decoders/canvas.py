"""The canvas on which GIF, APNG and WebP draw their frames, as browsers draw them."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np

from palettedb.pictures.decoders.base import Decoder, FrameDecoder
from palettedb.pictures.picture import Size
from palettedb.pictures.samples import Samples, row_bands

_COPIES = 5  # the canvas, what a patch covers, the patch, and what its decoder holds


class Disposal(Enum):
    """What becomes of a patch's rectangle before the next is drawn."""

    KEEP = 0
    CLEAR = 1
    RESTORE = 2


class Patch(NamedTuple):
    """What one frame draws. `read` gives (row, column, RGBA), and may give too few rows if it is cut."""

    left: int
    top: int
    size: Size
    duration: float  # in milliseconds
    blends: bool  # it is laid over the canvas, and does not replace it
    disposal: Disposal
    read: Callable[[], Samples]
    is_lossless: bool = False


def frames_of_patches(
    file: Decoder, patches: Iterable[Patch], sample_type: type = np.uint8, is_grey: bool = False
) -> Iterator[Decoder]:
    """A decoder of the whole canvas after each patch. A patch that passes the edge widens the canvas."""
    canvas, size, is_lossless = _Canvas(sample_type, is_grey), file.size, True
    for patch in patches:
        size = max(size[0], patch.left + patch.size[0]), max(size[1], patch.top + patch.size[1])
        is_lossless = patch.is_lossless and (is_lossless or (patch.size == size and not patch.blends))
        frame = FrameDecoder(file, size, patch.duration, partial(canvas.draw, patch, size))
        frame.is_lossless, frame.bytes_per_pixel = is_lossless, _COPIES * 4 * np.dtype(sample_type).itemsize
        yield frame


class _Canvas:
    def __init__(self, sample_type: type, is_grey: bool) -> None:
        self._pixels: Samples = np.zeros((0, 0, 4), sample_type)
        self._is_grey = is_grey
        self._undo: tuple[tuple[slice, slice], Samples | int] | None = None

    def draw(self, patch: Patch, size: Size) -> Samples:
        """Draw the next patch, and give a view of the canvas, without alpha if it is opaque."""
        if (shape := self._pixels.shape[:2]) != size[::-1]:
            self._pixels = np.pad(self._pixels, ((0, size[1] - shape[0]), (0, size[0] - shape[1]), (0, 0)))
        if self._undo:
            self._pixels[self._undo[0]], self._undo = self._undo[1], None
        box = np.s_[patch.top : patch.top + patch.size[1], patch.left : patch.left + patch.size[0]]
        if patch.disposal is not Disposal.KEEP:
            self._undo = box, 0 if patch.disposal is Disposal.CLEAR else self._pixels[box].copy()
        layer = patch.read()
        under = self._pixels[box][: len(layer)]
        if patch.blends and layer.size:
            for lower, upper in zip(row_bands(under), row_bands(layer), strict=True):
                _blend(lower, upper)
        else:
            under[...] = layer
        shown = self._pixels[..., ::3] if self._is_grey else self._pixels
        return shown[..., :-1] if shown[..., -1].min() == np.iinfo(shown.dtype).max else shown


def _blend(lower: Samples, upper: Samples) -> None:
    """Porter and Duff's "over", in place, for RGBA that is not premultiplied."""
    opaque, whole_pixel = np.iinfo(lower.dtype).max, f"u{4 * lower.itemsize}"
    is_opaque = upper[..., 3] == opaque
    np.copyto(lower.view(whole_pixel)[..., 0], upper.view(whole_pixel)[..., 0], where=is_opaque)
    if (is_sheer := ~is_opaque & (upper[..., 3] != 0)).any():
        below, above = lower[is_sheer].astype(np.float32), upper[is_sheer].astype(np.float32)
        weight = below[:, 3:] * (1 - above[:, 3:] / opaque)
        alpha = above[:, 3:] + weight
        lower[is_sheer] = np.rint(
            np.hstack([(above[:, :3] * above[:, 3:] + below[:, :3] * weight) / alpha, alpha])
        )
