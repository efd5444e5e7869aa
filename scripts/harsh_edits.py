"""Edits beyond those that `evaluate` makes, so that the verdict is fitted on copies near its limit."""

import io
import math
import string
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from palettedb.evaluation.edits import EDITS, Edit

Picture = Image.Image


def any_color(random: Random) -> tuple[int, int, int]:
    return random.randrange(256), random.randrange(256), random.randrange(256)


def words(random: Random, count: int) -> str:
    return " ".join(
        "".join(random.choices(string.ascii_lowercase, k=random.randint(2, 8))) for _ in range(count)
    )


def deep_crop(image: Picture, random: Random, shares: tuple[float, float] = (0.55, 0.85)) -> Picture:
    width, height = (round(side * random.uniform(*shares)) for side in image.size)
    left, top = random.randint(0, image.width - width), random.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def detail(image: Picture, random: Random) -> Picture:
    return ImageOps.scale(deep_crop(image, random, (0.22, 0.6)), random.uniform(0.8, 2))


def waves(image: Picture, random: Random) -> Picture:
    pixels = np.asarray(image)
    rows, columns = np.indices(pixels.shape[:2])

    def shifted(along: np.ndarray, across: np.ndarray) -> np.ndarray:
        angle = across / across.max() * math.tau * random.uniform(1, 3) + random.uniform(0, math.tau)
        moved = along + np.sin(angle) * along.max() * random.uniform(0.015, 0.04)
        return np.rint(moved).clip(0, along.max()).astype(int)

    return Image.fromarray(pixels[shifted(rows, columns), shifted(columns, rows)])


def crushed(image: Picture, random: Random) -> Picture:
    """Small, and compressed hard."""
    file = io.BytesIO()
    ImageOps.scale(image, random.uniform(0.25, 1)).save(file, "JPEG", quality=random.randint(8, 32))
    return Image.open(file).convert("RGB")


def lettering(image: Picture, random: Random) -> Picture:
    """Large text anywhere. There are few texts, so that different pictures come to share one."""
    edited, style = image.copy(), Random(random.randrange(30))
    font = ImageFont.load_default(max(8, image.height * style.uniform(0.09, 0.17)))
    fill, outline = style.choice((("white", "black"),) * 3 + (("black", "white"), (any_color(style), None)))
    weight = style.randint(1, 4)
    for height in style.choice(((0.1,), (0.5,), (0.9,), (0.1, 0.9), (0.3,), (0.55,), (0.7,))):
        text = style.choice((str.upper, str.lower))(words(style, 2))
        place = image.width / 2, image.height * height
        ImageDraw.Draw(edited).text(
            place, text, fill, font, "mm", stroke_width=weight * bool(outline), stroke_fill=outline
        )
    return edited


def banner(image: Picture, random: Random) -> Picture:
    edited, style = image.copy(), Random(random.randrange(6))
    pen, top, depth = (
        ImageDraw.Draw(edited, "RGBA"),
        style.choice((0, 0.4, 0.8)) * image.height,
        image.height / 5,
    )
    pen.rectangle((0, top, image.width, top + depth), (*any_color(style), style.choice((170, 255))))
    pen.text((8, top + depth / 2), words(style, 3), "white", ImageFont.load_default(max(8, depth / 2)), "lm")
    return edited


def blot(image: Picture, random: Random) -> Picture:
    edited = image.copy()
    left, top = (side * random.uniform(0, 0.7) for side in image.size)
    box = (
        left,
        top,
        left + image.width * random.uniform(0.15, 0.4),
        top + image.height * random.uniform(0.15, 0.4),
    )
    ImageDraw.Draw(edited).rounded_rectangle(
        box, random.choice((0, 99)), random.choice(("black", any_color(random)))
    )
    return edited


def doodle(image: Picture, random: Random) -> Picture:
    edited = image.copy()
    points = [
        (image.width * random.random(), image.height * random.random()) for _ in range(random.randint(3, 8))
    ]
    ImageDraw.Draw(edited).line(points, any_color(random), random.randint(2, 7), "curve")
    return edited


