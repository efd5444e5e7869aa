"""How many of each picture's nearest others come from its own sub-folder.

    python -m benchmarks.lookalikes FOLDER K [--model NAME]

With UKBench's four shots of an object in each sub-folder, K is 3; with Wang's classes it is 20.
"""

import argparse
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import palettedb
from benchmarks.pictures import items_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("k", type=int)
    parser.add_argument("--model")
    given = parser.parse_args()

    items, mates = items_in(given.folder), []
    with TemporaryDirectory() as scratch, palettedb.open(scratch) as db:
        db.index(items)
        if given.model:
            db.add_model(given.model)
        for item, hits in zip(
            items, db.query_batch([item.image for item in items], given.k + 1), strict=True
        ):
            others = [hit for hit in hits if hit.id != item.id][: given.k]
            mates += [hit for hit in others if Path(hit.id).parent == Path(item.id).parent]
    found = len(mates) / len(items)
    print(f"{found:.2f} of {given.k} ({found / given.k:.1%}), or {1 + found:.2f} counting the query itself")
    print(f"{mean(hit.is_copy for hit in mates):.1%} of those are called a copy")


if __name__ == "__main__":
    main()
