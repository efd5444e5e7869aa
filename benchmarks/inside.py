"""Finding a picture inside another, beside OpenCV's SIFT.

    python -m benchmarks.inside FOLDER [--photographed FOLDER] [--second-half] [--queries 200]

FOLDER holds photos. A third of them are kept out of the collection, as scenes to paste into. The second
folder has `stored`, `queries`, and a `truth.csv` of (query, relevant). With --second-half, only the second
half of each folder's names are looked for: the verdict is fitted on first halves.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import palettedb
from benchmarks.composites import collage, pasted
from benchmarks.folders import files_in
from benchmarks.pictures import as_jpeg, opened, photographed
from benchmarks.sift import Sift

Search = Callable[[bytes], list[tuple[str, bool]]]
"""Ids, best first, and whether each is called a copy."""


class Task(NamedTuple):
    """Each query's ids must be among its first `depth` hits."""

    depth: int
    queries: list[tuple[bytes, Sequence[str]]]


def measure(search: Search, task: Task) -> tuple[float, float, float, float]:
    """Per cent found, found and called a copy, and of queries with a false copy; and the median in ms."""
    found, called, false, seconds = [], [], [], []
    for file, ids in task.queries:
        started = time.process_time()
        hits = dict(search(file)[: task.depth])
        seconds.append(time.process_time() - started)
        found += [id in hits for id in ids]
        called += [hits.get(id, False) for id in ids]
        false.append(any(is_copy and id not in ids for id, is_copy in hits.items()))
    return 100 * mean(found), 100 * mean(called), 100 * mean(false), 1000 * median(seconds)


def made(given: argparse.Namespace) -> tuple[dict[str, bytes], dict[str, Task]]:
    files, random = {id: path.read_bytes() for id, path in files_in(given.folder).items()}, Random(given.seed)
    scenes = [files.pop(id) for id in list(files)[::3]]
    wanted = list(files)[len(files) // 2 * given.second_half :]
    inner = random.sample(wanted, min(given.queries, len(wanted) // 2))
    wanted = [id for id in wanted if id not in inner]
    random.shuffle(scenes)
    reverse = [(files.pop(id), [f"page of {id}"]) for id in inner]
    for file, (id,) in reverse:
        files[id] = as_jpeg(pasted(opened(file), opened(scenes.pop()), random))
    pastes = [
        (as_jpeg(pasted(opened(files[id]), opened(random.choice(scenes)), random)), [id])
        for id in random.choices(wanted, k=given.queries)
    ]
    tiles = (random.sample(wanted, 4) for _ in range(given.queries // 4))
    tasks = {
        "Pasted into a photo: first": Task(1, pastes),
        "The page, from its picture: first three": Task(3, reverse),
        "Each tile of a collage: a hit": Task(
            10, [(as_jpeg(collage([opened(files[id]) for id in ids])), ids) for ids in tiles]
        ),
    }
    if folder := given.photographed:
        stored, photos = photographed(folder)
        files |= {id: path.read_bytes() for id, path in stored.items()}
        asked = list(stored)[len(stored) // 2 * given.second_half :]
        queries = [(photo.file, [photo.original]) for photo in photos if photo.original in asked]
        tasks["Photographed: first"] = Task(1, queries)
    return files, tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photographed", type=Path)
    parser.add_argument("--second-half", action="store_true")
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    files, tasks = made(parser.parse_args())
    ids, sift = list(files), Sift(files.values())
    print(f"{len(files):,} stored pictures\n")
    print("| Query | System | Found | And a copy | False copy | Median, ms |\n|---|---|---:|---:|---:|---:|")
    with TemporaryDirectory() as scratch, palettedb.open(scratch) as db:
        db.index(palettedb.Item(id, file) for id, file in files.items())
        searches = {
            "palettedb": lambda file: [(hit.id, hit.is_copy) for hit in db.query(file)],
            "SIFT": lambda file: [(ids[row], is_copy) for row, is_copy in sift.query(file)],
        }
        for title, task in tasks.items():
            for name, search in searches.items():
                print(
                    f"| {title} | {name} |", " | ".join(f"{each:.1f}" for each in measure(search, task)), "|"
                )


if __name__ == "__main__":
    main()
