"""HEIC and AVIF, which are one container around two codecs."""

import io
import struct
from collections.abc import Iterator, Mapping
from copy import copy
from functools import partial
from itertools import chain, repeat
from typing import Any, cast

import imagecodecs
import numpy as np
import pillow_heif
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile

from palettedb.pictures.color_spaces import stated_profile
from palettedb.pictures.decoders.base import Decoder, FrameDecoder, page_from
from palettedb.pictures.decoders.boxes import boxes
from palettedb.pictures.decoders.tracks import frames_of_track, tracks_of
from palettedb.pictures.samples import Samples, image_of_bytes, seen_bytes, to_bytes
from palettedb_core.errors import PictureError

_DEEP = 12  # bits. Cameras write 8 or 10, and their dark photos are meant to be dark
_BYTES_PER_PIXEL_OF_TRACK = 32  # with the frames that later ones are predicted from
_BYTES_OF_ALL_COPIES = 256 * 2**20  # each picture of an AVIF is read from a copy of the file


class HeicDecoder(Decoder):
    """Reads a HEIC's primary picture. Thumbnails, depth maps and gain maps are no further pictures."""

    turns_itself = True

    def __init__(self, data: bytes) -> None:
        file = pillow_heif.HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]
        super().__init__(file)
        self._data, self._primary = data, file.tell()
        self.has_more_frames = file.n_frames > 1 or any(boxes(data, b"moov"))
        self.bytes_per_pixel = _bytes_per_pixel(file.info, file.mode)
        self._is_deep = file.info.get("bit_depth") == _DEEP

    def frames(self) -> Iterator[Decoder]:
        """Its pictures are pages, or beside a sequence they are frames of no duration."""
        tracks, file = (
            list(tracks_of(self._data)),
            pillow_heif.open_heif(self._data, convert_hdr_to_8bit=False),
        )
        for index in sorted(range(len(file)), key=lambda index: index != self._primary):
            page = HeicDecoder(self._data) if index == self._primary else _LaterPicture(file[index])
            page.duration = 0 if tracks else None
            yield page
        for track in tracks:
            read = partial(_next_of, frames_of_track(self._data, track))
            for duration in track.durations:
                frame = FrameDecoder(self, track.size, duration, read)
                frame.bytes_per_pixel = _BYTES_PER_PIXEL_OF_TRACK
                yield frame

    def load(self) -> None:
        super().load()
        if self._is_deep:
            file = pillow_heif.open_heif(self._data, convert_hdr_to_8bit=False)
            self._stretch_deep(lambda: np.asarray(file), 65535)


class _LaterPicture(Decoder):
    """A picture of a HEIC other than its primary one."""

    turns_itself = True

    def __init__(self, picture: pillow_heif.HeifImage) -> None:
        self._picture, self.size = picture, picture.size
        self.bytes_per_pixel = _bytes_per_pixel(picture.info, picture.mode) + 8

    def load(self) -> None:
        samples, info = np.asarray(self._picture), cast(dict[Any, Any], self._picture.info)
        if info["bit_depth"] == _DEEP:
            samples, self.stretched_to = seen_bytes(samples, 65535)
        elif samples.itemsize > 1:
            samples = to_bytes(samples, 65535)
        self.image = image_of_bytes(samples, "RGB", "a" if self._picture.premultiplied_alpha else "A")
        self.image.info, self.size = info, self.image.size

    def _exif(self) -> Image.Exif:
        (exif := Image.Exif()).load(cast(bytes, self._picture.info["exif"] or b""))
        return exif


class AvifDecoder(Decoder):
    """Reads an AVIF. Pillow's plugin drops the crop and the colour space's codes, so libheif reads those."""

    _index = 0  # in its sequence

    def __init__(self, data: bytes) -> None:
        super().__init__(file := AvifImageFile(io.BytesIO(data)))
        try:
            header = pillow_heif.open_heif(data)
            self._info, shown = header.info, header.size
            self._items = [
                each._c_image.item_id for each in sorted(header, key=lambda it: not it.info["primary"])
            ]
        except Exception:  # a damaged tag is no reason to refuse the pixels
            self._info, shown, self._items = {}, self.size, []
        self.has_more_frames = file.is_animated or len(self._items) > 1 or any(boxes(data, b"moov"))
        self._data, self._crop = data, _crop(data, self.size, shown)
        self.bytes_per_pixel = _bytes_per_pixel(self._info, file.mode) + 3 + 4 * bool(self._crop)

    def frames(self) -> Iterator[Decoder]:
        """As a HEIC's. libavif reads only the primary picture or the first track, as the brand says."""
        tracks = list(tracks_of(self._data))
        if len(tracks) > 1:
            raise NotImplementedError("it has several sequences")
        if len(self._items) * len(self._data) > _BYTES_OF_ALL_COPIES:
            raise PictureError(f"has {len(self._items):,} pictures, too many for its size", "too_large")
        items: list[int | None] = [*self._items] or [None] * any(boxes(self._data, b"meta", b"pitm"))
        for item in items:
            page = page_from(partial(AvifDecoder, _showing(self._data, b"avif", item)))
            page.duration = 0 if tracks else None
            yield page
        if tracks:
            sequence = AvifDecoder(_showing(self._data, b"avis"))
            durations = chain(tracks[0].durations, repeat(0))
            for index in range(cast(AvifImageFile, sequence.image).n_frames):
                frame = copy(sequence)
                frame._index, frame.duration = index, next(durations)
                frame.bytes_per_pixel += _BYTES_PER_PIXEL_OF_TRACK
                yield frame

    def load(self) -> None:
        self.image.seek(self._index)
        self.image.load()
        if self._info.get("bit_depth") == _DEEP:
            self._stretch_deep(
                lambda: imagecodecs.avif_decode(self._data, index=self._index, numthreads=1), 2**_DEEP - 1
            )
        if self._crop:
            self.image = self.image.crop(self._crop)
        self.size = self.image.size

    def profile(self) -> object:
        return super().profile() or stated_profile(self._info, self.image.mode)


def _next_of(frames: Iterator[Samples]) -> Samples:
    if (samples := next(frames, None)) is None:
        raise EOFError("it follows a frame that is cut or spoilt")
    return samples


def _showing(avif: bytes, brand: bytes, item: int | None = None) -> bytes:
    """The file with another major brand, and with `item` as its primary picture."""
    changed = bytearray(avif)
    changed[8:12] = brand
    if item is not None:
        primary = next(boxes(memoryview(changed), b"meta", b"pitm"))
        primary[4:] = item.to_bytes(len(primary) - 4)
    return bytes(changed)


def _bytes_per_pixel(info: Mapping[Any, Any], mode: str) -> float:
    """The codec's planes, then RGB samples and Pillow's copy of them, and perhaps the deep samples too."""
    has_alpha = mode[-1] in "Aa"
    planes = (1.5 if info.get("chroma") == 420 else 3) + has_alpha
    deep = 3 * (3 + has_alpha) * (info.get("bit_depth") == _DEEP)
    return planes * (1 if info.get("bit_depth") == 8 else 2) + 6 + 3 * has_alpha + deep


def _crop(data: bytes, coded: tuple[int, int], shown: tuple[int, int]) -> tuple[int, int, int, int] | None:
    """The box of the clean aperture that has the size that libheif gives for the main picture."""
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
