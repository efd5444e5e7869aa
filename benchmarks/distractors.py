"""Synthetic pictures, to grow a collection to any size.

They are cut from the same few sources, so they overlap one another and vary less than real pictures.
"""

import io
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from random import Random

from PIL import Image, ImageEnhance

from benchmarks.folders import paths_in

_SOURCE_SIDE = 256


def _piece(sources: list[Image.Image], size: tuple[int, int], random: Random) -> Image.Image:
    source = random.choice(sources)
    (left, right), (top, bottom) = (
        (random.uniform(0, 0.35) * side, random.uniform(0.65, 1) * side) for side in source.size
    )
    piece = source.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom))
    return ImageEnhance.Color(piece).enhance(random.uniform(0.6, 1.4))


@lru_cache(1)
def _sources(folder: Path) -> list[Image.Image]:
    sources = [Image.open(path).convert("RGB") for path in paths_in(folder)[:4000]]
    for source in sources:
        source.thumbnail((_SOURCE_SIDE, _SOURCE_SIDE))
    return sources


def collages(folder: Path, count: int, start: int = 0) -> Iterator[tuple[str, bytes]]:
    """(id, JPEG) of four tiles each. Number n is the same in every run."""
    sources = _sources(folder)
    for number in range(start, start + count):
        random = Random(number)
        width, height = random.sample((160, random.randint(100, 160)), 2)
        x, y = round(width * random.uniform(0.25, 0.75)), round(height * random.uniform(0.25, 0.75))
        collage, file = Image.new("RGB", (width, height)), io.BytesIO()
        for left, right in ((0, x), (x, width)):
            for top, bottom in ((0, y), (y, height)):
                collage.paste(_piece(sources, (right - left, bottom - top), random), (left, top))
        collage.save(file, "JPEG", quality=85)
        yield f"collage/{number}", file.getvalue()
