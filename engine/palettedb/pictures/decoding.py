"""The one decoder: any image argument becomes a small, upright sRGB Picture."""

import hashlib
import io
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from palettedb.pictures import headers, nclx
from palettedb.pictures.formats import format_of, open_as
from palettedb.pictures.picture import LARGE_PIXELS, THUMBNAIL_SIDE, Original, Picture
from palettedb_core import limits
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import CancelledError, PictureError
from palettedb_core.inputs import name_of, read_file
from palettedb_core.records import ImageInput

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

THUMBNAIL_QUALITY = 85
_BAND_PIXELS = 2**21  # a larger picture is converted a band at a time, so that no second copy exists
_ORIENTATION = 0x0112
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


Size: TypeAlias = tuple[int, int]


class _Upright(NamedTuple):
    """A picture in sRGB and its opacity, both shrunk, and the size that they had."""

    image: Image.Image
    opacity: Image.Image | None
    size: Size


class _PixelBudget:
    """Holds the large decodes of all threads together to the pixels of one largest picture."""

    def __init__(self) -> None:
        self._used = 0
        self._freed = threading.Condition()

    @contextmanager
    def reserve(self, pixels: int) -> Iterator[None]:
        if pixels <= _BAND_PIXELS:
            yield
            return
        with self._freed:
            while self._used + pixels > limits.PIXELS:
                checkpoint()
                self._freed.wait(0.1)
            self._used += pixels
        try:
            yield
        finally:
            with self._freed:
                self._used -= pixels
                self._freed.notify_all()


_budget = _PixelBudget()


def decode(image: ImageInput, name: str = "") -> Picture:
    """Decode an image, or raise a PictureError that names it and the cause."""
    data = read_file(image, name)
    if data is not None:
        return decode_file(data, hashlib.sha256(data).digest(), name or name_of(image))
    with _naming(name or "the picture", "image"):
        if isinstance(image, Image.Image):
            _check_size(*image.size)
        pixels = image if isinstance(image, Image.Image) else _from_array(np.asarray(image))
        with _budget.reserve(pixels.width * pixels.height):
            pixels.load()
            upright = _upright(pixels, pixels.size, None, _large_size)
            return _picture(upright, _digest_of_pixels(pixels), {})


def decode_file(data: bytes, digest: bytes, name: str) -> Picture:
    """Decode the bytes of a file whose SHA-256 is known."""
    upright, facts = _decoded(data, name, _large_size)
    return _picture(upright, digest, facts)


def decode_to_show(data: bytes, name: str, side: int) -> Image.Image:
    """A file as the database sees it, with its longer side at most `side`."""
    return _decoded(data, name, partial(_fitted, side=side))[0].image


def decode_whole(data: bytes, name: str) -> Image.Image:
    """A file as the database sees it, in mode RGB and at its full size."""
    return _decoded(data, name, lambda size: size)[0].image


def _decoded(data: bytes, name: str, shrink: Callable[[Size], Size]) -> tuple[_Upright, dict[str, Any]]:
    with _naming(name, "file"):
        format = format_of(data)
    with _naming(name, f"{format} file"):
        image = open_as(format, data)
        size = image.size
        _check_size(*size)
        drafted = image.draft(None, shrink(size))
        # A progressive JPEG holds all of its coefficients, however small the draft.
        width, height = size if image.info.get("progressive") else image.size
        with _budget.reserve(width * height):
            try:
                capture = headers.capture_in(headers.exif_of(image))
                facts = {
                    "has_more_frames": bool(getattr(image, "is_animated", False)),
                    "format": format,
                    "file_size": len(data),
                    "is_lossless": headers.is_lossless(format, image, data),
                    "jpeg_quality": headers.jpeg_quality(image),
                    "has_camera_exif": bool(capture.make or capture.model),
                }
                image.load()
                if drafted is None:
                    tag = nclx.tag_of(data) if format in ("HEIC", "AVIF") else None
                    return _upright(image, image.size, None, shrink, tag), facts
                return _upright(image, size, drafted[1], shrink), facts
            finally:
                image.close()


