"""PNG, and the first frame of an animated one."""

import io
import zlib
from collections.abc import Iterator

import imagecodecs
from PIL import Image, PngImagePlugin

from palettedb.pictures.color_spaces import profile_of_codes, stated_profile
from palettedb.pictures.readers.base import Reader

TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_KEPT_TEXTS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0")  # these can hold a turn
_PROFILE_BYTES = 16 * 2**20
_DEEP_CHANNELS = {b"\x10\2": 3, b"\x10\4": 2, b"\x10\6": 4}  # by the header's depth and kind of colour


class PngReader(Reader):
    """Pillow refuses a whole file for one long or spoilt note, so it is given only those that matter."""

    is_lossless = True

    def __init__(self, data: bytes) -> None:
        self._notes: dict[bytes, bytes] = {}
        view, kept, start, kind = memoryview(data), [], 0, b""
        for kind, at, end in chunks(data):
            if kind[:1].isupper() or kind == b"fdAT":
                continue
            content = data[at + 8 : end - 4]
            is_whole = zlib.crc32(view[at + 4 : end - 4]) == int.from_bytes(data[end - 4 : end])
            self.is_damaged |= not is_whole
            if is_whole and kind in (b"iCCP", b"cICP", b"eXIf"):
                self._notes.setdefault(kind, content)
            if not is_whole or kind == b"iCCP" or (kind in TEXTS and not _is_kept(kind, content)):
                kept.append(view[start:at])
                start = end
        self.is_damaged |= kind != b"IEND"
        self._data = b"".join([*kept, view[start:]]) if kept else data
        super().__init__(file := PngImagePlugin.PngImageFile(io.BytesIO(self._data)))
        self.has_more_frames = file.is_animated
        self.bytes_per_pixel = (1 if file.mode in ("1", "L", "P") else 4) * (1 + file.is_animated)
        self._deep_channels = _DEEP_CHANNELS.get(data[24:26], 0)
        self.bytes_per_pixel += 3 * self._deep_channels

    def load(self) -> None:
        super().load()
        if self._deep_channels:
            self._stretch_deep(lambda: imagecodecs.png_decode(self._data), 65535)

    def profile(self) -> object:
        if len(codes := self._notes.get(b"cICP", b"")) == 4:
            return profile_of_codes(codes[0], codes[1], self.image.mode[0] in "1LI")
        if b"iCCP" in self._notes:
            return _inflated(self._notes[b"iCCP"].partition(b"\0")[2][1:], _PROFILE_BYTES)
        return stated_profile(self.image.info, self.image.mode)

    def _exif(self) -> Image.Exif:
        """A PNG's own `getexif` would decode it, to look behind the pixels."""
        carrier = Image.Image()
        carrier.info = dict(self.image.info)
        if b"eXIf" in self._notes:
            carrier.info["exif"] = self._notes[b"eXIf"]
        return carrier.getexif()


def chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The kind, start and end of each whole one."""
    at, kind = 8, b""
    while kind != b"IEND" and (end := at + 12 + int.from_bytes(data[at : at + 4])) <= len(data):
        if not (kind := data[at + 4 : at + 8]).isalpha():
            return
        yield kind, at, end
        at = end


def _is_kept(kind: bytes, content: bytes) -> bool:
    if not content.startswith(_KEPT_TEXTS) or len(content) > PngImagePlugin.MAX_TEXT_CHUNK:
        return False
    text = content.partition(b"\0")[2]
    if kind == b"tEXt" or (kind == b"iTXt" and text[:1] == b"\0"):
        return True
    packed = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[-1]
    return _inflated(packed, PngImagePlugin.MAX_TEXT_CHUNK) is not None


def _inflated(packed: bytes, limit: int) -> bytes | None:
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(packed, limit)
    except zlib.error:
        return None
    return None if inflater.unconsumed_tail else content
