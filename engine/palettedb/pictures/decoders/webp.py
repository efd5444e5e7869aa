"""WebP, still or animated."""

import io
from collections.abc import Iterator
from functools import partial

from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.decoders.canvas import Disposal, Patch, frames_of_patches
from palettedb.pictures.samples import Samples, image_of_bytes


class WebpDecoder(Decoder):
    """Reads a WebP. Pillow reads a still as an animation, in twice to four times the memory."""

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
        header: Image.Image = self.image
        samples = _rgba(self._data)
        self.image = image_of_bytes(samples, "RGB", "A" if header.mode == "RGBA" else "X")
        self.image.info = header.info

    def frames(self) -> Iterator[Decoder]:
        """libwebp's own animation stops at a spoilt frame, so each is read as a still."""
        chunks = _chunks(memoryview(self._data)[12 : 8 + int.from_bytes(self._data[4:8], "little")])
        return frames_of_patches(self, (_patch(content) for kind, content in chunks if kind == b"ANMF"))


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The kind and the content of each chunk."""
    at = 0
    while at + 8 <= len(data):
        length = int.from_bytes(data[at + 4 : at + 8], "little")
        yield bytes(data[at : at + 4]), data[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def _patch(frame: memoryview) -> Patch:
    """What an ANMF chunk draws."""
    left, top, across, down, duration = (
        int.from_bytes(frame[at : at + 3], "little") for at in range(0, 15, 3)
    )
    kinds = [kind for kind, _ in _chunks(frame[16:])]
    has_alpha = b"ALPH" in kinds or (kinds[:1] == [b"VP8L"] and bool(frame[28] & 16))
    return Patch(
        2 * left,
        2 * top,
        (across + 1, down + 1),
        duration,
        has_alpha and not frame[15] & 2,
        Disposal.CLEAR if frame[15] & 1 else Disposal.KEEP,
        partial(_samples_of_frame, frame),
        is_lossless=b"VP8L" in kinds,
    )


def _samples_of_frame(frame: memoryview) -> Samples:
    body = b"WEBPVP8X\x0a\0\0\0\x10\0\0\0" + frame[6:12] + frame[16:]  # with alpha, and of the frame's size
    return _rgba(b"RIFF" + len(body).to_bytes(4, "little") + body)


def _rgba(still: bytes) -> Samples:
    import imagecodecs

    return imagecodecs.webp_decode(still, hasalpha=True)
