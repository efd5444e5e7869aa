"""Speed, memory and disk at a million pictures, with the peers in the same run. Linux only.

    python -m benchmarks.million FOLDER WORKSPACE --strangers FOLDER [--photographed FOLDER] [--among FOLDER]

WORKSPACE keeps two databases between runs: `large.db`, and `small.db` of a tenth the size. Each holds
FOLDER's pictures, the photographed ones, those of --among and then synthetic ones, numbered 0 to 99 in turn
under the key "bucket". --earlier adds a third, like the first. A million takes 14 GB. The queries are edited
copies of FOLDER's pictures, or those that --labels lists. The folder of photos is laid out as for
`benchmarks.inside`.
"""

import argparse
import os
from pathlib import Path
from random import Random

from benchmarks.folders import files_in
from benchmarks.million import (
    footprint,
    gil,
    indexing,
    joint_index,
    queries,
    serving,
    shortlists,
    starting,
    work,
    writes,
)
from benchmarks.million.releases import Release
from benchmarks.million.setting import Setting
from benchmarks.pictures import edited_copies, labelled_copies, photographed

PARTS = {
    "queries": queries.run,
    "gil": gil.run,
    "shortlists": shortlists.run,
    "joint": joint_index.run,
    "footprint": footprint.run,
    "indexing": indexing.run,
    "duplicates": indexing.duplicates,
    "writes": writes.run,
    "serving": serving.run,
    "starting": starting.run,  # last, since it empties the page cache
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--collages-from", type=Path, help="by default FOLDER, which is harder")
    parser.add_argument("--strangers", type=Path, required=True, help="copies of no stored picture")
    parser.add_argument("--photographed", type=Path)
    parser.add_argument("--among", type=Path, help="real distractors")
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--earlier", type=Path, help="a checkout of another release, to time beside this one")
    parser.add_argument("--wheel", type=Path, help="from `make wheel`, to time from its installation")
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
    Random(0).shuffle(strangers)
    earlier = given.earlier and Release(given.earlier)
    setting = Setting(
        given.folder,
        sources,
        given.workspace,
        copies,
        strangers,
        photos,
        files,
        given.size,
        earlier,
        given.wheel,
    )
    work.build(setting.small, files, sources, given.size // 10)
    work.build(setting.large, files, sources, given.size)
    if earlier:
        earlier.run(work.build, setting.earlier_large, files, sources, given.size)
    print(f"{given.size:,} pictures, {len(copies):,} queries, {len(os.sched_getaffinity(0))} cores")
    for name in given.only:
        PARTS[name](setting)
    if earlier:
        earlier.close()


main()
