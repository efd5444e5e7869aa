"""Families of drawn pictures whose members look alike and are not copies of one another.

Each takes a `style`, which the members of a family share, and a source of what sets them apart.
"""

from random import Random

import numpy as np
from harsh_edits import any_color, words
from PIL import Image, ImageDraw, ImageFont, ImageOps

SYMBOLS = [*"ABEFGHKPRSTX!?245", "30", "50", "70", "80"]
CHARACTERS = "ABCDEFGHJKLMNOPQRSTUVXYZ12345678aefghkmnrty&?#%"
INKS = ["#d01020", "#e83030", "#0a2a78", "#3080d0", "#108040", "#ffd400", "white", "black"]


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


def _number(random: Random) -> str:
    return f"{random.uniform(1, 2000):.2f}"


def _either(style: Random, random: Random, share: float) -> Random:
    """The source for one field: the family's, or with this chance the member's own."""
    shared, is_own = Random(style.random()), style.random() < share
    return random if is_own else shared


def invoice(style: Random, random: Random) -> Image.Image:
    """The same form, with a few or all of its fields filled in otherwise."""
    image = Image.new("RGB", style.choice(((850, 1100), (1000, 700), (420, 1000))), "white")
    pen, size, share = ImageDraw.Draw(image), style.choice((14, 17, 22)), style.choice((0, 0.05, 0.3, 1))
    font, has_rules = ImageFont.load_default(size), style.random() < 0.5
    pen.rectangle((30, 30, 30 + style.randint(60, 300), 100), any_color(style))
    pen.text((30, 110), words(style, 2).upper(), "black", ImageFont.load_default(2 * size))
    for y in range(200, style.randint(500, image.height - 120), 2 * size):
        pen.text((30, y), words(_either(style, random, share / 2), 3), "black", font)
        pen.text((image.width - 30, y), _number(_either(style, random, share)), "black", font, "ra")
        if has_rules:
            pen.line((30, y - size / 2, image.width - 30, y - size / 2), "#888")
    pen.text((image.width - 30, y + 3 * size), f"Total {_number(random)}", "black", font, "ra")
    return image


def receipt(style: Random, random: Random) -> Image.Image:
    """Scans from one till: the same header and footer, other figures, and each sheet's own wear."""
    size, share = style.randint(15, 22), style.choice((0.2, 0.5, 1))
    image = Image.new("L", (style.randint(380, 520), style.randint(700, 1000)), 0)
    pen, font, y = ImageDraw.Draw(image), ImageFont.load_default(size), 60
    for part, rows in enumerate((5, style.randint(2, 6), 7, 5)):
        for row in range(rows + (part == 1 and share == 1 and random.randint(0, 1))):
            line = Random(f"{part} {row} {size} {image.size}")
            if part in (0, 3):
                pen.text((image.width / 2, y), words(line, 4).upper(), 255, font, "ma")
            else:
                pen.text((25, y), words(random if part == 1 and share > 0.2 else line, 2).upper(), 255, font)
                pen.text(
                    (image.width - 25, y), _number(random if line.random() < share else line), 255, font, "ra"
                )
            y += round(1.3 * size)
        y += size
    squeezed = image.resize(
        (image.width, round(image.height * random.gauss(1, 0.004))), Image.Resampling.BICUBIC
    )
    shift = random.uniform(-12, 12), random.uniform(-20, 20)
    ink = np.asarray(squeezed.rotate(random.gauss(0, 0.5), Image.Resampling.BICUBIC, translate=shift)) / 255
    grain = np.random.default_rng(random.getrandbits(32))

    def wear(rows: int, columns: int) -> np.ndarray:
        return np.asarray(Image.fromarray(grain.random((rows, columns), "f")).resize(ink.shape[::-1]))

    depth, paper = style.choice((70, 120, 220)) * random.uniform(0.7, 1), style.choice((255, 238))
    shades = paper - 8 * wear(12, 6) - ink * depth * (1 - 0.5 * wear(8, 5) * wear(200, 100))
    return Image.fromarray((shades + grain.normal(0, 2, ink.shape)).clip(0, 255).astype("u1")).convert("RGB")


