"""Families of drawn pictures whose members look alike and are not copies of one another.

Each takes a `style`, which the members of a family share, and a source of what sets them apart.
"""

from random import Random

import numpy as np
from harsh_edits import any_color, words
from PIL import Image, ImageDraw, ImageFont

SYMBOLS = [*"ABEFGHKPRSTX!?245", "30", "50", "70", "80"]


def page(style: Random, random: Random) -> Image.Image:
    """The same layout with other text."""
    paper, ink = style.choice((("white", "black"), ("#f4f0e0", "black"), ("#202428", "#ddd")))
    image = Image.new("RGB", style.choice(((600, 800), (800, 600), (420, 760))), paper)
    pen, size, gaps = ImageDraw.Draw(image), style.choice((11, 14, 18, 26)), style.choice((0, 0.15))
    font = ImageFont.load_default(size)
    if style.random() < 0.5:
        pen.rectangle((0, 0, image.width, 40), any_color(style))
    for y in range(50, image.height - 60, round(1.4 * size)):
        line = words(random, 1)
        while pen.textlength(longer := f"{line} {words(random, 1)}", font) < image.width - 80:
            line = longer
        pen.text((40, y), line * (random.random() >= gaps), ink, font)
    return image


def sign(style: Random, random: Random) -> Image.Image:
    """The same sign with another symbol."""
    image = Image.new("RGB", (320, 320), style.choice(("white", "white", "#dde")))
    pen, rim = ImageDraw.Draw(image), style.choice(("#d01818", "#1848c0", "#108030", "#202020"))
    fill, shape = style.choice(("white", "#ffd820", rim)), style.randrange(4)
    ink, middle, size = "white" if fill == rim else "black", 160, style.randint(80, 190)
    if shape == 0:
        pen.ellipse((15, 15, 305, 305), fill, rim, style.randint(12, 36))
    elif shape == 1:
        pen.polygon([(160, 10), (312, 295), (8, 295)], fill, rim, style.randint(12, 26))
        middle, size = 205, style.randint(70, 120)
    elif shape == 2:
        pen.rounded_rectangle((20, 20, 300, 300), style.randint(0, 50), fill, rim, 12)
    else:
        pen.regular_polygon((160, 160, 150), style.choice((4, 8)), 45, fill, "black", 8)
    if random.random() < 0.6:
        font, weight = ImageFont.load_default(size), size // style.choice((20, 40))
        pen.text((160, middle), random.choice(SYMBOLS), ink, font, "mm", stroke_width=weight, stroke_fill=ink)
    else:
        offsets = [[size * random.uniform(-0.45, 0.45) for _ in "xy"] for _ in range(random.randint(5, 8))]
        pen.polygon([(160 + x, middle + y) for x, y in offsets], ink, ink, 6)
    return image


def chart(style: Random, random: Random) -> Image.Image:
    """The same axes with other data."""
    image = Image.new("RGB", (480, 320), "white")
    pen, color, step = ImageDraw.Draw(image), any_color(style), 400 // style.randint(5, 14)
    for y in range(40, 300, 48):
        pen.line((40, y, 460, y), "#ccc")
        pen.text((8, y - 6), str(280 - y), "black", ImageFont.load_default(12))
    pen.line((40, 20, 40, 280, 460, 280), "black", 2)
    pen.text((180, 4), words(style, 3), "black", ImageFont.load_default(18))
    points = [(x, random.randint(40, 265)) for x in range(50, 440, step)]
    if style.random() < 0.5:
        pen.line(points, color, 3)
    else:
        for x, y in points:
            pen.rectangle((x, y, x + 0.7 * step, 279), color)
    return image


def halves(style: Random, random: Random) -> Image.Image:
    """Light on one side and dark on the other, with a sharp or a soft edge, and perhaps mottled."""
    light, dark = ([random.randint(low, low + 70) for _ in "rgb"] for low in (180, 0))
    ramp = (np.arange(320) - random.uniform(130, 190)) / style.choice((1, 1, 30, 300))
    shares = np.tile(np.clip(ramp + 0.5, 0, 1), (240, 1))[..., None]
    grain = np.random.default_rng(random.getrandbits(32))
    mottle = np.asarray(Image.fromarray(grain.normal(0, 1, (12, 16)).astype("f")).resize((320, 240)))
    pixels = shares * light + (1 - shares) * dark + mottle[..., None] * style.choice((0, 0, 5, 12))
    return Image.fromarray(
        (pixels + grain.normal(0, style.choice((0, 4)), pixels.shape)).clip(0, 255).astype("u1")
    )


def product(style: Random, random: Random) -> Image.Image:
    """A plain thing on white."""
    image = Image.new("RGB", (320, 320), "white")
    pen, color, shape = ImageDraw.Draw(image), any_color(random), random.randrange(4)
    across, down = random.randint(40, 110), random.randint(50, 120)
    box = 160 - across, 160 - down, 160 + across, 160 + down
    if shape == 0:
        pen.ellipse(box, color)
    elif shape == 1:
        pen.regular_polygon((160, 160, down), random.randint(3, 6), 0, color)
    else:
        pen.rounded_rectangle(box, random.choice((0, 20)), color)
    if shape == 3:
        pen.rectangle((160 - across // 3, 130 - down, 160 + across // 3, 160 - down), any_color(random))
    if style.random() < 0.5:
        pen.text((160, 160), words(random, 1)[:5], "white", ImageFont.load_default(24), "mm")
    return image


def family(draw, style: int, size: int) -> list[Image.Image]:
    """Up to `size` different pictures in one style."""
    random = Random(f"{draw.__name__} {style}")
    drawn = (draw(Random(style), random) for _ in range(size))
    return list({image.tobytes(): image for image in drawn}.values())
