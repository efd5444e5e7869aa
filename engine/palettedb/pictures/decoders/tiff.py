"""TIFF, of one page or several."""

import io
import math
import struct
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import cache, partial

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT, TIFF, TiffPage

from palettedb.pictures.decoders.base import Decoder, SpoiltPage, page_from
from palettedb.pictures.decoders.tiff_pages import (
    all_pages,
    first_pages,
    has_unseen_pages,
    pictures_among,
    quietly,
)
from palettedb.pictures.samples import (
    Samples,
    extremes,
    image_of_bytes,
    row_bands,
    stretch_of,
    to_bytes,
    usual_white,
)
from palettedb_core import limits
from palettedb_core.errors import PictureError

_MODES: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_ALPHAS: dict[int, str] = {EXTRASAMPLE.ASSOCALPHA: "a", EXTRASAMPLE.UNASSALPHA: "A"}
_BRIGHTEST_HIGHLIGHT = 32  # in multiples of white. Floats beyond it are on another scale
_GDAL_NODATA = 42113
_PAGES_FOR_A_PICTURE = 4  # with its previews and mask
_CLASSIC = (1, 2, 3, 4, 5, 8, 32771, 32773, 32809, 32946)  # none, fax, LZW, Deflate and run lengths
_PILLOW_COMPRESSIONS = (*_CLASSIC, COMPRESSION.OJPEG, COMPRESSION.JPEG)
_LOSSLESS = (*_CLASSIC, COMPRESSION.LZMA, COMPRESSION.ZSTD, COMPRESSION.PNG)


