"""The time to describe a picture, and the first paper's own test: 1,087 queries on 1,087 pictures.

    python -m benchmarks.describe FOLDER

Times are CPU time on one thread. The peer, in the same run, is ImageHash's pHash of the same decoded pixels.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import imagehash
from PIL import Image

import palettedb
from benchmarks.folders import paths_in
from benchmarks.papers.pairs import edited
from palettedb.collection.palettes import built_in
from palettedb.kernels.raster import raster
from palettedb.methods.gmrf.feature import texture
from palettedb.methods.gmrf.kernels import SIDE
from palettedb.methods.palette import PALETTE
from palettedb.methods.registry import FEATURES
from palettedb.pictures.decoding import decode

PAPER_PICTURES = 1087
PAPER_SECONDS = 110.4


def median_ms(work: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    work(inputs[0])  # compiles
    times = []
    for each in inputs:
        start = process_time()
        work(each)
        times.append(process_time() - start)
    return median(times) * 1000


def time_describing(files: Sequence[bytes]) -> None:
    palettes, pictures = built_in(), [decode(file) for file in files]
    rasters = [raster(picture.pixels, SIDE) for picture in pictures]
    peer = median_ms(lambda picture: imagehash.phash(Image.fromarray(picture.pixels)), pictures)
    steps = {
        "pHash": peer,
        "decoding the file": median_ms(lambda file: decode(file).pixels, files),
        "GMRF kernel at 128 x 128": median_ms(lambda planes: texture(planes, palettes[PALETTE]), rasters),
    }
    for feature in FEATURES:
        steps[f"feature `{feature.name}`"] = median_ms(lambda p, f=feature: f.describe(p, palettes), pictures)
    print("| Step | Median, ms | Times pHash |\n|---|---|---|")
    for name, time in steps.items():
        print(f"| {name} | {time:.3f} | {time / peer:.2f} |")


def time_the_papers_test(files: Sequence[bytes]) -> None:
    random = Random(0)
    queries = [edited(file, random, "crop") for file in files]
    with TemporaryDirectory() as scratch, palettedb.open(Path(scratch, "db")) as db:
        db.index(palettedb.Item(str(row), file) for row, file in enumerate(files))
        db.query(queries[0], method="gmrf")
        start = process_time()
        results = [db.query(query, method="gmrf") for query in queries]
        seconds = process_time() - start
    first = sum(hits[0].id == str(row) for row, hits in enumerate(results)) / len(files)
    print(f"\n{len(files):,} cropped queries on as many pictures with `gmrf`, from JPEG bytes to ten hits:")
    print(f"{seconds:.2f} s, and {first:.1%} find their original first.")
    print(f"Tsai et al. report {PAPER_SECONDS} s for {PAPER_PICTURES:,} on their machine of 2009.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=PAPER_PICTURES)
    arguments = parser.parse_args()
    if not (paths := paths_in(arguments.folder)):
        parser.error(f"there are no pictures in {arguments.folder}")
    files = [path.read_bytes() for path in Random(0).sample(paths, min(arguments.count, len(paths)))]
    time_describing(files)
    time_the_papers_test(files)


if __name__ == "__main__":
    main()
