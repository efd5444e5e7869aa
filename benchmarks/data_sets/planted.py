"""Parquet sets in Hugging Face's layout, whose test split has copies of some training pictures.

A copy's id is its kind, a colon, and its original's id.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from benchmarks.distractors import collages
from benchmarks.folders import files_in
from benchmarks.pictures import as_jpeg, opened
from palettedb.evaluation.edits import EDITS

Rows = Iterable[tuple[str, bytes]]

SHARD_ROWS = 5000
_IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_RESAVED_SHARE = 20  # one row in so many


def _resaved(file: bytes, random: Random) -> bytes:
    image, scale = opened(file), random.choice((1, 1, 0.9, 0.75))
    image = image.resize([round(each * scale) for each in image.size], Image.Resampling.LANCZOS)
    image.save(saved := io.BytesIO(), random.choice(("JPEG", "JPEG", "WEBP")), quality=random.randint(70, 95))
    return saved.getvalue()


KINDS: dict[str, Callable[[bytes, Random], bytes]] = {
    "identical": lambda file, _: file,
    "resaved": _resaved,
    "224": lambda file, _: as_jpeg(opened(file).resize((224, 224))),
    "edited": lambda file, random: as_jpeg(random.choice(list(EDITS.values()))(opened(file), random)),
}


def write(path: Path, rows: Rows) -> None:
    ids, files = zip(*rows, strict=True)
    images = pa.array([{"bytes": each} for each in files], _IMAGE)
    pq.write_table(pa.table({"id": ids, "image": images}), path, row_group_size=100)


def rows_in(folder: Path) -> Iterator[tuple[str, bytes, str]]:
    """Each id, file and split."""
    for path in sorted(folder.glob("*.parquet")):
        for batch in pq.ParquetFile(path).iter_batches(100):
            yield from (
                (it["id"], it["image"]["bytes"], path.name.partition("-")[0]) for it in batch.to_pylist()
            )


def with_leaks(pictures: Path, folder: Path, per_kind: int, test_share: int = 14) -> Path:
    """One of `test_share` pictures is in the test split alone."""
    if folder.exists():
        return folder
    files, random = files_in(pictures), Random(0)
    ids = random.sample(list(files), len(files))
    test, train = ids[: len(ids) // test_share], ids[len(ids) // test_share :]
    copies = [
        (f"{kind}:{id}", make(files[id].read_bytes(), random))
        for kind, make in KINDS.items()
        for id in random.sample(train, per_kind)
    ]
    folder.mkdir(parents=True)
    write(folder / "test-00000.parquet", [*((id, files[id].read_bytes()) for id in test), *copies])
    for start in range(0, len(train), SHARD_ROWS):
        rows = ((id, files[id].read_bytes()) for id in train[start : start + SHARD_ROWS])
        write(folder / f"train-{start // SHARD_ROWS:05}.parquet", rows)
    return folder


def grown(pictures: Path, sources: Path, folder: Path, shards: int) -> list[Path]:
    """Shards that are all alike: a share of the real pictures, collages, and resaves of some of both."""
    paths = [folder / f"part-{number:05}.parquet" for number in range(shards)]
    if not all(map(Path.exists, paths)):
        folder.mkdir(parents=True, exist_ok=True)
        real = list(files_in(pictures).items())
        with ProcessPoolExecutor() as pool:
            shares = (real[number::shards] for number in range(shards))
            list(pool.map(partial(_write_grown, sources), range(shards), paths, shares))
    return paths


def _write_grown(sources: Path, number: int, path: Path, real: Sequence[tuple[str, Path]]) -> None:
    random, resaves = Random(number), SHARD_ROWS // _RESAVED_SHARE
    rows = [(id, file.read_bytes()) for id, file in real[: SHARD_ROWS - resaves]]
    rows += collages(sources, SHARD_ROWS - resaves - len(rows), number * SHARD_ROWS)
    write(
        path, rows + [(f"resaved:{id}", _resaved(file, random)) for id, file in random.sample(rows, resaves)]
    )


def crowd(file: Path, folder: Path, count: int, is_identical: bool) -> Path:
    """Copies of one picture. If not identical, they are of 40 qualities, each with its own comment."""
    image, rows = opened(file), []
    for number in range(count):
        options = {} if is_identical else {"quality": 56 + number % 40, "comment": str(number)}
        image.save(saved := io.BytesIO(), "JPEG", **options)
        rows.append((f"copy {number}", saved.getvalue()))
    folder.mkdir(parents=True, exist_ok=True)
    write(path := folder / "crowd.parquet", rows)
    return path