class TiffDecoder(Decoder):
    """Reads a TIFF's page. Pillow reads the everyday kinds, and tifffile the deep and planar ones."""

    @quietly()
    def __init__(self, data: bytes) -> None:
        stream = io.BytesIO(data)
        weakref.finalize(self, stream.close)
        pages = first_pages(stream)
        pictures = pictures_among(pages) or pages[:1]
        if not (pictures and pictures[0].imagewidth):
            raise ValueError("it has no page")
        self._data, self._first = data, pictures[0]
        self.has_more_frames = len(pictures) > 1 or _depth(pictures[0]) > 1 or has_unseen_pages(pages)
        self._turn_to(pictures[0])

    def frames(self) -> Iterator[Decoder]:
        has_picture = False
        for count, page in enumerate(all_pages(self._first.parent)):
            if count > _PAGES_FOR_A_PICTURE * limits.FRAMES:
                raise PictureError("has more previews and masks than pictures may have", "too_large")
            if page is None:
                yield SpoiltPage(ValueError("a page is cut or spoilt"))
            elif pictures_among([page]):
                has_picture, stack = True, cache(partial(_stack, page, depth := _depth(page)))
                for plane in range(depth):
                    yield page_from(partial(self._of_page, page, stack if depth > 1 else None, plane))
        if not has_picture:
            yield self._of_page(self._first, None, 0)

    def _of_page(self, page: TiffPage, stack: Callable[[], Samples] | None, plane: int) -> Decoder:
        decoder = copy(self)
        decoder._turn_to(page, stack, plane)
        return decoder

    @quietly()
    def _turn_to(self, page: TiffPage, stack: Callable[[], Samples] | None = None, plane: int = 0) -> None:
        """Read the header of a page. `stack` gives all its planes, if `plane` is one of several."""
        self._page, self._stack, self._plane, self._profile = page, stack, plane, page.iccprofile
        self.size = (page.imagewidth, page.imagelength)
        self.is_lossless = page.compression in _LOSSLESS
        self._is_everyday = self.turns_itself = False
        if _is_everyday(page) and not stack:
            with suppress(SyntaxError, OSError, ValueError, KeyError):
                self.image = TiffImageFile(
                    _StartingAt(self._data, page) if page.index else io.BytesIO(self._data)
                )
                self._is_everyday = self.turns_itself = True

    @quietly()
    def cost(self) -> int:
        page, pixels = self._page, self.size[0] * self.size[1]
        sample_bytes = page.dtype.itemsize if page.dtype else 4
        piece = math.prod(page.chunks) * sample_bytes  # a strip or a tile, perhaps the whole picture
        if self._is_everyday:
            is_turned = page.tags.valueof(ExifTags.Base.Orientation, 1) != 1
            per_pixel = (4 if page.samplesperpixel > 1 else 1) * (1 + is_turned)
            return int(per_pixel * pixels + (0 if page.compression == COMPRESSION.NONE else 2 * piece))
        return int(
            page.size * sample_bytes * (_depth(page) if self._stack and page.is_imagej else 1)
            + max(2 * piece, 8 * pixels)
        )

    @quietly()
    def load(self) -> None:
        page = self._page
        if any(
            at + count > len(self._data)
            for at, count in zip(page.dataoffsets, page.databytecounts, strict=False)
        ):
            # Some writers overstate the last strip, but a decoder may also fill what is missing with black.
            self.is_damaged = True
            if not self._is_everyday:
                raise EOFError("it is cut short")
        if not (self._is_everyday or page.compression in TIFF.DECOMPRESSORS):
            raise NotImplementedError(f"its compression is {page.compression!r}")
        if self._is_everyday:
            return super().load()
        if page.dtype is None or page.dtype.kind == "c":
            raise NotImplementedError("its samples are complex, or of an unusual depth")
        if _mode_of(page) or page.photometric == PHOTOMETRIC.PALETTE:
            self.image = self._from_samples()
        elif self._stack:
            raise NotImplementedError(f"it is a stack whose colours are {page.photometric!r}")
        else:
            self.image = self._from_libtiff()

    def profile(self) -> object:
        return self._profile

    @quietly()
    def _exif(self) -> Image.Exif:
        tags, exif = self._page.parent.pages.first.tags, Image.Exif()
        dates = (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized)
        for tag in (ExifTags.Base.Make, ExifTags.Base.Model, ExifTags.Base.DateTime, *dates):
            exif[tag] = tags.valueof(tag, "")
        exif[ExifTags.Base.Orientation] = int(self._page.tags.valueof(ExifTags.Base.Orientation, 1))
        details = tags.valueof(ExifTags.IFD.Exif) or {}
        exif.get_ifd(ExifTags.IFD.Exif).update({tag: details.get(tag.name) for tag in dates})
        return exif

    @quietly()
    def xmp(self) -> object:
        return self._page.parent.pages.first.tags.valueof(ExifTags.Base.XMLPacket)

    def _from_samples(self) -> Image.Image:
        page = self._page
        planes = (self._stack() if self._stack else page.asarray(squeeze=False, maxworkers=1))[:, self._plane]
        samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        if page.photometric == PHOTOMETRIC.PALETTE:
            colors = np.asarray(page.colormap).T
            return Image.fromarray(
                to_bytes(colors, usual_white(colors.max(), False))[
                    samples[..., 0].view(f"u{samples.itemsize}")
                ]
            )
        mode = _mode_of(page)
        count = Image.getmodebands(mode)
        if samples.shape[2] < count or (mode == "CMYK" and page.tags.valueof("InkSet", 1) != 1):
            raise NotImplementedError("its channels are not grey, RGB or CMYK")
        colors, extra = samples[..., :count], samples[..., count:]
        alpha, opacity = "", None
        if mode != "CMYK" and extra.size and page.extrasamples and page.extrasamples[0] in _ALPHAS:
            alpha = _ALPHAS[page.extrasamples[0]]
            opacity = to_bytes(extra[..., 0], self._levels(extra[..., :1])[1])
        black, white = self._levels(colors)
        self._note_depth(samples, white or 1)
        if not black and (used := stretch_of(colors, white, opacity, 255)):
            black, white = self.stretched_to = used
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            black, white = white, black
        levels = to_bytes(colors, white, black)
        del planes, samples, colors, extra
        return image_of_bytes(levels if opacity is None else np.dstack([levels, opacity]), mode, alpha)

    def _levels(self, samples: Samples) -> tuple[float, float]:
        """The values of black and white. Files keep to the range of their type only up to 16 bits."""
        page, kind = self._page, samples.dtype.kind
        bits = page.bitspersample if isinstance(page.bitspersample, int) else 8 * samples.itemsize
        if kind in "bu" and bits <= 16:
            return 0, 2**bits - 1
        gap = page.nodata if _GDAL_NODATA in page.tags else 0
        least, greatest = extremes(band[band != gap] for band in row_bands(samples))
        if least < -greatest / 10:
            self._profile = None  # these are measurements, and not amounts of light
            return least, greatest
        if kind == "f" and greatest <= _BRIGHTEST_HIGHLIGHT:
            return 0, 1 if np.nanmedian(samples[::16, ::16]) <= 1 else greatest
        full = 2 ** (bits - (kind == "i")) - 1
        return 0, full if kind != "f" and greatest > full / 256 + 255 else usual_white(greatest, kind == "f")

    def _from_libtiff(self) -> Image.Image:
        """A page in YCbCr, Lab or LogLuv. libtiff flips it as its tag says, but does not turn it."""
        try:
            samples = imagecodecs.tiff_decode(self._data, index=self._page.index, asrgb=True)
        except (imagecodecs.TiffError, ValueError) as error:
            raise NotImplementedError(f"its colours are {self._page.photometric!r}: {error}") from None
        self.turns_itself = True
        if self._page.tags.valueof(ExifTags.Base.Orientation, 1) >= 5:
            raise NotImplementedError(
                f"its colours are {self._page.photometric!r}, and it is stored on its side"
            )
        return image_of_bytes(samples, "RGB", "a")


