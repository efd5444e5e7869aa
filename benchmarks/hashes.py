"""PDQ: our hashes against pdqhash's, the bytes of a record, and a hash query against faiss's flat scan.

    python -m benchmarks.hashes FOLDER... [--hashes 1000000]

Each folder of pictures is a row of the first table. The last rows are made from the first folder's.
"""

import argparse
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import faiss
import numpy as np
import pdqhash
from PIL import Image, ImageOps

import palettedb
from benchmarks.folders import paths_in
from benchmarks.pictures import as_jpeg, opened
from palettedb import Item
from palettedb.methods.copies.features.detail import DETAIL
from palettedb.methods.copies.features.provenance import PROVENANCE
from palettedb.methods.pdq import PDQ_FEATURE, hex_of
from palettedb.methods.pdq.method import MAX_DISTANCE
from palettedb.pictures.decoding import decode
from palettedb.pictures.picture import Picture

MADE = 40
QUERIES = 300
NEIGHBOURS = 5  # of each query, at up to twice the distance that matches


def print_distances(name: str, files: Iterable[bytes]) -> None:
    """A row of the bits between pdqhash's hash and ours, from the file and from its record."""
    distances = []
    for file in files:
        bits, _ = pdqhash.compute(np.asarray(Image.open(io.BytesIO(file)).convert("RGB")))
        theirs, picture = int("".join(map(str, bits)), 2), decode(file)
        extras = {feature.name: feature.extra(picture) for feature in (DETAIL, PROVENANCE)}
        stored = Picture(picture.thumbnail, picture.width, picture.height, picture.digest, extras)
        ours = (int(hex_of(PDQ_FEATURE.describe(each, {})), 16) for each in (picture, stored))
        distances.append([(theirs ^ each).bit_count() for each in ours])
    cells = (f"{it.mean():.1f} | {it.max()} | {(it <= 10).mean():.1%}" for it in np.array(distances).T)
    print(f"| {name} | {len(distances):,} | {' | '.join(cells)} |", flush=True)


def mosaics(paths: Sequence[Path]) -> Iterator[bytes]:
    """JPEGs of 4,032 x 3,024: a photo enlarged, with fine detail from 144 others at their own size."""
    random = Random(0)
    for _ in range(MADE):
        detail = Image.new("RGB", (4032, 3024))
        for number, path in enumerate(random.choices(paths, k=144)):
            detail.paste(ImageOps.fit(opened(path), (336, 252)), (number % 12 * 336, number // 12 * 252))
        yield as_jpeg(Image.blend(opened(random.choice(paths)).resize(detail.size), detail, 0.3))


def icons(paths: Sequence[Path]) -> Iterator[bytes]:
    random = Random(0)
    for path in random.choices(paths, k=MADE):
        yield as_jpeg(opened(path).resize((random.randint(8, 64), random.randint(8, 64))))


def print_bytes(name: str, db: palettedb.Database) -> None:
    before = db.info().disk_bytes
    db.compact()
    count, after = db.count(), db.info().disk_bytes
    print(f"{count:,} {name}: {before / count:.0f} bytes a record, and {after / count:.0f} once compacted")


def hash_list(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Stored hashes and queries, as uint8 (row, 32). They are random, but for the queries' neighbours."""
    random = np.random.default_rng(0)
    stored, queries = (random.integers(0, 256, (rows, 32), np.uint8) for rows in (count, QUERIES))
    for number, row in enumerate(random.choice(count, min(count, QUERIES * NEIGHBOURS), replace=False)):
        flips = random.permutation(256) < random.integers(2 * MAX_DISTANCE)
        stored[row] = queries[number % QUERIES] ^ np.packbits(flips)
    return stored, queries


def time_queries(db: palettedb.Database, stored: np.ndarray, queries: np.ndarray) -> None:
    """The two take turns, so that neither finds its own hashes in the processor's cache for free."""
    faiss.omp_set_num_threads(1)
    flat = faiss.IndexBinaryFlat(256)
    flat.add(stored)
    ours, theirs, matches = [], [], 0
    for query in queries:
        start = perf_counter()
        hits = db.query(pdq=query.tobytes().hex())
        middle = perf_counter()
        rows = flat.range_search(query[None], MAX_DISTANCE + 1)[2]
        ours.append(middle - start)
        theirs.append(perf_counter() - middle)
        if sorted(int(hit.id) for hit in hits) != sorted(rows):
            raise SystemExit(f"the matches of {query.tobytes().hex()} differ from faiss's")
        matches += len(hits)
    own, peer = median(ours) * 1000, median(theirs) * 1000
    print(f"A query takes {own:.3f} ms, and faiss {peer:.3f}: {own / peer:.2f} times as long.")
    print(f"Both find the same {matches:,} matches for {len(queries)} queries.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--hashes", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if sets := {folder: paths_in(folder) for folder in arguments.folders}:
            print("| Pictures | Count | File: mean | most | within 10 | Record: mean | most | within 10 |")
            for folder, paths in sets.items():
                print_distances(str(folder), (path.read_bytes() for path in paths))
            first = sets[arguments.folders[0]]
            print_distances("12 megapixels", mosaics(first))
            print_distances("8 to 64 pixels", icons(first))
            with palettedb.open(Path(scratch, "pictures"), thumbnails=False) as db:
                every = (path for paths in sets.values() for path in paths)
                db.index(Item(f"{number:07}", path) for number, path in enumerate(every))
                print_bytes("pictures without thumbnails", db)
        stored, queries = hash_list(arguments.hashes)
        with palettedb.open(Path(scratch, "hashes"), thumbnails=False) as db:
            db.index(Item(f"{row:07}", pdq=bits.tobytes().hex()) for row, bits in enumerate(stored))
            time_queries(db, stored, queries)
            print_bytes("hashes", db)


if __name__ == "__main__":
    main()
