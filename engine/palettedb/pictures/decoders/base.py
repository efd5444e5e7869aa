"""What the decoder needs of every format."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from PIL import Image

from palettedb.pictures.color_spaces import stated_profile
from palettedb.pictures.levels import Levels, may_be_faint, used_levels
from palettedb.pictures.picture import Box, Size
from palettedb.pictures.resize import bands
from palettedb.pictures.samples import (
    Samples,
    deep_digest,
    extremes,
    image_of_bytes,
    row_bands,
    seen_bytes,
    usual_white,
)


class Decoder:
    """Reads one picture of a file. Making one reads a header and no pixels. This base reads a Pillow image.

    Decoders open files with one plugin of Pillow's, and not with `Image.open`, whose limit on pixels and
    list of plugins belong to the whole process.
    """

    size: Size
    image: Image.Image  # whole after `load`
    box: Box | None = None  # where the picture lies in a drafted `image`
    bytes_per_pixel: float = 4  # at the peak of `load`, as benchmarks/decoding.py measures it
    turns_itself = False  # `image` is upright, whatever EXIF says
    levels = Levels(0, 65535)  # of an `image` in mode I or F
    stretched_to: Levels | None = None  # in a deep picture that would be too faint to see
    has_more_frames = False
    duration: float | None = None  # of a frame of an animation, in milliseconds. None for a still or a page
    is_from_palette = False  # its colours were a palette's, whatever the mode of `image`
    is_lossless = False
    is_damaged = False
    deep_digest = b""  # of its samples, where they say more than 8 bits can
    jpeg_quality: int | None = None
    jpeg_steps = 0  # as in `Coding`

    def __init__(self, image: Image.Image) -> None:
        self.image, self.size = image, image.size

    def frames(self) -> Iterator["Decoder"]:
        """A decoder for each frame or page of its file, made without reading pixels.

        Those that have a `duration` may build on one another, so each of them is loaded, in order.
        """
        yield self

    def draft(self, size: Size) -> Size:
        """Learn that `size` is enough, and give the size that `load` will make."""
        return self.size

    def cost(self) -> int:
        """The bytes that `load` takes."""
        return round(self.bytes_per_pixel * self.size[0] * self.size[1])

    def load(self) -> None:
        self.image.load()
        self.size = self.image.size if self.box is None else self.size
        if self.image.mode[0] in "IF":
            self._find_levels()

    def _find_levels(self) -> None:
        image, full = self.image, self.levels.white
        if image.mode in ("I", "F"):
            full = usual_white(extremes(map(np.asarray, bands(image)))[1], image.mode == "F")

        def samples() -> Iterator[Samples]:
            return (rows for band in bands(image) for rows in row_bands(np.asarray(band)))

        self.deep_digest = deep_digest(samples, full)
        if self.deep_digest and (full > 255 or image.mode == "F") and not image.has_transparency_data:
            self.stretched_to = used_levels(samples, full)
        self.levels = self.stretched_to or Levels(0, full)

    def _note_depth(self, samples: Samples, white: float) -> None:
        if samples.itemsize > 1:
            self.deep_digest = deep_digest(lambda: row_bands(samples), white)

    def _stretch_deep(self, read: Callable[[], Samples], white: float) -> None:
        """Read the deep samples of an `image` that Pillow cut to 8 bits, if it is faint or lossless."""
        info = self.image.info
        is_faint = "transparency" not in info and may_be_faint(
            lambda: (np.atleast_3d(np.asarray(band))[..., :3] for band in bands(self.image))
        )
        if not (is_faint or self.is_lossless):
            return
        try:
            self._note_depth(samples := read(), white)
        except (RuntimeError, ValueError):  # the second decoder may forgive less than the first
            return
        if is_faint:
            levels, self.stretched_to = seen_bytes(samples, white)
        if self.stretched_to:
            self.close()
            self.image = image_of_bytes(levels, "RGB", "A")
            self.image.info = info

    def profile(self) -> object:
        """The ICC profile of `image`, if any. Ask after `load`."""
        return self.image.info.get("icc_profile") or stated_profile(self.image.info, self.image.mode)

    def exif(self) -> Image.Exif:
        try:
            return self._exif()
        except Exception:  # a damaged tag is no reason to refuse the pixels
            return Image.Exif()

    def _exif(self) -> Image.Exif:
        return self.image.getexif()

    def xmp(self) -> object:
        """The XMP packet, if any."""
        return self.image.info.get("xmp")

    def iptc(self) -> Mapping[tuple[int, int], object]:
        """The IPTC notes, by record and number."""
        return {}

    def close(self) -> None:
        """Free the pixels."""
        vars(self).pop("image", None)


class FrameDecoder(Decoder):
    """One frame of an animation, in the colours and with the EXIF of its `file`, which is never loaded.

    `read` gives (row, column, channel) of grey or RGB, with any alpha after it.
    """

    def __init__(self, file: Decoder, size: Size, duration: float, read: Callable[[], Samples]) -> None:
        self._file, self.size, self.duration, self._read = file, size, duration, read
        self.turns_itself, self.is_from_palette = file.turns_itself, file.is_from_palette
        self.is_lossless, self.bytes_per_pixel = file.is_lossless, file.bytes_per_pixel

    def load(self) -> None:
        samples = self._read()
        if samples.dtype != np.uint8:
            self._note_depth(samples, 65535)
            samples, self.stretched_to = seen_bytes(samples, 65535)
        self.image = image_of_bytes(samples, "RGB", "A")

    def profile(self) -> object:
        return self._file.profile()

    def exif(self) -> Image.Exif:
        return self._file.exif()


class SpoiltPage(Decoder):
    """A page whose header cannot be read. It keeps the pages after it at their numbers."""

    size = (1, 1)

    def __init__(self, cause: Exception) -> None:
        self._cause = type(cause) if isinstance(cause, NotImplementedError) else ValueError, str(cause)

    def load(self) -> None:
        raise self._cause[0](self._cause[1])


def page_from(open: Callable[[], Decoder]) -> Decoder:
    """The decoder that `open` gives, or one that fails when it is loaded."""
    try:
        return open()
    except Exception as error:
        return SpoiltPage(error)
