"""The first picture of a TIFF."""

import io
import math
import weakref
from contextlib import suppress

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT, TIFF, TiffPage

from palettedb.pictures.readers.base import Reader
from palettedb.pictures.readers.tiff_pages import pages_of, pictures_among, quietly
from palettedb.pictures.samples import (
    Samples,
    extremes,
    image_of_bytes,
    row_bands,
    stretch_of,
    to_bytes,
    usual_white,
)

_MODES: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_ALPHAS: dict[int, str] = {EXTRASAMPLE.ASSOCALPHA: "a", EXTRASAMPLE.UNASSALPHA: "A"}
_BRIGHTEST_HIGHLIGHT = 32  # in multiples of white. Floats beyond it are on another scale
_GDAL_NODATA = 42113
_CLASSIC = (1, 2, 3, 4, 5, 8, 32771, 32773, 32809, 32946)  # none, fax, LZW, Deflate and run lengths
_PILLOW_COMPRESSIONS = (*_CLASSIC, COMPRESSION.OJPEG, COMPRESSION.JPEG)
_LOSSLESS = (*_CLASSIC, COMPRESSION.LZMA, COMPRESSION.ZSTD, COMPRESSION.PNG)


class TiffReader(Reader):
    """Pillow reads the everyday kinds, and misreads or refuses deep and planar ones, which tifffile reads."""

    @quietly()
    def __init__(self, data: bytes) -> None:
        stream = io.BytesIO(data)
        weakref.finalize(self, stream.close)
        pages = pages_of(stream)
        pictures = pictures_among(pages) or pages[:1]
        if not (pictures and pictures[0].imagewidth):
            raise ValueError("it has no page")
        self._data, self._page = data, (page := pictures[0])
        self._profile = page.iccprofile
        self.size = (page.imagewidth, page.imagelength)
        stacked = (page.parent.imagej_metadata or {}).get("images", 1) if page.is_imagej else page.imagedepth
        self.has_more_frames = len(pictures) > 1 or stacked > 1
        self.is_lossless = page.compression in _LOSSLESS
        self._is_everyday = False
        if _is_everyday(page):
            with suppress(SyntaxError, OSError, ValueError, KeyError):
                self.image = TiffImageFile(io.BytesIO(data))
                self.image.seek(page.index)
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
        return int(page.size * sample_bytes + max(2 * piece, 8 * pixels))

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
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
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
        """Such as YCbCr, Lab and LogLuv. libtiff flips a picture as its tag says, but does not turn it."""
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


def _mode_of(page: TiffPage) -> str:
    """Of the samples that tifffile gives, or empty for colours that are left to libtiff."""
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