def decode_thumbnail(thumbnail: bytes) -> NDArray[np.uint8]:
    return np.array(open_as("JPEG", thumbnail))


@contextmanager
def _naming(name: str, kind: str) -> Iterator[None]:
    """Decoders raise all manner of exceptions; make each one a PictureError about `name`."""
    try:
        yield
    except CancelledError:
        raise
    except PictureError as error:
        raise PictureError(f"{name} {error}", error.reason) from None
    except (MemoryError, Image.DecompressionBombError):
        raise PictureError(f"{name} has too many pixels to decode in memory", "too_large") from None
    except Exception as error:
        cause = ascii(str(error)[:200] or type(error).__name__)[1:-1]
        raise PictureError(f"{name} is a damaged {kind}: {cause}", "damaged") from None


def _check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise PictureError("has no pixels", "empty")
    # Each row and column also has a cost of its own, which rules in a picture one pixel wide.
    if width * height > limits.PIXELS or max(width, height) > limits.SIDE_PIXELS:
        raise PictureError(
            f"is {width} x {height} pixels, past the limit of {limits.PIXELS // 10**6} megapixels "
            f"or {limits.SIDE_PIXELS:,} a side",
            "too_large",
        )


def _scaled(size: Size, scale: float) -> Size:
    return (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))) if scale < 1 else size


def _fitted(size: Size, side: int = THUMBNAIL_SIDE) -> Size:
    return _scaled(size, side / max(size))


def _large_size(size: Size) -> Size:
    return _scaled(size, math.sqrt(LARGE_PIXELS / (size[0] * size[1])))


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if (
        not (array.ndim == 2 or (array.ndim == 3 and 2 <= array.shape[2] <= 4))
        or array.dtype.kind not in "buif"
    ):
        raise PictureError(
            f"is an array of {array.dtype} with shape {array.shape}, not numbers as (rows, columns) "
            "or (rows, columns, 1 to 4 channels)",
            "not_a_picture",
        )
    _check_size(array.shape[1], array.shape[0])
    if array.dtype != np.uint8:
        sixteen_bit = array.dtype.kind == "u" and array.dtype.itemsize == 2
        largest = float(np.max(array, initial=0, where=np.isfinite(array)))
        array = _to_bytes(array, 65535 if sixteen_bit else _white(largest, array.dtype.kind in "bf"))
    return Image.fromarray(array)


def _white(largest: float, is_fraction: bool) -> float:
    """The value of white, for samples whose type does not say. Resampling can overshoot it a little."""
    ranges = (1, 255, 65535) if is_fraction else (255, 65535)
    return next((white for white in ranges if largest <= white * (1.5 if is_fraction else 1)), largest)


def _to_bytes(samples: NDArray[Any], white: float) -> NDArray[np.uint8]:
    scaled = np.nan_to_num(samples.astype(np.float32) * np.float32(255 / white), copy=False)
    return np.asarray(np.rint(scaled.clip(0, 255)), np.uint8)


def _bands(image: Image.Image, multiple: int = 1) -> Iterator[Image.Image]:
    rows = max(1, _BAND_PIXELS // (image.width * multiple)) * multiple
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(image.height, top + rows)))


def _digest_of_pixels(image: Image.Image) -> bytes:
    digest = hashlib.sha256(f"{image.mode} {image.size} {image.getpalette()} {_orientation(image)}".encode())
    for meaning in ("icc_profile", "transparency"):
        if image.info.get(meaning) not in (None, b""):
            digest.update(repr(image.info[meaning]).encode())
    for band in _bands(image):
        digest.update(band.tobytes())
    return digest.digest()