class _StartingAt(io.BytesIO):
    """A TIFF whose header names a later page as its first. Pillow would read every page before that one."""

    def __init__(self, data: bytes, page: TiffPage) -> None:
        super().__init__(data)
        layout = page.parent.tiff
        self._header = data[: layout.offsetsize] + struct.pack(layout.offsetformat, page.offset)

    def read(self, size: int | None = -1, /) -> bytes:
        at, content = self.tell(), super().read(size)
        header = self._header[at : at + len(content)]
        return header + content[len(header) :] if header else content


@quietly()
def _depth(page: TiffPage) -> int:
    """How many pictures a page holds. ImageJ may put a whole stack behind its only page."""
    if page.is_imagej and page.is_final and not page.parent.pages.is_multipage:
        stated = (page.parent.imagej_metadata or {}).get("images", 1)
        held = (page.parent.filehandle.size - page.dataoffsets[0]) // max(1, page.nbytes)
        return max(1, min(stated, held)) if isinstance(stated, int) else 1
    return max(1, page.imagedepth)


def _stack(page: TiffPage, depth: int) -> Samples:
    """The pictures of a page, as (separate channel, picture, row, column, channel)."""
    if page.imagedepth > 1:
        return page.asarray(squeeze=False, maxworkers=1)
    assert page.dtype
    page.parent.filehandle.seek(page.dataoffsets[0])
    samples = page.parent.filehandle.read_array(page.parent.byteorder + page.dtype.char, depth * page.size)
    return samples.reshape(depth, *page.shaped)[:, :, 0].swapaxes(0, 1)


def _mode_of(page: TiffPage) -> str:
    """Pillow's mode for the samples that tifffile gives, or empty for colours that are left to libtiff."""
    is_jpeg = page.compression == COMPRESSION.JPEG and page.photometric == PHOTOMETRIC.YCBCR
    if is_jpeg and not page.extrasamples:  # whether imagecodecs' libtiff flips these depends on its release
        return "YCbCr" if page.planarconfig == PLANARCONFIG.SEPARATE else "RGB"
    return _MODES.get(page.photometric, "")


def _is_everyday(page: TiffPage) -> bool:
    is_planar = page.planarconfig == PLANARCONFIG.SEPARATE and page.samplesperpixel > 1
    return (
        page.bitspersample in (1, 2, 4, 8)
        and page.sampleformat == SAMPLEFORMAT.UINT
        and not (is_planar and page.photometric in _MODES)
        and not page.is_subifd
        and not (page.parent.is_bigtiff and page.parent.byteorder == ">")
        and page.imagedepth == 1
        and page.compression in _PILLOW_COMPRESSIONS
        and not (page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.NONE)
    )
