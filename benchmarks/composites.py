"""Pictures that hold others: one pasted into a photo, and a collage."""

from collections.abc import Sequence
from random import Random

from PIL import Image, ImageOps


def pasted(image: Image.Image, scene: Image.Image, random: Random) -> Image.Image:
    """At a third to a half of the scene's longer side, anywhere in it."""
    page = ImageOps.contain(scene, (768, 768))
    side = round(max(page.size) * random.uniform(1 / 3, 1 / 2))
    part = ImageOps.contain(image, (min(side, page.width), min(side, page.height)))
    page.paste(
        part, (random.randint(0, page.width - part.width), random.randint(0, page.height - part.height))
    )
    return page


def collage(images: Sequence[Image.Image]) -> Image.Image:
    """Two by two. Each of the four is cropped to fill its tile."""
    page = Image.new("RGB", (768, 576))
    for number, image in enumerate(images):
        page.paste(ImageOps.fit(image, (384, 288)), (number % 2 * 384, number // 2 * 288))
    return page
