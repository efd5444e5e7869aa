"""WebP, and the first frame of an animated one."""

import io

from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from palettedb.pictures.readers.base import Reader
from palettedb.pictures.samples import image_of_bytes


class WebpReader(Reader):
    """Pillow reads a still picture as an animation, in twice to four times the memory."""

    def __init__(self, data: bytes) -> None:
        super().__init__(file := WebPImageFile(io.BytesIO(data)))
        self._data, self.has_more_frames = data, file.is_animated
        at, self._is_in_frames = 12, False
        while (chunk := data[at : at + 4]) not in (b"VP8 ", b"VP8L", b""):
            self._is_in_frames |= chunk == b"ANMF"
            length = 16 if chunk == b"ANMF" else int.from_bytes(data[at + 4 : at + 8], "little")
            at += 8 + length + length % 2
        self.is_lossless = chunk == b"VP8L"
        self.bytes_per_pixel = (
            17 if self._is_in_frames else 9 if self.is_lossless or file.mode == "RGBA" else 5
        )

    def load(self) -> None:
        if self._is_in_frames:
            return super().load()
        import imagecodecs

        header: Image.Image = self.image
        samples = imagecodecs.webp_decode(self._data, hasalpha=True)
        self.image = image_of_bytes(samples, "RGB", "A" if header.mode == "RGBA" else "X")
        self.image.info = header.info
