"""Measures the cleaning of a library, from any folders of distinct JPEG photos.

python -m benchmarks.library clean FOLDER... [--count 500] [--kills 20] [--aside FOLDER]
python -m benchmarks.library keepers FOLDER... [--count 500]
python -m benchmarks.library cameras FOLDER... [--count 500]
python -m benchmarks.library rerun [SCRATCH] [--count 50000]

`cameras` takes the files that cameras wrote, in any format.
`--aside` is where to set files aside, to try another file system.
"""

import argparse
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.folders import paths_in
from benchmarks.library.cameras import camera_files, spares
from benchmarks.library.cleaning import Cleaning
from benchmarks.library.keepers import keepers
from benchmarks.library.rerun import times


def photos(folders: list[Path], count: int, seed: int) -> list[bytes]:
    paths = [
        path for folder in folders for path in paths_in(folder) if path.suffix.lower() in (".jpg", ".jpeg")
    ]
    return [path.read_bytes() for path in Random(seed).sample(paths, min(count, len(paths)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("clean", "keepers", "cameras", "rerun"))
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--count", type=int)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--aside", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    count = given.count or (50_000 if given.job == "rerun" else 500)
    with TemporaryDirectory() as scratch, TemporaryDirectory(dir=given.aside) as aside:
        if given.job == "rerun":
            for name, (wall, cpu) in times(Path(*given.folders[:1] or [scratch]), count).items():
                print(f"{name}: {wall:.2f} s, {cpu:.2f} s of CPU")
        elif given.job == "keepers":
            counts = keepers(photos(given.folders, count, given.seed), Path(scratch), given.seed)
            for (level, has_exif), kinds in counts.items():
                share = kinds["original"] / kinds.total()
                print(f"{level}, EXIF {has_exif}: {share:.1%} of {kinds.total()} {dict(kinds)}")
        elif given.job == "cameras":
            paths = [path for folder in given.folders for path in paths_in(folder)]
            files = islice(camera_files(Random(given.seed).sample(paths, len(paths))), count)
            for kind, went in spares(list(files), Path(scratch), given.seed).items():
                print(f"{kind}: {went[True] / went.total():.1%} of {went.total()} are spares")
        else:
            jpegs = photos(given.folders, count, given.seed)
            cleaning = Cleaning(jpegs, count, Path(scratch), Path(aside, "aside"), given.seed)
            print(f"{cleaning.library.planted} planted: {cleaning.clean()}", flush=True)
            for kill in range(given.kills):
                print(f"kill {kill + 1}: {cleaning.clean(Random(f'{given.seed} {kill}'))}", flush=True)


if __name__ == "__main__":
    main()
