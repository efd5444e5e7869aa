"""Shrinks an image of any mode and lays it on a ground, without a second copy of a large one."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.kernels.resize import resized_pixels
from palettedb.pictures.levels import Levels
from palettedb.pictures.picture import Box, Size
from palettedb.pictures.samples import to_bytes

Resize: TypeAlias = Callable[[Image.Image, Size, Box | None], Image.Image]

_BAND_PIXELS = 2**21
_LONGEST_SIDE = 1600  # past this, the kernel's copies and tables would outgrow `cost_of_shrinking`


def packed(image: Image.Image) -> Array:
    """A uint32 for each pixel of an image in mode RGB."""
    return np.frombuffer(image.tobytes("raw", "RGBX"), np.uint32).reshape(image.size[::-1])


def resized_by_pillow(image: Image.Image, size: Size, box: Box | None) -> Image.Image:
    return image.resize(size, Image.Resampling.BILINEAR, box)


def resized(image: Image.Image, size: Size, box: Box | None) -> Image.Image:
    """The same pixels but for rounding, sooner. The box starts at the origin. It may give `image` itself."""
    if size == image.size and box in (None, (0, 0, *size)):
        return image
    if image.mode != "RGB" or size == image.size or max(image.size) > _LONGEST_SIDE:
        return resized_by_pillow(image, size, box)
    right, bottom = np.array(box[2:] if box else image.size, np.float32).tolist()  # as Pillow holds them
    pixels = resized_pixels(packed(image), right, bottom, size[1], size[0])
    return Image.frombytes("RGB", size, pixels.data, "raw", "RGBX")


def bands(image: Image.Image, multiple: int = 1) -> Iterator[Image.Image]:
    rows = max(1, _BAND_PIXELS // (image.width * multiple)) * multiple
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(image.height, top + rows)))


def cost_of_shrinking(source: Size, size: Size) -> int:
    """The bytes that it takes to shrink an image, convert its colours and turn it."""
    pixels, kept = source[0] * source[1], size[0] * size[1]
    # Whole blocks are averaged from six times the wanted side; a smaller image is made opaque in one piece.
    return 4 * min(pixels, 36 * kept) + 4 * kept + 12 * min(pixels, _BAND_PIXELS)


def shrunk(
    image: Image.Image, size: Size, box: Box | None, resize: Resize, levels: Levels, ground: str
) -> Image.Image:
    """An image in mode L, RGB or CMYK, of the `box` of a loaded one. Deep samples span `levels`."""
    # Averaging whole blocks is quick, and leaves the bilinear filter enough pixels to look the same.
    across, down = max(1, image.width // (3 * size[0])), max(1, image.height // (3 * size[1]))
    down = min(down, max(1, _BAND_PIXELS // image.width))
    if (across, down) == (1, 1):
        opaque = _opaque(image, levels, ground)
        if opaque is not image and opaque.size == size and box is None:
            return opaque
        return resize(opaque, size, box)
    parts = [_opaque(band, levels, ground).reduce((across, down)) for band in bands(image, down)]
    reduced = Image.new(parts[0].mode, (parts[0].width, sum(part.height for part in parts)))
    for number, part in enumerate(parts):
        reduced.paste(part, (0, number * parts[0].height))
    right, bottom = box[2:] if box else image.size
    return resize(reduced, size, (0, 0, right / across, bottom / down))


def _opaque(image: Image.Image, levels: Levels, ground: str) -> Image.Image:
    if image.mode[0] in "IF":
        samples = np.asarray(image)
        grey = to_bytes(samples, levels.white, levels.black)
        if "transparency" in image.info:
            grey[samples == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        sheet, top = Image.new(mode, image.size, ground), 0
        for band in bands(image):
            layer = band if band.mode == mode + "A" else band.convert(mode + "A")
            sheet.paste(layer, (0, top), layer)
            top += band.height
        return sheet
    return image if image.mode in (mode, "CMYK") else image.convert(mode)


def opacity_of(image: Image.Image, size: Size) -> Image.Image | None:
    """An image's alpha, shrunk to `size`. None where all of it is opaque."""
    if image.mode[0] in "IF" or not image.has_transparency_data:
        return None
    narrow, top = Image.new("L", (size[0], image.height)), 0
    for band in bands(image):
        if band.mode not in ("LA", "La", "RGBA", "RGBa"):
            band = band.convert("RGBA")
        alpha = band.getchannel(len(band.mode) - 1)
        narrow.paste(alpha.resize((size[0], band.height), Image.Resampling.BILINEAR), (0, top))
        top += band.height
    opacity = narrow.resize(size, Image.Resampling.BILINEAR)
    return opacity if np.asarray(opacity).min() < 255 else None
