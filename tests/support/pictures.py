"""Pictures for tests: seeded synthetic ones, and the real photos that scikit-image ships."""

import io
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from palettedb_core import Item

PHOTO_FOLDER = Path(find_spec("skimage").origin).parent / "data"
COLOR_PHOTOS = (
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "rocket.jpg",
    "motorcycle_left.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "retina.jpg",
)
GREY_PHOTOS = ("camera.png", "coins.png", "moon.png", "brick.png", "grass.png", "gravel.png", "page.png")
PHOTOS = COLOR_PHOTOS + GREY_PHOTOS


@cache
def _photo(name, side):
    (path,) = PHOTO_FOLDER.glob(name if "." in name else f"{name}.*")
    with Image.open(path) as file:
        image = file.convert("RGB")
    image.thumbnail((side, side))
    image.info.clear()
    return image


def photo(name="astronaut", side=384):
    """A real photo as an RGB image of at most `side` pixels. The name's extension may be left out."""
    return _photo(name, side).copy()


def photos(side=384):
    """Every photo, by its name without the extension. None is a copy of another."""
    return {Path(name).stem: photo(name, side) for name in PHOTOS}


def synthetic(seed, size=(128, 96)):
    """Shapes on a smooth background. Different seeds give unrelated pictures."""
    random = np.random.default_rng(seed)
    colors = random.integers(0, 256, (5, 3))
    background = colors[random.integers(0, 3, (3, 4))].astype(np.uint8)
    image = Image.fromarray(background).resize(size, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    for _ in range(14):
        centre, reach = random.random(2) * size, (0.03 + 0.14 * random.random(2)) * size
        color = (colors[random.integers(5)] + random.integers(-40, 41, 3)).clip(0, 255)
        shape = draw.ellipse if random.random() < 0.5 else draw.rectangle
        shape([*(centre - reach), *(centre + reach)], tuple(color.tolist()))
    return image


def solid(color, size=(64, 48)):
    return Image.new("RGB", size, color)


def encoded(image, format="JPEG", **options):
    """The bytes of the image as a file."""
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@cache
def jpeg(seed, size=(128, 96)):
    """`synthetic(seed)` as a file."""
    return encoded(synthetic(seed, size), quality=90)


def items(count, start=0, size=(128, 96)):
    """Items "p00000", "p00001"... of `jpeg(n)`, with metadata {"n": n, "even": bool}."""
    numbers = range(start, start + count)
    return [Item(f"p{n:05}", jpeg(n, size), {"n": n, "even": n % 2 == 0}) for n in numbers]
