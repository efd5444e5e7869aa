"""BMP."""

import io
import struct

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile

from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.samples import to_bytes

_BIT_FIELDS = (3, 6)
_V5_HEADER, _EMBEDDED_PROFILE = b"\x7c\0\0\0", b"DEBM"


class BmpDecoder(Decoder):
    is_lossless = True

    def __init__(self, data: bytes) -> None:
        self._data, self._has_rare_masks = data, False
        try:
            super().__init__(BmpImageFile(io.BytesIO(data)))
        except OSError:
            if int.from_bytes(data[30:34], "little") not in _BIT_FIELDS:
                raise
            width, height = struct.unpack_from("<ii", data, 18)
            self.image, self.size = Image.Image(), (width, abs(height))
            self._has_rare_masks, self.bytes_per_pixel = True, 9

    def load(self) -> None:
        if self._has_rare_masks:
            self.image = self._from_masks()
        super().load()

    def _from_masks(self) -> Image.Image:
        """Pillow knows only a few layouts of the bits, and imagecodecs misreads some."""
        start, header, width, height, _, bits, kind = struct.unpack_from("<IIiiHHI", self._data, 10)
        if bits not in (16, 32):
            raise NotImplementedError(f"it has masks for pixels of {bits} bits")
        masks = struct.unpack_from("<4I" if header >= 56 or kind == 6 else "<3I", self._data, 54)
        row = width + width % 2 * (bits == 16)
        pixels = np.frombuffer(self._data, f"<u{bits // 8}", row * abs(height), start).reshape(-1, row)
        pixels = pixels[:: -1 if height > 0 else 1, :width]
        masks = masks if masks[-1] else masks[:3]
        channels = [Image.fromarray(to_bytes(pixels & mask, mask or 1)) for mask in masks]
        return Image.merge("RGBA"[: len(channels)], channels)

    def profile(self) -> object:
        if self._data[14:18] != _V5_HEADER or self._data[70:74] != _EMBEDDED_PROFILE:
            return None
        start, length = struct.unpack_from("<II", self._data, 126)
        return self._data[14 + start : 14 + start + length]
