"""How often `region` finds the photo that a detail was cut from, and how well it draws the box.

    python -m benchmarks.regions FOLDER [--database DB] [--strangers FOLDER...] [--queries 200]

A detail is a tenth to two fifths of a picture's area, at another size; a box is a set share of each side.
DB, if given, already holds FOLDER's pictures, among any others, under ids that end in their paths.
Details of the strangers are in no stored picture, so any hit is wrong.
"""

import argparse
import time
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from PIL import Image, ImageOps

import palettedb
from benchmarks.folders import files_in
from benchmarks.pictures import as_jpeg, items_in, opened
from palettedb import Box


def detail(image: Image.Image, random: Random, side: float | None = None) -> tuple[bytes, Box]:
    area, aspect = (side**2, 1) if side else (random.uniform(0.1, 0.4), random.uniform(0.64, 1.56))
    width, height = (area * aspect) ** 0.5, (area / aspect) ** 0.5
    left, top = random.uniform(0, 1 - width), random.uniform(0, 1 - height)
    box = Box(left, top, left + width, top + height)
    cut = image.crop([round(edge * side) for edge, side in zip(box, image.size * 2, strict=True)])
    return as_jpeg(ImageOps.scale(cut, random.uniform(0.8, 2))), box


def intersection_over_union(a: Box, b: Box) -> float:
    def area(left: float, top: float, right: float, bottom: float) -> float:
        return max(right - left, 0) * max(bottom - top, 0)

    shared = area(max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom))
    return shared / (area(*a) + area(*b) - shared)


def measure(db: palettedb.Database, folder: Path, queries: int, seed: int, side: float | None) -> str:
    random, files, overlaps, seconds, wrong = Random(seed), files_in(folder), [], [], 0
    for id in random.choices(list(files), k=queries):
        file, box = detail(opened(files[id]), random, side)
        started = time.process_time()
        hits = db.query(file, k=1, method="region")
        seconds.append(time.process_time() - started)
        if hits and hits[0].id.endswith(id):
            overlaps.append(intersection_over_union(hits[0].box, box))
        else:
            wrong += len(hits)
    shares = (len(overlaps), sum(each >= 0.7 for each in overlaps), wrong)
    return " | ".join(f"{100 * each / queries:.1f}" for each in shares) + f" | {1000 * median(seconds):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--database", type=Path)
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--strangers", type=Path, nargs="*", default=())
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch, palettedb.open(given.database or scratch, not given.database) as db:
        if not given.database:
            db.index(items_in(given.folder))
        print(f"{db.count():,} pictures\n")
        print("| Query | First | And well boxed | Wrong | Median, ms |\n|---|---:|---:|---:|---:|")
        kinds = [
            ("Details", given.folder, None),
            *((f"Boxes of {side:.0%}", given.folder, side) for side in (0.35, 0.25)),
        ]
        for name, folder, side in kinds + [
            (f"Strangers: {each.name}", each, None) for each in given.strangers
        ]:
            print(f"| {name} | {measure(db, folder, given.queries, given.seed, side)} |", flush=True)


if __name__ == "__main__":
    main()
