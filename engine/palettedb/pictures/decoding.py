"""The one decoder: any image argument becomes a small, upright sRGB Picture."""

import hashlib
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from palettedb import forks
from palettedb.pictures import budget
from palettedb.pictures.coding import coding_of
from palettedb.pictures.color_spaces import in_srgb
from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.decoders.memory import ArrayDecoder, ImageDecoder
from palettedb.pictures.digests import digest_of_hidden, digest_of_image
from palettedb.pictures.formats import format_of, open_as
from palettedb.pictures.grounds import needs_black
from palettedb.pictures.headers import camera_in, states_other_size
from palettedb.pictures.picture import Coding, Original, Picture, Pixels, Size
from palettedb.pictures.plain_jpeg import plain_picture
from palettedb.pictures.planes import fitted_size, large_size, planes_of, scaled
from palettedb.pictures.resize import (
    Resize,
    cost_of_shrinking,
    opacity_of,
    packed,
    resized,
    resized_by_pillow,
    shrunk,
)
from palettedb_core import limits
from palettedb_core.errors import PaletteDBError, PictureError
from palettedb_core.inputs import name_of, read_file
from palettedb_core.records import ImageInput

TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# How the libraries say that a file is of a kind that they do not read.
_UNSUPPORTED = re.compile("unsupported|not supported|not implemented|no decoding plugin", re.IGNORECASE)


class _Upright(NamedTuple):
    """A picture and its opacity, both shrunk, and the size that they had."""

    image: Image.Image
    opacity: Image.Image | None
    size: Size
    is_in_own_colors: bool  # and not in sRGB


def decode(image: ImageInput, name: str = "") -> Picture:
    """Decode an image, or raise a PictureError that names it and the cause."""
    data = read_file(image, name)
    if data is not None:
        return decode_file(data, hashlib.sha256(data).digest(), name or name_of(image))
    with forks.postponed(), _naming(name or "the picture", "image"):
        decoder = ImageDecoder(image) if isinstance(image, Image.Image) else ArrayDecoder(np.asarray(image))
        with _room_for(decoder, large_size):
            upright = _upright(decoder, large_size, resize=resized)
            original = Original(*_planes(upright), _coding(decoder), orientation=_orientation(decoder))
            return Picture(original, *upright.size, digest_of_image(decoder, original.orientation))


def decode_file(data: bytes, digest: bytes, name: str) -> Picture:
    """Decode the first picture in the bytes of a file whose SHA-256 is known."""
    if plain := plain_picture(data, digest):
        return plain
    file = OpenFile(data, name)
    return file.picture(file.decoder, digest)


def decode_to_show(data: bytes, name: str, side: int) -> Image.Image:
    """A file as the database sees it, with its longer side at most `side`."""
    file = OpenFile(data, name)
    return file.image(file.decoder, side)


def decode_whole(data: bytes, name: str) -> Image.Image:
    """A file as the database sees it, in mode RGB and at its full size."""
    return decode_to_show(data, name, limits.SIDE_PIXELS)


class Layers(NamedTuple):
    """A file at its full size, with digests of the samples that 8 bits on a ground do not show.

    `on_white` is in the colours of `profile`, since sRGB would clip some.
    """

    on_white: Image.Image
    opacity: Image.Image | None
    profile: object
    deep_digest: bytes
    hidden_digest: bytes


class OpenFile:
    """A file whose header has been read. A method's `decoder` is its own, or that of one of its frames."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name, self._size = name, len(data)
        with _naming(name, "file"):
            self.format = format_of(data)
        with self.reading():
            self.decoder = open_as(self.format, data)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A block that calls the format's library. Whatever fails in it is a PictureError about the file."""
        with forks.postponed(), _naming(self.name, f"{self.format} file"):
            yield

    @contextmanager
    def room_for(self, decoder: Decoder, shrink: Callable[[Size], Size] | None = None) -> Iterator[None]:
        """As `reading`, with the memory to load a decoder and shrink its image, by default to a Picture."""
        with self.reading(), _room_for(decoder, shrink or large_size):
            yield

    def picture(self, decoder: Decoder, digest: bytes) -> Picture:
        with self.room_for(decoder):
            camera, upright = camera_in(decoder.exif()), _upright(decoder, large_size, resize=resized)
            original = Original(
                *_planes(upright),
                _coding(decoder, self.format),
                has_more_frames=decoder.has_more_frames,
                format=self.format,
                file_size=self._size,
                is_lossless=decoder.is_lossless,
                jpeg_quality=decoder.jpeg_quality,
                has_camera_exif=any(camera),
                was_resized=states_other_size(decoder.exif(), upright.size),
                is_damaged=decoder.is_damaged,
                orientation=_orientation(decoder),
            )
        return Picture(original, *upright.size, digest)

    def image(self, decoder: Decoder, side: int) -> Image.Image:
        with self.room_for(decoder, shrink := partial(fitted_size, side=side)):
            return _upright(decoder, shrink).image

    def layers(self) -> Layers:
        """The first picture at its full size."""
        decoder, whole = self.decoder, partial(scaled, scale=1)
        with self.room_for(decoder, whole):
            upright = _upright(decoder, whole, in_layers=True)
            profile = decoder.profile() if upright.is_in_own_colors else None
            return Layers(*upright[:2], profile, decoder.deep_digest, digest_of_hidden(decoder.image))


