"""A folder of pictures as items to store, and as edited queries."""

import io
from collections.abc import Iterator, Mapping
from csv import DictReader
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image, ImageOps

from benchmarks.folders import files_in
from palettedb import Item
from palettedb.evaluation.edits import EDITS, Edit
from palettedb_core.labels import from_csv


class Copy(NamedTuple):
    kind: str
    original: str
    file: bytes


def items_in(folder: Path) -> list[Item]:
    return [Item(id, path) for id, path in files_in(folder).items()]


def opened(file: bytes | Path) -> Image.Image:
    image = Image.open(io.BytesIO(file) if isinstance(file, bytes) else file)
    return ImageOps.exif_transpose(image).convert("RGB")


def as_jpeg(image: Image.Image, quality: int = 90) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def edited_copies(
    folder: Path, per_edit: int, seed: int, edits: Mapping[str, Edit] = EDITS
) -> Iterator[Copy]:
    files = files_in(folder)
    for kind, edit in edits.items():
        random = Random(f"{seed} {kind}")
        for id in random.sample(list(files), min(per_edit, len(files))):
            yield Copy(kind, id, as_jpeg(edit(opened(files[id]), random)))


def labelled_copies(csv: Path) -> Iterator[Copy]:
    """From a file of labels, with the kind of edit as the group."""
    for label in from_csv(csv):
        yield Copy(label.group, label.relevant[0], Path(label.image).read_bytes())


def photographed(folder: Path) -> tuple[dict[str, Path], list[Copy]]:
    """What to store, and the photos of it. The folder has `stored`, `queries` and `truth.csv`."""
    stored = {f"stored/{id}": path for id, path in files_in(folder / "stored").items()}
    rows = DictReader((folder / "truth.csv").read_text().splitlines())
    return stored, [
        Copy(
            kind="photographed",
            original=f"stored/{row['relevant']}",
            file=(folder / "queries" / row["query"]).read_bytes(),
        )
        for row in rows
        if row["relevant"]
    ]
