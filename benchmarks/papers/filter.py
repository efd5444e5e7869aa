"""How many pictures the csd fast filter drops, and how much time that saves.

    python -m benchmarks.papers.filter FOLDER [--count 100000] [--database DB]

The queries are edited pictures from FOLDER. The collection is FOLDER plus collages made from it, up to
--count, or else an existing database. Times are CPU time, and leave out describing the query.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import chain, cycle
from pathlib import Path
from random import Random
from statistics import fmean, median
from time import process_time

import numpy as np

import palettedb
from benchmarks.distractors import collages
from benchmarks.folders import paths_in
from benchmarks.papers.pairs import edited
from palettedb.collection.palettes import built_in
from palettedb.evaluation.edits import EDITS
from palettedb.indexes.lower_bounds import contenders
from palettedb.indexes.view import View
from palettedb.methods.base import Palettes, QueryFrame, view_of
from palettedb.methods.csd import CSD, CSD_METHODS, CsdMethod
from palettedb.methods.csd.method import share_terms
from palettedb.pictures.decoding import decode

K = 10


def queries_from(paths: Sequence[Path], count: int, palettes: Palettes) -> list[QueryFrame]:
    random = Random(0)
    chosen = zip(random.choices(paths, k=count), cycle(EDITS))
    return [QueryFrame(decode(edited(path.read_bytes(), random, kind)), palettes) for path, kind in chosen]


def race(method: CsdMethod, query: QueryFrame, view: View) -> tuple[float, float, float]:
    """The share of pictures dropped, and the seconds with the filter and without."""
    row, weights, everything = query.described(CSD), method.defaults(), np.flatnonzero(view.allowed)
    start = process_time()
    measured, distances = contenders(
        share_terms(row, view, weights), K, lambda positions: method.distances(row, view, positions, weights)
    )
    filtered = np.sort(distances)[:K]
    middle = process_time()
    # In pieces that stay in the processor's cache, so that the filter gets no credit for that.
    pieces = np.array_split(everything, len(everything) // 2048 + 1)
    full = np.concatenate([method.distances(row, view, piece, weights) for piece in pieces])
    unfiltered = np.sort(np.partition(full, min(K, len(full) - 1))[:K])
    end = process_time()
    if not np.array_equal(filtered, unfiltered):
        raise SystemExit(f"{method.name}: the filter changed the top {K}")
    return 1 - len(measured) / view.count, middle - start, end - middle


def report(view: View, queries: Sequence[QueryFrame]) -> None:
    print(f"{len(queries)} queries for the top {K} of {view.count:,} pictures\n")
    print("| Method | Dropped, mean % | Dropped, worst query % | Filtered, ms | Unfiltered, ms | Speed-up |")
    print("|---|---|---|---|---|---|")
    for method in CSD_METHODS:
        race(method, queries[0], view)  # compiles
        dropped, fast, slow = zip(*(race(method, query, view) for query in queries), strict=True)
        shares = f"{fmean(dropped) * 100:.1f} | {min(dropped) * 100:.1f}"
        times = f"{median(fast) * 1000:.2f} | {median(slow) * 1000:.1f} | {median(slow) / median(fast):.0f}"
        print(f"| `{method.name}` | {shares} | {times} |", flush=True)


def _files(folder: Path, paths: Sequence[Path], count: int) -> Iterator[Path | bytes]:
    return chain(paths[:count], (file for _, file in collages(folder, max(count - len(paths), 0))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--database", type=Path)
    parser.add_argument("--queries", type=int, default=110)
    arguments = parser.parse_args()
    if not (paths := paths_in(arguments.folder)):
        parser.error(f"there are no pictures in {arguments.folder}")

    if arguments.database:
        with palettedb.open(arguments.database, create=False) as db, db.collection.snapshot() as snapshot:
            report(snapshot.view, queries_from(paths, arguments.queries, snapshot.palettes))
    else:
        palettes = built_in()
        rows = [
            CSD.describe(decode(file), palettes) for file in _files(arguments.folder, paths, arguments.count)
        ]
        report(view_of(rows, [CSD], palettes, bytes), queries_from(paths, arguments.queries, palettes))


if __name__ == "__main__":
    main()
