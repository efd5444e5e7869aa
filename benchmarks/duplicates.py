"""How well `duplicates` groups originals with their edited copies, or how its time grows.

    python -m benchmarks.duplicates pairs FOLDER [--labels CSV]
    python -m benchmarks.duplicates time DB [--where JSON] [--level same]

`pairs` scores every two pictures in a group, by the sub-folder of their original. Its copies are made from
FOLDER, or listed in CSV. `time` reports the time and the private memory of one run on a database.
"""

import argparse
import json
import time
from collections import Counter
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import palettedb
from benchmarks.memory import private_bytes
from benchmarks.pictures import edited_copies, items_in, labelled_copies


def score_pairs(folder: Path, labels: Path | None) -> None:
    items = items_in(folder)
    original = {item.id: item.id for item in items}
    for number, copy in enumerate(labelled_copies(labels) if labels else edited_copies(folder, 150, 0)):
        items.append(palettedb.Item(f"{copy.kind} {number}", copy.file))
        original[items[-1].id] = copy.original
    with TemporaryDirectory() as scratch, palettedb.open(scratch) as db:
        db.index(items)
        groups = db.duplicates(level="edited")

    def kind(id: str) -> str:
        return original[id].rpartition("/")[0] or "all"

    true, found, right = Counter[str](), Counter[str](), Counter[str]()
    for id, count in Counter(original.values()).items():
        true[kind(id)] += count * (count - 1) // 2
    for group in groups:
        for first, second in combinations(group.ids, 2):
            found.update({kind(first), kind(second)})
            right[kind(first)] += original[first] == original[second]
    print(f"{len(items):,} pictures in {len(groups):,} groups\n")
    print("| Originals | True pairs | Precision, % | Recall, % |\n|---|---:|---:|---:|")
    for name, count in true.items():
        precision, recall = right[name] / max(found[name], 1), right[name] / count
        print(f"| {name} | {count:,} | {100 * precision:.1f} | {100 * recall:.1f} |")


def time_a_run(database: Path, where: str | None, level: str) -> None:
    with palettedb.open(database, create=False) as db:
        db.warm_up()
        matching = json.loads(where or "null")
        most = before = private_bytes()

        def watch(_: palettedb.Progress) -> None:
            nonlocal most
            most = max(most, private_bytes())

        started = time.perf_counter()
        groups = db.duplicates(matching, level, progress=watch)
        seconds = time.perf_counter() - started
        print(f"{db.count(matching):,} pictures, {len(groups):,} groups, {seconds:.0f} s")
        print(f"private memory rose by {(most - before) / 1e6:.0f} MB while comparing")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("pairs", "time"))
    parser.add_argument("path", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--where")
    parser.add_argument("--level", default="same")
    given = parser.parse_args()
    if given.job == "pairs":
        score_pairs(given.path, given.labels)
    else:
        time_a_run(given.path, given.where, given.level)


if __name__ == "__main__":
    main()