def _upright(
    image: Image.Image,
    size: Size,
    box: tuple[float, float, float, float] | None,
    shrink: Callable[[Size], Size],
    tag: nclx.Tag | None = None,
) -> _Upright:
    """`image` is loaded, and its `box` shows an original of `size`."""
    orientation = _orientation(image)
    profile = image.info.get("icc_profile")
    small, opacity = _in_srgb(_shrunk(image, shrink(size), box), profile), _opacity(image)
    if tag and not profile:
        small = nclx.in_srgb(small, tag)
    if (turn := _TO_UPRIGHT.get(orientation)) is not None:
        small, opacity = small.transpose(turn), opacity and opacity.transpose(turn)
    return _Upright(small, opacity, size[::-1] if orientation >= 5 else size)


def _picture(upright: _Upright, digest: bytes, facts: dict[str, Any]) -> Picture:
    shrunk, file = upright.image.resize(_fitted(upright.size), Image.Resampling.BILINEAR), io.BytesIO()
    shrunk.save(file, "JPEG", quality=THUMBNAIL_QUALITY)
    opacity = None if upright.opacity is None else np.array(upright.opacity)
    original = Original(np.array(shrunk), np.array(upright.image.convert("L")), opacity, **facts)
    thumbnail = file.getvalue()
    return Picture(decode_thumbnail(thumbnail), thumbnail, *upright.size, digest, original)


def _opacity(image: Image.Image) -> Image.Image | None:
    if image.mode[0] in "IF" or not image.has_transparency_data:
        return None
    whole = Image.new("L", image.size)
    top = 0
    for band in _bands(image):
        whole.paste(band.convert("LA" if image.mode == "La" else "RGBA").getchannel("A"), (0, top))
        top += band.height
    opacity = whole.resize(_fitted(image.size), Image.Resampling.BILINEAR)
    return opacity if np.asarray(opacity).min() < 255 else None


def _orientation(image: Image.Image) -> int:
    """Ask after loading: TIFF and HEIC have by then turned themselves and dropped the tag."""
    try:
        orientation = image.getexif().get(_ORIENTATION)
        return int(orientation) if orientation is not None and orientation in _TO_UPRIGHT else 1
    except Exception:  # a damaged tag is no reason to refuse the pixels
        return 1


def _shrunk(
    image: Image.Image, size: tuple[int, int], box: tuple[float, float, float, float] | None
) -> Image.Image:
    white = 65535.0
    if image.mode in ("I", "F"):
        bands = (np.asarray(band) for band in _bands(image))
        largest = max(float(np.max(band, initial=0, where=np.isfinite(band))) for band in bands)
        white = _white(largest, image.mode == "F")
    # Averaging whole blocks is quick, and leaves the bilinear filter enough pixels to look the same.
    across, down = max(1, image.width // (3 * size[0])), max(1, image.height // (3 * size[1]))
    down = min(down, max(1, _BAND_PIXELS // image.width))
    if (across, down) == (1, 1):
        return _opaque(image, white).resize(size, Image.Resampling.BILINEAR, box)
    parts = [_opaque(band, white).reduce((across, down)) for band in _bands(image, down)]
    reduced = Image.new(parts[0].mode, (parts[0].width, sum(part.height for part in parts)))
    for number, part in enumerate(parts):
        reduced.paste(part, (0, number * parts[0].height))
    right, bottom = box[2:] if box else image.size
    return reduced.resize(size, Image.Resampling.BILINEAR, (0, 0, right / across, bottom / down))


def _opaque(image: Image.Image, white: float) -> Image.Image:
    """The image in mode L, RGB or CMYK, laid on white. Samples deeper than 8 bits reach white at `white`."""
    if image.mode[0] in "IF":
        samples = np.asarray(image)
        grey = _to_bytes(samples, white)
        if "transparency" in image.info:
            grey[samples == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        layer = image if image.mode == mode + "A" else image.convert(mode + "A")
        sheet = Image.new(mode, image.size, "white")
        sheet.paste(layer, mask=layer)
        return sheet
    return image if image.mode in (mode, "CMYK") else image.convert(mode)


def _in_srgb(image: Image.Image, profile: object) -> Image.Image:
    if isinstance(profile, bytes) and profile and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for a profile that is damaged or meant for another mode, which viewers ignore too."""
    from PIL import ImageCms

    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
