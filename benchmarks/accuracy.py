"""How often each kind of edited copy finds its original first, beside pHash and PDQ.

    python -m benchmarks.accuracy FOLDER [--strangers FOLDER] [--distractors N] [--plot FILE]

Without --strangers, a tenth of FOLDER is left out of the collection to serve as strangers.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import palettedb
from benchmarks.distractors import collages
from benchmarks.folders import files_in
from benchmarks.peers import Hashes, Pdq, PHash
from benchmarks.pictures import Copy, edited_copies

Search = Callable[[bytes], tuple[str, bool]]
"""The first hit's id, and whether it is called a copy."""
Shares = dict[str, float]


def ours(db: palettedb.Database) -> Search:
    def search(file: bytes) -> tuple[str, bool]:
        (hit,) = db.query(file, k=1)
        return hit.id, hit.is_copy

    return search


def theirs(peer: Hashes, ids: Sequence[str]) -> Search:
    def search(file: bytes) -> tuple[str, bool]:
        ((distance, row),) = peer.query(file, 1)
        return ids[row], distance <= peer.threshold

    return search


def measure(search: Search, copies: Sequence[Copy], strangers: dict[str, Path]) -> tuple[Shares, Shares]:
    """Top-1 by kind of edit, and the summary."""
    first, called, alarms = defaultdict(list), [], defaultdict(list)
    for copy in copies:
        id, is_copy = search(copy.file)
        first[copy.kind].append(id == copy.original)
        called.append(id == copy.original and is_copy)
    for id, path in strangers.items():
        alarms[id.rpartition("/")[0]].append(search(path.read_bytes())[1])
    by_edit = {kind: 100 * mean(outcomes) for kind, outcomes in first.items()}
    summary = {"**All edits**": mean(by_edit.values()), "**First and called a copy**": 100 * mean(called)}
    for folder, outcomes in alarms.items():
        summary[f"**Strangers called a copy{': ' * bool(folder)}{folder}**"] = 100 * mean(outcomes)
    return by_edit, summary


def plot(results: dict[str, Shares], file: Path) -> None:
    import matplotlib.pyplot as plt

    kinds = sorted(results["PDQ"], key=lambda kind: results["PDQ"][kind] + results["pHash"][kind])
    figure, axes = plt.subplots(figsize=(7, 5.5), layout="constrained")
    for (name, shares), marker, size in zip(results.items(), "o^s", (12, 7, 4), strict=True):
        axes.plot([shares[kind] for kind in kinds], kinds, marker, markersize=size, label=name, clip_on=False)
    axes.set(xlim=(0, 100), xlabel="Original ranked first, %")
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(file, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--strangers", type=Path, help="pictures that are copies of none in FOLDER")
    parser.add_argument("--distractors", type=int, default=0, help="synthetic pictures to add")
    parser.add_argument(
        "--collages-from", type=Path, help="their sources; by default FOLDER, which is harder"
    )
    parser.add_argument("--per-edit", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()

    paths = files_in(given.folder)
    strangers = (
        files_in(given.strangers) if given.strangers else {id: paths.pop(id) for id in list(paths)[::10]}
    )
    copies = [
        copy for copy in edited_copies(given.folder, given.per_edit, given.seed) if copy.original in paths
    ]
    files = {id: path.read_bytes() for id, path in paths.items()}
    if given.distractors:
        files |= collages(given.collages_from or given.folder, given.distractors)
    with TemporaryDirectory() as scratch, palettedb.open(scratch) as db:
        db.index(palettedb.Item(id, file) for id, file in files.items())
        searches = {"palettedb": ours(db)}
        searches |= {peer.name: theirs(peer(files.values()), list(files)) for peer in (PHash, Pdq)}
        results = {name: measure(search, copies, strangers) for name, search in searches.items()}

    print(f"{len(files):,} pictures, {len(copies):,} edited copies, {len(strangers):,} strangers\n")
    print("| Edit |", " | ".join(results), "|\n|---|---:|---:|---:|")
    columns = [by_edit | summary for by_edit, summary in results.values()]
    for row in columns[0]:
        print(f"| {row} |", " | ".join(f"{column[row]:.1f}" for column in columns), "|")
    if given.plot:
        plot({name: by_edit for name, (by_edit, _) in results.items()}, given.plot)


if __name__ == "__main__":
    main()
