"""False copies beside true ones, on collections in which no picture is a copy of another.

    python -m benchmarks.real_collections FOLDER... [--second-half] [--queries 300]

Each folder is stored whole. With --second-half, only the second half of its names are queries: the verdict
is fitted on first halves. pHash and PDQ have one threshold, so their copies count as `same` too.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

from PIL import Image

import palettedb
from benchmarks.folders import files_in
from benchmarks.peers import Hashes, Pdq, PHash
from benchmarks.pictures import as_jpeg
from palettedb.evaluation.edits import EDITS
from palettedb.methods.copies.verification import verdict
from palettedb.pictures.decoding import decode_whole
from palettedb_core.relations import admits

Search = Callable[[bytes], list[tuple[str, str]]]
"""The ids of the copies, best first, each with its relation."""

VISIBLE = ("crop", "caption", "border", "rotation", "translation", "repost")
MEASURES = ("False copy", "False `same`", "Edit is a copy", "Edit is `same`", "Resave is `same`")


def ours(db: palettedb.Database) -> Search:
    return lambda file: [(hit.id, hit.relation) for hit in db.query(file) if hit.is_copy]


def theirs(peer: Hashes, ids: Sequence[str]) -> Search:
    return lambda file: [
        (ids[row], "same") for distance, row in peer.query(file) if distance <= peer.threshold
    ]


def resaved(image: Image.Image, random: Random) -> bytes:
    scale = random.uniform(0.5, 1)
    size = [round(side * scale) for side in image.size]
    return as_jpeg(image.resize(size, Image.Resampling.LANCZOS), random.randint(60, 90))


def measure(search: Search, files: dict[str, bytes], made: list[tuple[str, bytes, bytes]]) -> list[float]:
    """`made` has an id, an edit of it and a resave."""

    def is_first(id: str, file: bytes, level: str) -> bool:
        return any(found == id and admits(level, relation) for found, relation in search(file)[:1])

    others = [[relation for found, relation in search(file) if found != id] for id, file in files.items()]
    columns = (
        [bool(relations) for relations in others],
        [any(admits("same", relation) for relation in relations) for relations in others],
        *zip(
            *((is_first(id, edit, "edited"), is_first(id, edit, "same")) for id, edit, _ in made), strict=True
        ),
        [is_first(id, resave, "same") for id, _, resave in made],
    )
    return [100 * mean(column) for column in columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--second-half", action="store_true")
    parser.add_argument("--queries", type=int, default=300, help="edits, and as many resaves")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verdict", type=Path, help="another table of scripts/fit_verdict.py's")
    given = parser.parse_args()
    verdict.TABLE_FILE = given.verdict or verdict.TABLE_FILE
    print("| Collection | System |", " | ".join(MEASURES), "|\n|---|---|" + "---:|" * len(MEASURES))
    for folder in given.folders:
        files, random = {id: path.read_bytes() for id, path in files_in(folder).items()}, Random(given.seed)
        asked = dict(list(files.items())[len(files) // 2 * given.second_half :])
        made = []
        for number, id in enumerate(random.choices(list(asked), k=given.queries)):
            image, edit = decode_whole(files[id], id), EDITS[VISIBLE[number % len(VISIBLE)]]
            made.append((id, as_jpeg(edit(image, random)), resaved(image, random)))
        with TemporaryDirectory() as scratch, palettedb.open(scratch) as db:
            db.index(palettedb.Item(id, file) for id, file in files.items())
            searches = {"palettedb": ours(db)}
            searches |= {peer.name: theirs(peer(files.values()), list(files)) for peer in (Pdq, PHash)}
            for name, search in searches.items():
                cells = " | ".join(f"{share:.1f}" for share in measure(search, asked, made))
                print(f"| {folder.name} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
