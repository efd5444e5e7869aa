"""The smallest change to a photo that `same` notices, by its size and by how the two files were saved.

The change is a square at a random place, made 40 shades lighter or darker. A figure is the least side, in
pixels, from which nine changes in ten are noticed.
"""

import argparse
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageOps

import palettedb

SIZES = {"0.1": (384, 256), "1": (1224, 816), "12": (4240, 2832)}
SIDES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
SHADES, NOTICED, TILE = 40, 0.9, (384, 256)


def saved(image: Image.Image, format: str = "JPEG", quality: int = 90) -> bytes:
    image.save(file := io.BytesIO(), format, quality=quality)
    return file.getvalue()


SAVINGS: dict[str, tuple[str, Callable[[Image.Image], bytes]]] = {
    "Both lossless": ("BMP", lambda image: saved(image, "BMP")),
    "A JPEG of quality 90, saved again at 90": ("JPEG", saved),
    "The same, saved again at 75": ("JPEG", lambda image: saved(image, quality=75)),
    "The same, halved and saved at 75": ("JPEG", lambda image: saved(image.reduce(2), quality=75)),
}


def photo_of(size: tuple[int, int], paths: list[Path], random: Random) -> Image.Image:
    """A mosaic of photos enlarged up to four times, since a large photo is softer, pixel for pixel."""
    zoom = min(4, size[0] // TILE[0])
    tile, mosaic = (TILE[0] * zoom, TILE[1] * zoom), Image.new("RGB", size)
    for top in range(0, size[1], tile[1]):
        for left in range(0, size[0], tile[0]):
            mosaic.paste(ImageOps.fit(Image.open(random.choice(paths)).convert("RGB"), tile), (left, top))
    return mosaic


def changed(image: Image.Image, side: int, random: Random) -> Image.Image:
    left, top = (random.randint(0, length - side) for length in image.size)
    square = np.asarray(image.crop((left, top, left + side, top + side)), np.int16)
    square = square + (SHADES if square.mean() < 128 else -SHADES)
    (copy := image.copy()).paste(Image.fromarray(square.clip(0, 255).astype(np.uint8)), (left, top))
    return copy


def least_side(
    db: palettedb.Database, file: bytes, save: Callable[[Image.Image], bytes], random: Random
) -> int:
    db.index([palettedb.Item("photo", file)])
    image, low, high = Image.open(io.BytesIO(file)).convert("RGB"), 0, len(SIDES) - 1
    if not db.query(save(image), level="same"):
        return 0  # the saving alone was noticed, which says nothing of the change
    while low < high:
        middle = (low + high) // 2
        is_missed = db.query(save(changed(image, SIDES[middle], random)), level="same")
        low, high = (middle + 1, high) if is_missed else (low, middle)
    return SIDES[low]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=10, help="photos of each size")
    given, random = parser.parse_args(), Random(0)
    paths = sorted(given.photos.rglob("*.jpg"))
    sides = {(name, size): [] for name in SAVINGS for size in SIZES}
    with tempfile.TemporaryDirectory() as scratch, palettedb.open(scratch) as db:
        for size in SIZES:
            for _ in range(given.count):
                image = photo_of(SIZES[size], paths[len(paths) // 2 :], random)
                for name, (format, save) in SAVINGS.items():
                    sides[name, size] += filter(None, [least_side(db, saved(image, format), save, random)])
    print(f"| Megapixels | {' | '.join(SIZES)} |\n|---|---:|---:|---:|")
    for name in SAVINGS:
        cells = (np.quantile(sides[name, size], NOTICED, method="inverted_cdf") for size in SIZES)
        print(f"| {name} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
