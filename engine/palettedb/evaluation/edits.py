"""Seeded edits of the kinds that copies meet, for measuring and tuning a search without labels.

Each takes a PIL image of any size and a `random.Random`, and returns a new RGB image. Lengths are
fractions of the picture, so that an edit means the same on a thumbnail as on the original.
"""

import io
import math
import string
from collections.abc import Callable, Mapping
from random import Random
from typing import TypeAlias

import numpy as np
from PIL import ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from PIL.Image import Image, Resampling, Transform, Transpose, fromarray, merge, new
from PIL.Image import open as open_image

Edit: TypeAlias = Callable[[Image, Random], Image]
_Color: TypeAlias = tuple[int, int, int]

_SMOOTH = Resampling.BICUBIC
_JPEG_SIDE = 65_500


def _either_way(random: Random, low: float, high: float) -> float:
    return random.choice((-1, 1)) * random.uniform(low, high)


def _any_color(random: Random) -> _Color:
    return random.randrange(256), random.randrange(256), random.randrange(256)


def _backdrop(random: Random) -> _Color:
    return random.choice(((0, 0, 0), (255, 255, 255), _any_color(random)))


def _scaled(image: Image, across: float, down: float) -> tuple[int, int]:
    return max(round(image.width * across), 1), max(round(image.height * down), 1)


def _cut(image: Image, random: Random, low: float, high: float) -> Image:
    width, height = _scaled(image, random.uniform(low, high), random.uniform(low, high))
    left, top = random.randint(0, image.width - width), random.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def rotation(image: Image, random: Random) -> Image:
    """Any angle, on a canvas that grows to hold it."""
    return image.rotate(_either_way(random, 5, 175), _SMOOTH, expand=True, fillcolor=_backdrop(random))


def translation(image: Image, random: Random) -> Image:
    """Slid within its frame by up to 15% each way."""
    shift = _either_way(random, 0.04, 0.15) * image.width, _either_way(random, 0.04, 0.15) * image.height
    return image.rotate(0, translate=(round(shift[0]), round(shift[1])), fillcolor=_backdrop(random))


def distortion(image: Image, random: Random) -> Image:
    """Rippled, like a print on an uneven surface."""
    pixels = np.asarray(image)

    def ripple(length: int, reach: int) -> np.ndarray:
        phase = np.linspace(0, math.tau * random.uniform(1, 2), length) + random.uniform(0, math.tau)
        offsets: np.ndarray = np.rint(np.sin(phase) * random.uniform(0.008, 0.025) * reach).astype(np.intp)
        return offsets

    width, height = image.size
    rows = np.arange(height)[:, None] + ripple(width, height)
    columns = np.arange(width) + ripple(height, width)[:, None]
    return fromarray(pixels[rows.clip(0, height - 1), columns.clip(0, width - 1)])


def noise(image: Image, random: Random) -> Image:
    pixels = np.asarray(image)
    grain = np.random.default_rng(random.getrandbits(64)).standard_normal(pixels.shape, np.float32)
    return fromarray(np.rint(pixels + grain * random.uniform(6, 20)).clip(0, 255).astype(np.uint8))


def scale(image: Image, random: Random) -> Image:
    factor = random.choice((random.uniform(0.4, 0.8), random.uniform(1.2, 1.6)))
    return image.resize(_scaled(image, factor, factor), Resampling.LANCZOS)


def hue(image: Image, random: Random) -> Image:
    """Every hue turned by 10 to 35 degrees."""
    turn = round(_either_way(random, 10, 35) / 360 * 256)
    hues, saturations, values = image.convert("HSV").split()
    return merge("HSV", (hues.point(lambda level: (level + turn) % 256), saturations, values)).convert("RGB")


def light(image: Image, random: Random) -> Image:
    return ImageEnhance.Brightness(image).enhance(1 + _either_way(random, 0.12, 0.4))


def contrast(image: Image, random: Random) -> Image:
    return ImageEnhance.Contrast(image).enhance(1 + _either_way(random, 0.15, 0.45))


def jpeg(image: Image, random: Random) -> Image:
    return _compressed(image, random.randint(15, 50))


def _compressed(image: Image, quality: int) -> Image:
    file = io.BytesIO()
    image.resize((min(image.width, _JPEG_SIDE), min(image.height, _JPEG_SIDE))).save(
        file, "JPEG", quality=quality
    )
    return open_image(file, formats=["JPEG"]).convert("RGB")


def crop(image: Image, random: Random) -> Image:
    """Keeps 65% to 92% of each side."""
    return _cut(image, random, 0.65, 0.92)


def mirror(image: Image, random: Random) -> Image:
    return ImageOps.mirror(image)


def turn(image: Image, random: Random) -> Image:
    """One, two or three quarter turns."""
    return image.transpose(random.choice((Transpose.ROTATE_90, Transpose.ROTATE_180, Transpose.ROTATE_270)))