def unevenly_lit(image: Picture, random: Random) -> Picture:
    shade = random.choice((Image.radial_gradient, Image.linear_gradient))("L").rotate(
        90 * random.randrange(4)
    )
    depth = random.uniform(0.3, 0.8)
    mask = shade.point(lambda level: depth * level**2 / 255).resize(image.size)
    return Image.composite(Image.new("RGB", image.size), image, mask)


def watermark(image: Picture, random: Random) -> Picture:
    layer, step = Image.new("L", image.size), max(image.size) // random.choice((3, 5))
    for y in range(0, image.height, step):
        ImageDraw.Draw(layer).text(
            (0, y), "preview   " * 8, random.randint(60, 140), ImageFont.load_default(step / 3)
        )
    return Image.composite(
        Image.new("RGB", image.size, random.choice(("white", "gray"))), image, layer.rotate(20)
    )


def in_a_page(image: Picture, random: Random) -> Picture:
    """As in a screenshot, with a title bar and text around it."""
    style = Random(random.randrange(4))
    size = round(image.width * style.uniform(1.1, 1.4)), round(image.height * style.uniform(1.3, 1.8))
    paper, ink = style.choice((("white", "black"), ("#181c24", "white")))
    page = Image.new("RGB", size, paper)
    pen = ImageDraw.Draw(page)
    for y in range(0, page.height, 24):
        pen.text((8, y), words(style, style.randint(2, 8)), ink, ImageFont.load_default(15))
    pen.rectangle((0, 0, page.width, 30), any_color(style))
    page.paste(image, ((page.width - image.width) // 2, (page.height - image.height) // 2))
    return page


def on_a_backdrop(image: Picture, random: Random) -> Picture:
    size = round(image.width * random.uniform(1, 1.6)), round(image.height * random.uniform(1.1, 1.6))
    backdrop = ImageOps.flip(image).resize(size).filter(ImageFilter.GaussianBlur(random.uniform(2, 15)))
    backdrop.paste(image, ((size[0] - image.width) // 2, (size[1] - image.height) // 2))
    return backdrop


def rounded(image: Picture, random: Random) -> Picture:
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).rounded_rectangle(
        (0, 0, *image.size), min(image.size) * random.uniform(0.2, 0.5), 255
    )
    return Image.composite(image, Image.new("RGB", image.size, random.choice(("white", "black"))), mask)


def stylized(image: Picture, random: Random) -> Picture:
    return random.choice(
        (
            lambda: ImageOps.colorize(image.convert("L"), (40, 20, random.randint(0, 90)), (255, 240, 205)),
            lambda: Image.merge("RGB", random.sample(image.split(), 3)),
            lambda: image.quantize(random.randint(6, 24)).convert("RGB"),
            lambda: image.filter(ImageFilter.UnsharpMask(random.uniform(2, 5), 250)),
            lambda: Image.blend(image, ImageOps.equalize(image), random.uniform(0.5, 1)),
            lambda: image.reduce(random.randint(3, 7)).resize(image.size, Image.Resampling.NEAREST),
        )
    )()


def _named(names: str) -> list[Edit]:
    return [EDITS[name] for name in names.split()]


SHAPES = [deep_crop, waves]
SHAPES += _named("rotation translation distortion crop crop mirror turn squash perspective tilt")
MILD_TONES = _named("noise hue light contrast jpeg grey blur color_filter scale")
TONES = [crushed, stylized, stylized, unevenly_lit, *MILD_TONES]
ADDITIONS = [*[lettering] * 3, banner, blot, doodle, watermark, in_a_page, on_a_backdrop, rounded]
ADDITIONS += _named("border caption sticker")
_PLANS = [
    *[(SHAPES,), (TONES,), (ADDITIONS,)] * 3,
    ([waves],),
    (SHAPES, TONES),
    (SHAPES, ADDITIONS),
    (SHAPES, SHAPES),
    *[([lettering],)] * 3,
    *[([EDITS["crop"]], MILD_TONES + _named("light contrast") * 4, [lettering], [crushed])] * 5,  # reposts
]


def edited(image: Picture, random: Random) -> Picture:
    """After one edit, or a few in turn."""
    for kind in random.choice(_PLANS):
        image = random.choice(kind)(image.convert("RGB"), random)
    return image
