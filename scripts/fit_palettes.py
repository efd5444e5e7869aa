"""Fit the built-in palettes to a varied folder of pictures.

    python scripts/fit_palettes.py FOLDER [--features gmrf] [--samples 1000] [--seed 0]

Raise the version of each feature whose files change.
docs/contributing/fitting.md has the inputs of the committed ones.
"""

import argparse
import random
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from palettedb.collection.palettes import DATA
from palettedb.methods.registry import FEATURES
from palettedb.pictures.decoding import decode
from palettedb.pictures.picture import Picture
from palettedb_core.errors import PictureError


def shuffled_pictures(folder: Path, seed: int) -> Iterator[Picture]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    random.Random(seed).shuffle(paths)
    for path in paths:
        try:
            yield decode(path)
        except PictureError as error:
            print(f"skipped: {error}", file=sys.stderr)


def main() -> None:
    features = {feature.name: feature for feature in FEATURES}
    parser = argparse.ArgumentParser(description="Fit the built-in palettes to a varied folder of pictures.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", nargs="+", choices=features, default=list(features))
    parser.add_argument("--samples", type=int, default=1000, help="the most pictures to use")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=DATA, help="the folder for the .npy files")
    arguments = parser.parse_args()

    pictures = list(islice(shuffled_pictures(arguments.folder, arguments.seed), max(arguments.samples, 0)))
    if not pictures:
        parser.error(f"no pictures were read from {arguments.folder}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.features:
        for array_name, array in features[name].fit(pictures, arguments.seed).items():
            np.save(arguments.output / f"{array_name}.npy", array)
            print(f"{array_name}: {array.dtype} {array.shape} from {len(pictures)} pictures")


if __name__ == "__main__":
    main()