def screenshot(style: Random, random: Random) -> Image.Image:
    """The same app, with some other messages."""
    paper, ink, bubble = style.choice((("white", "black", "#e4e6eb"), ("#111418", "#eee", "#2c3440")))
    image, share = Image.new("RGB", (540, 1080), paper), style.choice((0.1, 0.4, 1))
    pen, font, accent = ImageDraw.Draw(image), ImageFont.load_default(22), any_color(style)
    pen.rectangle((0, 0, 540, 110), accent)
    pen.text((70, 55), words(style, 2), "white", ImageFont.load_default(30))
    for row, y in enumerate(range(140, 980, 84)):
        text = words(random if row == 9 else _either(style, random, share), 4)
        left = style.choice((20, 480 - pen.textlength(text, font)))
        pen.rounded_rectangle((left, y, left + pen.textlength(text, font) + 40, y + 58), 22, bubble)
        pen.text((left + 20, y + 16), text, ink, font)
    return image


def wallpaper(style: Random, random: Random) -> Image.Image:
    """A plain ground with one short word, which may differ in a single letter."""
    paper, ink = style.choice((("black", "white"), ("white", "black"), (any_color(style), "white")))
    image, font = Image.new("RGB", (1280, 720), paper), ImageFont.load_default(style.randint(36, 140))
    word = (
        "".join(random.choices("abcdehkmnorsu", k=style.choice((1, 4))))
        + words(style, 1)[: style.randint(0, 4)]
    )
    ImageDraw.Draw(image).text((640, 360), word, ink, font, "mm")
    return image


def glyph(style: Random, random: Random) -> Image.Image:
    """One large character, none of which is another's mirror image."""
    paper, ink = style.sample(("white", style.choice(("black", "#203060"))), 2)
    image, font = Image.new("RGB", (256, 256), paper), ImageFont.load_default(style.randint(170, 230))
    character, weight = random.choice(CHARACTERS), style.choice((0, 0, 3, 8))
    ImageDraw.Draw(image).text((128, 128), character, ink, font, "mm", stroke_width=weight, stroke_fill=ink)
    return image


