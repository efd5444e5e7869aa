"""A page of figures, one of which a test may change."""

from random import Random

import near_misses
from PIL import Image, ImageDraw, ImageFont

AMOUNT = (0.84, 0.415, 0.9, 0.435)  # where `statement` writes the amount that it is given


def statement(amount="4821"):
    """A4 at 150 dpi, in small type."""
    image, random = Image.new("RGB", (1240, 1754), "white"), Random(0)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(22)
    for row in range(40):
        figure = str(random.randint(1000, 9999))
        pen.text((80, 90 + 40 * row), near_misses.words(random, 7), "black", font)
        pen.text((1050, 90 + 40 * row), amount if row == 16 else figure, "black", font)
    return image


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
