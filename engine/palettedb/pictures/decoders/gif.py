"""GIF, still or animated."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image
from PIL.GifImagePlugin import GifImageFile

from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.decoders.canvas import Disposal, Patch, frames_of_patches
from palettedb.pictures.picture import Size
from palettedb.pictures.samples import Samples

_BLOCK = re.compile(rb"[!,;]")  # an extension, an image and the trailer
_CONTROL = b"!\xf9\x04"
_DISPOSALS = {2: Disposal.CLEAR, 3: Disposal.RESTORE, 4: Disposal.RESTORE}
_MOST_CODE_BITS = 11


class GifDecoder(Decoder):
    """Reads a GIF, which does not count as lossless, since it has only 256 colours.

    Pillow reads the first frame. It disposes of later ones otherwise than browsers do, and stops at a
    spoilt one, so they are drawn here.
    """

    bytes_per_pixel = 3
    is_from_palette = True

    def __init__(self, data: bytes) -> None:
        super().__init__(GifImageFile(io.BytesIO(data)))
        self._data = data
        self.has_more_frames = len(list(islice(self._patches(), 2))) > 1

    def frames(self) -> Iterator[Decoder]:
        return frames_of_patches(self, self._patches())

    def _patches(self) -> Iterator[Patch]:
        data, control, count, has_strayed = self._data, bytes(4), 0, False
        at = 13 + len(shared_palette := _palette(data, 13, data[10]))
        while found := _BLOCK.search(data, at):
            has_strayed |= found.start() > at
            at = found.start()
            if found[0] == b";":  # which among stray bytes may be no trailer
                if not has_strayed or (at := data.find(_CONTROL, at)) < 0:
                    break
                self.is_damaged = True
                continue
            if found[0] == b"!":
                control = data[at + 3 : at + 7] if data.startswith(_CONTROL, at) else control
                at = _after_sub_blocks(data, at + 2)
                continue
            left, top, width, height, flags = struct.unpack("<4HB", data[at + 1 : at + 10].ljust(9, b"\0"))
            start = at + 10 + len(palette := _palette(data, at + 10, flags))
            at, (options, delay, clear) = _after_sub_blocks(data, start + 1), struct.unpack("<BHB", control)
            control = bytes(4)
            # After stray bytes, what passes the canvas is only noise that began as an image does.
            is_noise = has_strayed and count and (left + width > self.size[0] or top + height > self.size[1])
            if start + 1 >= len(data) or data[start] > _MOST_CODE_BITS or is_noise:
                self.is_damaged = True
                continue
            count += 1
            read = partial(
                self._samples,
                memoryview(data)[start:at],
                (width, height),
                bool(flags & 64),
                palette or shared_palette,
                clear if options & 1 else None,
            )
            disposal = _DISPOSALS.get(options >> 2 & 7, Disposal.KEEP)
            yield Patch(left, top, (width, height), 10 * delay, True, disposal, read)
        if count > 1 and not found:  # a still that lacks only its trailer has lost nothing
            self.is_damaged = True

    def _samples(
        self, codes: memoryview, size: Size, is_interlaced: bool, palette: bytes, clear: int | None
    ) -> Samples:
        """One image as (row, column, RGBA). What is cut or spoilt of it is transparent."""
        colors = np.full((256, 4), 255, np.uint8)
        colors[:, :3] = 0 if palette else np.arange(256)[:, None]
        colors[: len(palette) // 3, :3] = np.frombuffer(palette, np.uint8).reshape(-1, 3)
        if clear is not None:
            colors[clear] = 0
        indices, coded = Image.new("P", size), (bytes(codes[1:]), "gif", codes[0], is_interlaced, -1)
        try:
            indices.frombytes(*coded)
        except ValueError:
            self.is_damaged = True
            with suppress(ValueError):  # what it draws on two grounds alike is what it has read
                (again := Image.new("P", size, 1)).frombytes(*coded)
            return np.asarray(
                colors[np.asarray(indices)] * (np.asarray(indices) == np.asarray(again))[..., None]
            )
        return colors.take(np.asarray(indices), axis=0)


def _palette(data: bytes, at: int, flags: int) -> bytes:
    return data[at : at + (6 << (flags & 7))] if flags & 128 else b""


def _after_sub_blocks(data: bytes, at: int) -> int:
    while at < len(data) and data[at]:
        at += data[at] + 1
    return at + 1
