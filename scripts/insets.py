"""Edits that make a picture a part of another: photographed on a table, or pasted in."""

from random import Random

import numpy as np
from harsh_edits import any_color, crushed
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from palettedb.evaluation.edits import EDITS

Picture = Image.Image
SIZE = (640, 480)


def _glow(random: Random, reach: tuple[float, float]) -> Picture:
    """A soft patch, near the middle."""
    mask, (x, y) = Image.new("L", (80, 60)), (random.uniform(20, 60), random.uniform(15, 45))
    across, down = (random.uniform(*reach) for _ in "xy")
    ImageDraw.Draw(mask).ellipse((x - across, y - down, x + across, y + down), random.randint(120, 255))
    return mask.filter(ImageFilter.GaussianBlur(random.uniform(1, 5))).resize(SIZE, Image.Resampling.BILINEAR)


def photographed(image: Picture, scene: Picture, random: Random) -> Picture:
    """In perspective, with glare, a cast of colour, blur, and perhaps a hand over a corner."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * image.size
    angle = random.choice((random.gauss(0, 0.15), random.uniform(-np.pi, np.pi)))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    side = SIZE[1] * random.uniform(0.6, 1.0)
    places = (corners - corners[2] / 2) * side / max(image.size) @ turn + np.array(SIZE) / 2
    places += [[side * random.gauss(0, 0.04) for _ in "xy"] for _ in corners]
    rows = []
    for (x, y), (u, v) in zip(places, corners, strict=True):
        rows += [(x, y, 1, 0, 0, 0, -u * x, -u * y), (0, 0, 0, x, y, 1, -v * x, -v * y)]
    warp = np.linalg.solve(rows, corners.ravel()).tolist()
    seen = image.convert("RGBA").transform(SIZE, Image.Transform.PERSPECTIVE, warp, Image.Resampling.BILINEAR)
    photo = scene.resize(SIZE)
    photo.paste(seen, mask=seen)
    photo.paste((240, 248, 255), mask=_glow(random, (2, 14)))
    photo.paste((0, 0, 0), mask=_glow(random, (15, 40)).point(lambda level: level // 3))
    if random.random() < 0.3:
        ImageDraw.Draw(photo).circle(
            tuple(random.choice(places)), side * random.uniform(0.1, 0.22), "#c89878"
        )
    for name in ("color_filter", "contrast"):
        photo = EDITS[name](photo, random)
    return photo.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 2.2)))


def listed(images: list[Picture], random: Random) -> Picture:
    """In rows, as on a shop's page."""
    columns, side, gap = random.choice((3, 4)), random.randint(180, 260), random.randint(4, 40)
    step, rows = side + gap, -(-len(images) // columns)
    page = Image.new(
        "RGB", (columns * step + gap, rows * step + gap), random.choice(("white", "white", "#eee"))
    )
    for number, image in enumerate(images):
        row, column = divmod(number, columns)
        page.paste(ImageOps.contain(image, (side, side)), (gap + column * step, gap + row * step))
    return page


def pasted(image: Picture, scene: Picture, random: Random) -> Picture:
    """Often cropped to fit its place, as in a collage."""
    if random.random() < 0.6:
        image = ImageOps.fit(image, (384, round(384 * random.uniform(0.55, 1.1))))
    page = scene.resize(SIZE) if random.random() < 0.8 else Image.new("RGB", SIZE, any_color(random))
    scale = SIZE[1] * random.uniform(0.35, 0.85) / max(image.size)
    part = image.resize([max(1, round(length * scale)) for length in image.size], Image.Resampling.BICUBIC)
    page.paste(part, (random.randint(0, SIZE[0] - part.width), random.randint(0, SIZE[1] - part.height)))
    return crushed(page, random) if random.random() < 0.1 else page
