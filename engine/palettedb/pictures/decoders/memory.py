"""Pixels that a caller gives in memory."""

from PIL import Image

from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.samples import Samples, check_is_picture, seen_bytes, white_of_array

# An image that was opened from a file may not have been decoded yet.
_BYTES_PER_PIXEL_OF_PLUGIN = {"WEBP": 16, "AVIF": 18, "HEIF": 12, "JPEG2000": 20}


class ImageDecoder(Decoder):
    def __init__(self, image: Image.Image) -> None:
        super().__init__(image)
        is_loaded = image._im is not None
        self.bytes_per_pixel = 0 if is_loaded else _BYTES_PER_PIXEL_OF_PLUGIN.get(image.format or "", 4)


class ArrayDecoder(Decoder):
    bytes_per_pixel = 8

    def __init__(self, array: Samples) -> None:
        check_is_picture(array)
        self._array, self.size = array, (array.shape[1], array.shape[0])
        if array.dtype == "u1" and array.flags.c_contiguous:
            self.bytes_per_pixel = 4

    def load(self) -> None:
        levels, self.stretched_to = seen_bytes(self._array, white := white_of_array(self._array))
        self._note_depth(self._array, white)
        self.image = Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
