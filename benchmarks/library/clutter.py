"""A generated library: photos, pictures that only look like duplicates, links, and planted resaves."""

import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.library.versions import saved, smaller, with_exif
from benchmarks.pictures import opened

_SERIES = 4  # shots in a burst, invoices on one form, captions on one template
_RESAVES, _EACH_SERIES, _LINKS, _MOVED = 0.12, 0.08, 0.04, 0.06  # of all files


class Library(NamedTuple):
    """`picture` names what each file shows, by its digest. `to_move` are for between two runs of index."""

    picture: dict[str, str]
    planted: int
    to_move: list[Path]


def contents(folder: Path) -> dict[Path, tuple[str, bool, int]]:
    """Each file's digest, whether it is a link, and when it was written."""
    return {
        path: (hashlib.sha256(path.read_bytes()).hexdigest(), path.is_symlink(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


def burst(photo: Image.Image, random: Random) -> Iterator[bytes]:
    """The hand shakes or does not, something small moves on, and the sensor's noise is new."""
    width, height = photo.size
    subject, shake = photo.resize((width // 16, height // 16)), random.choice((0, 1, 2))
    for shot in range(_SERIES):
        frame = photo.copy()
        frame.paste(subject, (width // 3 + 4 * shot, height // 2))
        frame = frame.crop((shake * shot, 0, width - 8 + shake * shot, height))
        noise = np.random.default_rng(random.getrandbits(32)).normal(0, 2, (height, width - 8, 1))
        yield with_exif(saved(Image.fromarray((np.asarray(frame) + noise).clip(0, 255).astype(np.uint8))))


def invoice(seed: int, digit: int, size: tuple[int, int] = (1240, 1754), type_size: int = 14) -> Image.Image:
    """Those of one seed differ in one digit."""
    random, page = Random(seed), Image.new("L", size, "white")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(type_size)
    tops = range(size[1] // 12, size[1] * 11 // 12, size[1] // 40)
    changed = random.choice(tops)
    for top in tops:
        words = " ".join(random.choices(("bolts", "freight", "labour", "hinges", "paint", "deposit"), k=5))
        amount = f"{random.randint(1, 9)}{digit if top == changed else random.randrange(10)}4.50"
        draw.text((size[0] // 12, top), words, "black", font)
        draw.text((size[0] * 10 // 12, top), amount, "black", font)
    return page


def memes(photo: Image.Image) -> Iterator[bytes]:
    for caption in ("me at 6 am", "me at 8 am", "me on Monday", "me on Sunday"):
        meme, font = photo.copy(), ImageFont.load_default(max(photo.size) // 16)
        ImageDraw.Draw(meme).text((12, 8), caption, "white", font, stroke_width=1, stroke_fill="black")
        yield saved(meme)


def resaved(jpeg: bytes, random: Random) -> bytes:
    if random.random() < 0.5:
        return smaller(jpeg, random)
    return saved(opened(jpeg), *random.choice((("JPEG", 60), ("JPEG", 75), ("WEBP", 80), ("PNG", 0))))


def fill(root: Path, jpegs: Sequence[bytes], count: int, seed: int) -> Library:
    """`count` files, from about two thirds as many distinct JPEGs, and some sidecars."""
    random, unused, picture = Random(seed), iter(jpegs), {}
    written: list[Path] = []

    def write(folder: str, file: bytes, shows: str = "") -> Path:
        ending = Image.open(io.BytesIO(file)).format.lower()
        written.append(path := root / folder / f"{random.randbytes(4).hex()}.{ending}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file)
        picture[hashlib.sha256(file).hexdigest()] = shows or path.name
        return path

    for number in range(max(1, round(count * _EACH_SERIES / _SERIES))):
        invoices = (
            saved(invoice(seed + number, digit), ("PNG", "JPEG")[number % 2]) for digit in (8, 6, 3, 0)
        )
        series = {"bursts": burst(opened(next(unused)), random), "memes": memes(opened(next(unused)))}
        for folder, files in (series | {"invoices": invoices}).items():
            for file in files:
                write(folder, file)
    planted, links = round(count * _RESAVES), max(2, round(count * _LINKS))
    photos = [
        write(str(2020 + n % 5), with_exif(next(unused)))
        for n in range(count - len(written) - planted - links)
    ]
    for photo in random.sample(photos, planted):
        spare = write(
            random.choice(("chats", "exports", photo.parent.name)),
            resaved(photo.read_bytes(), random),
            photo.name,
        )
        if random.random() < 0.5:
            spare.with_suffix(".xmp").write_text(f"<rating of='{spare.name}'/>")
    (root / "0 album").mkdir()
    for number, photo in enumerate(linked := random.sample(photos, links)):
        (os.symlink, os.link)[number % 2](photo, root / "0 album" / photo.name)
    movable = [photo for photo in photos if photo not in linked]
    return Library(picture, planted, random.sample(movable, max(1, round(count * _MOVED))))