def code(style: Random, random: Random) -> Image.Image:
    """Bars or squares that stand for a number, part of which the family shares."""
    rows, columns = style.choice(((1, style.randint(60, 200)), (style.randint(12, 60),) * 2))
    share, cells = style.choice((0, 0.1, 0.3, 1)), []
    for _ in range(0, rows * columns, 12):
        source = random if not cells else _either(style, random, share)
        cells += [255 * source.randrange(2) for _ in range(12)]
    image = Image.fromarray(np.array(cells[: rows * columns], np.uint8).reshape(rows, columns))
    width = columns * style.randint(2, 3 + 120 // columns)
    image = image.resize(
        (width, width if rows > 1 else width // style.randint(2, 10)), Image.Resampling.NEAREST
    )
    if style.random() < 0.4:
        label, (size, top) = str(style.getrandbits(30)), (width // 20, image.height)
        image = ImageOps.expand(image, (0, 0, 0, 2 * size), 255)
        ImageDraw.Draw(image).text((width / 2, top + size), label, 0, ImageFont.load_default(size), "mm")
    return ImageOps.expand(image, style.choice((0, 0, 12)), 255).convert("RGB")


def emblem(style: Random, random: Random) -> Image.Image:
    """Bands and a few plain shapes. There are so few parts that many pictures share some."""
    image = Image.new("RGB", (360, style.choice((180, 240, 240))))
    pen, height = ImageDraw.Draw(image), image.height
    field = _either(style, random, 0.5)
    colors, bands = field.sample(INKS, field.randint(2, 3)), field.choice((1, 1, 2, 3, 3, 5, 11))
    is_upright = bands < 5 and field.random() < 0.4
    for band in range(bands):
        box = (360 * band / bands, 0) if is_upright else (0, height * band / bands)
        pen.rectangle((*box, 360, height), colors[band % len(colors)])
    for source in (_either(style, random, 0.3), random):
        ink, shape, radius = source.choice(INKS), source.randrange(6), height * source.uniform(0.1, 0.3)
        x, y = source.choice(((180, height / 2), (90, height / 4), (270, height / 2), (70, height / 2)))
        if shape == 0:
            pen.circle((x, y), radius, ink)
        elif shape == 1:
            pen.line((x, 0, x, height), ink, round(radius / 1.5))
            pen.line((0, y, 360, y), ink, round(radius / 1.5))
        elif shape == 2:
            pen.polygon([(0, 0), (2 * radius + 40, height / 2), (0, height)], ink)
        else:
            turns = np.exp(1j * np.pi * (np.arange(10) / 5 - 0.5)) * np.tile((radius, 0.38 * radius), 5)
            pen.polygon([(x + each.real, y + each.imag) for each in turns], ink)
    return image


def card(style: Random, random: Random, photos: list[Image.Image]) -> Image.Image:
    """The same frame, with another name and text, other art, or both."""
    image, frame = Image.new("RGB", (420, 590), any_color(style)), style.choice(photos).resize((390, 560))
    image.paste(Image.blend(frame, Image.new("RGB", frame.size, any_color(style)), 0.6), (15, 15))
    art = _either(style, random, 0.7)
    image.paste(art.choice(photos).resize((340, style.randint(170, 280))), (40, 80))
    if art is random:
        random = _either(style, random, 0.6)
    pen, paper = ImageDraw.Draw(image), style.choice(("#f0e8d0", "#dde4ee"))
    for box in ((30, 28, 390, 68), (30, 380, 390, 560)):
        pen.rounded_rectangle(box, 8, paper, "black", 3)
    pen.text((42, 34), words(random, 2).title(), "black", ImageFont.load_default(24))
    for y in range(392, 520, 24):
        pen.text((42, y), words(_either(style, random, 0.7), 5), "black", ImageFont.load_default(16))
    pen.text(
        (380, 528),
        f"{random.randint(1, 9)}/{random.randint(1, 9)}",
        "black",
        ImageFont.load_default(24),
        "ra",
    )
    return image


def meme(style: Random, random: Random, photos: list[Image.Image]) -> Image.Image:
    """The same photo under another caption."""
    image = style.choice(photos).resize((512, style.choice((384, 512))))
    size, has_strip = style.randint(26, 52), style.random() < 0.35
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    for height in (0.1,) if has_strip else style.choice(((0.1, 0.9), (0.9,), (0.1,), (0.5,))):
        place, text = (256, height * image.height), words(random, 3)
        if has_strip:
            pen.rectangle((0, 0, 512, 0.2 * image.height), "white")
            pen.text(place, text, "black", font, "mm")
        else:
            pen.text(place, text.upper(), "white", font, "mm", stroke_width=2, stroke_fill="black")
    return image


def webcam(style: Random, random: Random, photos: list[Image.Image]) -> Image.Image:
    """A fixed camera's frame: the light drifts, the sensor adds its grain, and things come and go."""
    size = style.choice(((320, 240), (480, 270), (640, 480)))
    image = ImageOps.fit(style.choice(photos), size)
    grain, drift, most = style.uniform(1.5, 4.5), style.choice((0.01, 0.03, 0.1)), style.choice((1, 2, 5))
    for _ in range(random.randint(0, most)):
        shape = [round(size[1] * random.uniform(0.04, 0.25)) for _ in "xy"]
        ImageDraw.Draw(mask := Image.new("L", shape)).ellipse((0, 0, *shape), 255)
        place = random.randrange(size[0] - shape[0]), random.randrange(size[1] - shape[1])
        image.paste(ImageOps.fit(random.choice(photos), shape), place, mask)
    if style.random() < 0.5:
        ImageDraw.Draw(image).text(
            (6, 4), f"CAM 2  12:{random.randint(10, 59)}:{random.randint(10, 59)}", "white"
        )
    noise = np.random.default_rng(random.getrandbits(32)).normal(0, grain, (size[1], size[0], 1))
    return Image.fromarray((np.asarray(image) * random.gauss(1, drift) + noise).clip(0, 255).astype(np.uint8))


def family(draw, style: int, size: int, *photos: list[Image.Image]) -> list[Image.Image]:
    """Up to `size` different pictures in one style."""
    random = Random(f"{draw.__name__} {style}")
    drawn = (draw(Random(style), random, *photos) for _ in range(size))
    return list({image.tobytes(): image for image in drawn}.values())