def border(image: Image, random: Random) -> Image:
    """A frame, or bars on two sides."""
    across, down = _scaled(image, *[random.uniform(0.04, 0.18)] * 2)
    margins = random.choice(((across, down), (across, 0), (0, down)))
    return ImageOps.expand(image, margins, _backdrop(random))


def caption(image: Image, random: Random) -> Image:
    """A line of letters at the top or bottom: over the picture, or on a strip added to it."""
    strip = _scaled(image, 1, random.uniform(0.1, 0.2))[1]
    on_top, added = random.random() < 0.5, random.random() < 0.5
    margins = (0, strip * (added and on_top), 0, strip * (added and not on_top))
    edited = ImageOps.expand(image, margins, "white")
    words = ("".join(random.choices(string.ascii_uppercase, k=random.randint(2, 6))) for _ in range(3))
    ImageDraw.Draw(edited).text(
        (edited.width / 2, strip / 2 if on_top else edited.height - strip / 2),
        " ".join(words),
        fill="black" if added else "white",
        font=ImageFont.load_default(min(max(strip * 0.7, 4), 1000)),
        anchor="mm",
        stroke_width=0 if added else max(strip // 16, 1),
        stroke_fill="black",
    )
    return edited


def sticker(image: Image, random: Random) -> Image:
    """One or two bright shapes, each up to a third of the shorter side across."""
    edited = image.copy()
    pen = ImageDraw.Draw(edited)
    for _ in range(random.randint(1, 2)):
        radius = min(image.size) * random.uniform(0.09, 0.17)
        centre = random.uniform(0.15, 0.85) * image.width, random.uniform(0.15, 0.85) * image.height
        pen.circle(centre, radius, _any_color(random))
        pen.regular_polygon((*centre, radius * 0.7), random.randint(3, 6), fill=_any_color(random))
    return edited


def grey(image: Image, random: Random) -> Image:
    return ImageOps.grayscale(image).convert("RGB")


def blur(image: Image, random: Random) -> Image:
    return image.filter(ImageFilter.GaussianBlur(max(image.size) * random.uniform(0.003, 0.01)))


def squash(image: Image, random: Random) -> Image:
    factor = random.uniform(0.55, 0.85)
    return image.resize(_scaled(image, *random.choice(((factor, 1.0), (1.0, factor)))), Resampling.LANCZOS)


def perspective(image: Image, random: Random) -> Image:
    """Seen from a little to one side: each corner moves in by up to 8%."""
    rows, targets = [], []
    for x, y in ((0, 0), (1, 0), (1, 1), (0, 1)):
        u, v = abs(x - random.uniform(0, 0.08)) * image.width, abs(y - random.uniform(0, 0.08)) * image.height
        x, y = x * image.width, y * image.height
        rows += [(x, y, 1, 0, 0, 0, -u * x, -u * y), (0, 0, 0, x, y, 1, -v * x, -v * y)]
        targets += [u, v]
    return image.transform(
        image.size, Transform.PERSPECTIVE, np.linalg.solve(rows, targets).tolist(), _SMOOTH
    )


def tilt(image: Image, random: Random) -> Image:
    """Straightened by a few degrees, and cropped so that no corner is empty."""
    angle = _either_way(random, 1.5, 8)
    sine, cosine = abs(math.sin(math.radians(angle))), math.cos(math.radians(angle))
    kept = 1 / (cosine + sine * max(image.size) / min(image.size))
    width, height = _scaled(image, kept, kept)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.rotate(angle, _SMOOTH).crop((left, top, left + width, top + height))


def color_filter(image: Image, random: Random) -> Image:
    """A photo app's look: a curve for each channel, another saturation, and a faint wash."""
    gammas = [math.exp(random.uniform(-0.35, 0.35)) for _ in range(3)]
    curved = image.point([round(255 * (level / 255) ** gamma) for gamma in gammas for level in range(256)])
    saturated = ImageEnhance.Color(curved).enhance(random.uniform(0.4, 1.6))
    return ImageChops.blend(saturated, new("RGB", image.size, _any_color(random)), random.uniform(0, 0.15))


def repost(image: Image, random: Random) -> Image:
    """Trimmed, retouched, decorated, shrunk and compressed."""
    edited = _cut(image, random, 0.8, 0.97)
    for choices in ((light, contrast, color_filter), (caption, sticker, border)):
        edited = random.choice(choices)(edited, random)
    edited = edited.resize(_scaled(edited, *[random.uniform(0.7, 1)] * 2), Resampling.LANCZOS)
    return _compressed(edited, random.randint(45, 80))


def _on_rgb(edit: Edit) -> Edit:
    return lambda image, random: edit(image.convert("RGB"), random)


_GEOMETRY = (rotation, translation, distortion, scale, crop, mirror, turn, squash, perspective, tilt)
_TONE = (noise, hue, light, contrast, jpeg, grey, blur, color_filter)
_ADDITIONS = (border, caption, sticker, repost)
EDITS: Mapping[str, Edit] = {edit.__name__: _on_rgb(edit) for edit in (*_GEOMETRY, *_TONE, *_ADDITIONS)}
