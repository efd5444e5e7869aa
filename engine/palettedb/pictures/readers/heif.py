"""HEIC and AVIF, which are one container around two codecs."""

import io
import struct
from collections.abc import Mapping
from typing import Any

import imagecodecs
import numpy as np
import pillow_heif
from PIL.AvifImagePlugin import AvifImageFile

from palettedb.pictures.color_spaces import stated_profile
from palettedb.pictures.readers.base import Reader
from palettedb.pictures.readers.boxes import boxes

_DEEP = 12  # bits. Cameras write 8 or 10, and their dark photos are meant to be dark


class HeicReader(Reader):
    turns_itself = True

    def __init__(self, data: bytes) -> None:
        file = pillow_heif.HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]
        super().__init__(file)
        # libheif does not count thumbnails, depth maps and gain maps, nor the frames of a sequence.
        self.has_more_frames = file.n_frames > 1 or any(boxes(data, b"moov"))
        self.bytes_per_pixel = _bytes_per_pixel(file.info, file.mode)
        self._data, self._is_deep = data, file.info.get("bit_depth") == _DEEP

    def load(self) -> None:
        super().load()
        if self._is_deep:
            file = pillow_heif.open_heif(self._data, convert_hdr_to_8bit=False)
            self._stretch_deep(lambda: np.asarray(file), 65535)


class AvifReader(Reader):
    """Pillow's plugin drops the crop and the code points of the colour space, so libheif reads those."""

    def __init__(self, data: bytes) -> None:
        super().__init__(file := AvifImageFile(io.BytesIO(data)))
        self.has_more_frames = file.is_animated
        try:
            header = pillow_heif.open_heif(data)
            self._info, shown = header.info, header.size
        except Exception:  # a damaged tag is no reason to refuse the pixels
            self._info, shown = {}, self.size
        self._data, self._crop = data, _crop(data, self.size, shown)
        self.bytes_per_pixel = _bytes_per_pixel(self._info, file.mode) + 3 + 4 * bool(self._crop)

    def load(self) -> None:
        self.image.load()
        if self._info.get("bit_depth") == _DEEP:
            self._stretch_deep(
                lambda: imagecodecs.avif_decode(self._data, index=0, numthreads=1), 2**_DEEP - 1
            )
        if self._crop:
            self.image = self.image.crop(self._crop)
        self.size = self.image.size

    def profile(self) -> object:
        return super().profile() or stated_profile(self._info, self.image.mode)


def _bytes_per_pixel(info: Mapping[Any, Any], mode: str) -> float:
    """The codec's planes, then RGB samples and Pillow's copy of them, and perhaps the deep samples too."""
    has_alpha = mode[-1] in "Aa"
    planes = (1.5 if info.get("chroma") == 420 else 3) + has_alpha
    deep = 3 * (3 + has_alpha) * (info.get("bit_depth") == _DEEP)
    return planes * (1 if info.get("bit_depth") == 8 else 2) + 6 + 3 * has_alpha + deep


def _crop(data: bytes, coded: tuple[int, int], shown: tuple[int, int]) -> tuple[int, int, int, int] | None:
    """Of the file's clean apertures, the one of the size that libheif gives for the main picture."""
    for aperture in boxes(data, b"meta", b"iprp", b"ipco", b"clap"):
        fractions = list(struct.iter_unpack(">ii", aperture)) if len(aperture) == 32 else []
        if not (fractions and all(denominator for _, denominator in fractions)):
            continue
        width, height, across, down = (numerator / denominator for numerator, denominator in fractions)
        left, top = int((coded[0] - width) / 2 + across), int((coded[1] - height) / 2 + down)
        size = round(width), round(height)
        if (
            sorted(size) == sorted(shown)
            and 0 <= left <= coded[0] - size[0]
            and 0 <= top <= coded[1] - size[1]
        ):
            return left, top, left + size[0], top + size[1]
    return None