@contextmanager
def _room_for(decoder: Decoder, shrink: Callable[[Size], Size]) -> Iterator[None]:
    """Wait for the memory that decoding takes, and free it afterwards."""
    check_size(*decoder.size)
    size = shrink(decoder.size)
    drafted = decoder.draft(size)
    with budget.reserve(decoder.cost() + cost_of_shrinking(drafted, size)), closing(decoder):
        try:
            yield
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # whoever keeps the error would keep the pixels
            raise


@contextmanager
def _naming(name: str, kind: str) -> Iterator[None]:
    """Decoders raise all manner of exceptions; make each one a PictureError about `name`."""
    try:
        yield
    except PictureError as error:
        raise PictureError(f"{name} {error}", error.reason) from None
    except (PaletteDBError, ImportError):
        raise
    except (MemoryError, Image.DecompressionBombError):
        raise PictureError(f"{name} has too many pixels to decode in memory", "too_large") from None
    except Exception as error:
        cause = ascii(str(error).strip()[:200] or type(error).__name__)[1:-1]
        if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(cause):
            raise PictureError(
                f"{name} is an unsupported kind of {kind}: {cause}", "unsupported_format"
            ) from None
        raise PictureError(f"{name} is a damaged {kind}: {cause}", "damaged") from None


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise PictureError("has no pixels", "empty")
    # Each row and column also has a cost of its own, which rules in a picture one pixel wide.
    if width * height > limits.PIXELS or max(width, height) > limits.SIDE_PIXELS:
        raise PictureError(
            f"is {width} x {height} pixels, past the limit of {limits.PIXELS // 10**6} megapixels "
            f"or {limits.SIDE_PIXELS:,} a side",
            "too_large",
        )


def _upright(
    decoder: Decoder,
    shrink: Callable[[Size], Size],
    in_layers: bool = False,
    resize: Resize = resized_by_pillow,
) -> _Upright:
    """A picture that is only shown is resized by Pillow, so that it never waits for a kernel to compile."""
    decoder.load()
    size, orientation = decoder.size, _orientation(decoder)
    laid_on = partial(shrunk, decoder.image, shrink(size), decoder.box, resize, decoder.levels)
    small, opacity = laid_on("white"), opacity_of(decoder.image, size if in_layers else fitted_size(size))
    if opacity and not in_layers and needs_black(small, opacity):
        small = laid_on("black")
    is_in_own_colors = in_layers and small.mode == "RGB"
    small = small if is_in_own_colors else in_srgb(small, decoder.profile())
    if (turn := TO_UPRIGHT.get(orientation)) is not None:
        small, opacity = small.transpose(turn), opacity and opacity.transpose(turn)
    return _Upright(small, opacity, size[::-1] if orientation >= 5 else size, is_in_own_colors)


def _coding(decoder: Decoder, format: str = "") -> Coding:
    return coding_of(decoder, format, turn_of(decoder))


def turn_of(decoder: Decoder) -> Image.Transpose | None:
    """What sets a decoder's image upright."""
    return TO_UPRIGHT.get(_orientation(decoder))


def _orientation(decoder: Decoder) -> int:
    try:
        orientation = None if decoder.turns_itself else decoder.exif().get(ExifTags.Base.Orientation)
        return int(orientation) if orientation is not None and orientation in TO_UPRIGHT else 1
    except Exception:  # a damaged tag is no reason to refuse the pixels
        return 1


def _planes(upright: _Upright) -> tuple[Pixels, Pixels, Pixels | None]:
    """The arrays of an Original."""
    opacity = None if upright.opacity is None else np.array(upright.opacity)
    return *planes_of(packed(upright.image), upright.size), opacity
