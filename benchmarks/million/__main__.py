"""Speed, memory and disk at a million pictures, with the peers in the same run. Linux only.

    python -m benchmarks.million FOLDER WORKSPACE --strangers FOLDER [--photographed FOLDER] [--among FOLDER]

WORKSPACE keeps two databases between runs: `large.db`, and `small.db` of a tenth the size. Each holds
FOLDER's pictures, the photographed ones, those of --among and then synthetic ones, numbered 0 to 99 in turn
under the key "bucket". A million takes 14 GB. The queries are edited copies of FOLDER's pictures, or those
that --labels lists. The folder of photos is laid out as for `benchmarks.inside`.
"""

import argparse
import os
from itertools import chain, islice
from pathlib import Path
from random import Random

import palettedb
from benchmarks.distractors import collages
from benchmarks.million import footprint, queries, serving, writes
from benchmarks.million.setting import Setting
from benchmarks.pictures import edited_copies, files_in, labelled_copies, photographed

PARTS = {"queries": queries.run, "footprint": footprint.run, "writes": writes.run, "serving": serving.run}


def build(path: Path, files: dict[str, Path], sources: Path, size: int) -> None:
    """Goes on from where an earlier run stopped."""
    with palettedb.open(path) as db:
        done = db.count()
        pictures = chain(
            islice(files.items(), done, None), collages(sources, size, max(done - len(files), 0))
        )
        numbered = zip(range(done, size), pictures, strict=False)
        db.index(palettedb.Item(id, image, {"bucket": number % 100}) for number, (id, image) in numbered)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--collages-from", type=Path, help="by default FOLDER, which is harder")
    parser.add_argument("--strangers", type=Path, required=True, help="copies of no stored picture")
    parser.add_argument("--photographed", type=Path)
    parser.add_argument("--among", type=Path, help="real distractors")
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()

    copies = list(labelled_copies(given.labels) if given.labels else edited_copies(given.folder, 150, 0))
    Random(0).shuffle(copies)
    given.workspace.mkdir(parents=True, exist_ok=True)
    sources = given.collages_from or given.folder
    files, photos = files_in(given.folder), []
    if given.photographed:
        stored, photos = photographed(given.photographed)
        files |= stored
    if given.among:
        files |= {f"among/{id}": path for id, path in files_in(given.among).items()}
    strangers = [path.read_bytes() for path in files_in(given.strangers).values()]
    setting = Setting(given.folder, sources, given.workspace, copies, strangers, photos)
    build(setting.small, files, sources, given.size // 10)
    build(setting.large, files, sources, given.size)
    print(f"{given.size:,} pictures, {len(copies):,} queries, {len(os.sched_getaffinity(0))} cores")
    for name in given.only:
        PARTS[name](setting)


main()
