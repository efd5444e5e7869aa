"""Search by vectors beside faiss, and embedding beside a plain loop. Linux only.

    python -m benchmarks.vectors FOLDER WORKSPACE [--only searching embedding] [--model NAME]

FOLDER has real pictures, the more the better. WORKSPACE keeps their vectors and the indexes between runs,
which for a million takes 12 GB.
"""

import argparse
from pathlib import Path
from random import Random

from benchmarks.folders import paths_in
from benchmarks.vectors import searching
from benchmarks.vectors.data import data_in
from palettedb import DEFAULT_MODEL

PARTS = ("searching", "embedding")
_EMBEDDED = 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="whose embedding is timed")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    given.workspace.mkdir(parents=True, exist_ok=True)
    if "embedding" in given.only:
        from benchmarks.vectors import embedding

        embedding.run(Random(0).sample(paths_in(given.folder), _EMBEDDED), given.model)
    if "searching" in given.only:
        searching.run(given.workspace, data_in(given.workspace, given.folder, given.size))


if __name__ == "__main__":
    main()
