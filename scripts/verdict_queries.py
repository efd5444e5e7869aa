"""The collections that the verdict is fitted on, and the queries that are made of them. All are files."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import insets
import near_misses
from harsh_edits import blot, detail, edited
from PIL import ExifTags, Image, ImageEnhance, ImageOps

from palettedb.evaluation.edits import EDITS
from palettedb.pictures.decoding import decode_whole

# Styles, and members of each.
DRAWN = {"page": (12, 3), "sign": (36, 5), "chart": (12, 4), "halves": (10, 4), "product": (6, 16)}
DRAWN |= {"invoice": (40, 3), "receipt": (30, 5), "screenshot": (14, 3), "card": (40, 4), "meme": (60, 3)}
DRAWN |= {"wallpaper": (20, 4), "webcam": (30, 5), "code": (48, 3), "emblem": (50, 3), "glyph": (4, 80)}
FEWEST_EDITS, MOST_EDITS, EDITS_OF_EACH = 240, 1400, 5  # of one collection, and usually of one picture
INSETS, LISTINGS, RESAVES, DETAILS = 0.14, 0.015, 0.12, 0.08  # shares of the queries
ON_ITS_OWN_CODING = 0.35  # the share of edits that are saved as their original was


class Query(NamedTuple):
    sources: tuple[int, ...]  # the stored pictures that it was made from
    file: bytes
    kind: str  # "itself", "resave", "edit", "inset" or "detail"


def first_half(folder: Path) -> list[Path]:
    """In order of name. The rest are for measuring."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".jpg", ".png"))
    return paths[: len(paths) // 2]


def opened(file: bytes) -> Image.Image:
    return decode_whole(file, "a picture")


def saved(image: Image.Image, format: str, **options: object) -> bytes:
    image.save(file := io.BytesIO(), format, compress_level=1, method=0, **options)
    return file.getvalue()


def with_time(image: Image.Image, second: int, quality: int) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base.DateTimeOriginal: f"2020:01:01 10:{second // 60:02}:{second % 60:02}"
    }
    return saved(image, "JPEG", quality=quality, exif=exif)


def drawn(name: str, photos: list[Image.Image]) -> list[bytes]:
    """A style's members have one size and coding, unless they were gathered from many places.

    Those of every other webcam state their time.
    """
    (styles, size), extra = DRAWN[name], [photos] if name in ("card", "meme", "webcam") else []
    files = []
    for style in range(styles):
        quality = Random(style).choice((75, 85, 92))
        for number, image in enumerate(near_misses.family(getattr(near_misses, name), style, size, *extra)):
            if name != "webcam" and style % 5 in (1, 2):
                random = Random(f"{style} {number}")
                scaled = ImageOps.scale(image, random.uniform(0.6, 1))
                files.append(saved(scaled, "JPEG", quality=random.randint(60, 95)))
            elif name == "webcam" and style % 2:
                files.append(with_time(image, number, quality))
            else:
                files.append(
                    saved(image, "JPEG" if style % 2 or name == "webcam" else "PNG", quality=quality)
                )
    return files


def passed_on(image: Image.Image, original: bytes, random: Random) -> bytes:
    if random.random() < ON_ITS_OWN_CODING:
        return coded_as(image, original)
    format = "JPEG" if random.random() < 0.85 else "WEBP"
    return saved(image.convert("RGB"), format, quality=random.randint(70, 95))


def coded_as(image: Image.Image, original: bytes) -> bytes:
    image, source = image.convert("RGB"), Image.open(io.BytesIO(original))
    return (
        saved(image, "JPEG", qtables=source.quantization) if source.format == "JPEG" else saved(image, "PNG")
    )


def edits_of(files: Sequence[bytes], scenes: Sequence[Image.Image], each: int) -> Iterator[Query]:
    random, plain = Random(0), list(EDITS.values())
    for source, file in enumerate(files):
        image = opened(file)
        for _ in range(max(min(each, round(MOST_EDITS / len(files))), 1, FEWEST_EDITS // len(files))):
            sources, kind, chance = (source,), "edit", random.random()
            if chance < LISTINGS and len(files) > 200:
                sources, kind = tuple(random.sample(range(len(files)), random.choice((6, 9, 12)))), "inset"
                made = insets.listed([opened(files[at]) for at in sources], random)
            elif chance < INSETS:
                inset, kind = random.choice((insets.photographed, insets.pasted, insets.pasted)), "inset"
                made = inset(image, random.choice(scenes), random)
            elif chance < INSETS + RESAVES:
                made, kind = ImageOps.scale(image, random.choice((0.5, 0.75, 1))), "resave"
            elif chance < INSETS + RESAVES + DETAILS:
                made, kind = detail(image, random), "detail"
            else:
                made = (random.choice(plain) if random.random() < 0.35 else edited)(image, random)
            yield Query(sources, passed_on(made, file, random), kind)


def reversed_edits(files: Sequence[bytes], scenes: Sequence[Image.Image]) -> tuple[list[bytes], list[Query]]:
    """Edits to store, and their originals as the queries."""
    random, stored = Random(1), []
    for file in files:
        image, is_inset = opened(file), random.random() < 0.4
        made = insets.pasted(image, random.choice(scenes), random) if is_inset else edited(image, random)
        stored.append(passed_on(made, file, random))
    return stored, [Query((source,), file, "inset") for source, file in enumerate(files)]


def retouched(photos: Sequence[Image.Image]) -> tuple[list[bytes], list[Query]]:
    """Edits that keep a photo's frame and size, and mostly its coding, as a camera's next frame does."""
    random, stored, queries = Random(2), [], []
    for source, photo in enumerate(photos):
        stored.append(
            file := saved(photo, random.choice(("JPEG", "JPEG", "PNG")), quality=random.randint(75, 95))
        )
        tones = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
        made = [tone(opened(file)).enhance(random.uniform(1.03, 1.2)) for tone in random.sample(tones, 2)]
        made.append(EDITS[random.choice(("sticker", "caption", "hue"))](opened(file), random))
        queries += [Query((source,), coded_as(each, file), "edit") for each in made]
        marked = (edit(opened(file), random) for edit in (EDITS["sticker"], EDITS["sticker"], blot))
        queries += [Query((source,), passed_on(each, file, random), "edit") for each in marked]
    return stored, queries


def photos_of(folder: Path) -> tuple[list[bytes], list[Query]]:
    """A folder with `stored`, `queries`, and `truth.csv` of (query, relevant)."""
    paths = first_half(folder / "stored")
    sources = {path.name: source for source, path in enumerate(paths)}
    rows = csv.DictReader((folder / "truth.csv").read_text().splitlines())
    return [path.read_bytes() for path in paths], [
        Query((sources[row["relevant"]],), (folder / "queries" / row["query"]).read_bytes(), "inset")
        for row in rows
        if row["relevant"] in sources
    ]
