"""Indexing in bulk, durably and on one core, and then finding the duplicates."""

import io
from collections.abc import Callable, Sequence
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from PIL import Image

import palettedb
from benchmarks.folders import paths_in
from benchmarks.million import work
from benchmarks.million.setting import Setting, on_cores, table
from benchmarks.million.work import milliseconds
from benchmarks.peers import Pdq
from benchmarks.pictures import as_jpeg, opened

ROUNDS, TURN = 3, 4096
LARGE_PHOTOS, LARGE_SIZE, TILE = 24, (4000, 3000), 250


def _large_photo(setting: Setting, seed: int) -> bytes:
    """A mosaic, since an enlarged photo would lack a camera's detail and decode too quickly."""
    random, paths, photo = Random(seed), paths_in(setting.sources), Image.new("RGB", LARGE_SIZE)
    for top in range(0, photo.height, TILE):
        for left in range(0, photo.width, TILE):
            photo.paste(opened(random.choice(paths)), (left, top))
    return as_jpeg(photo)


def _draft(files: Sequence[bytes]) -> None:
    for file in files:
        image = Image.open(io.BytesIO(file))
        image.draft("RGB", (1, 1))
        image.load()


def _row(setting: Setting, files: Sequence[bytes], peer: Callable[[Sequence[bytes]], object]) -> list[float]:
    def one_round() -> list[float]:
        given = work.indexing_time, setting.workspace, files
        earlier = setting.earlier.run(*given) if setting.earlier else float("nan")
        return [milliseconds(peer, files), work.indexing_time(*given[1:]), earlier]

    with on_cores(1):
        rounds = [one_round() for _ in range(ROUNDS + 1)][1:]  # the first loads the kernels
    theirs, ours, earlier = (median(times) / len(files) for times in zip(*rounds, strict=True))
    return [ours, theirs, ours / theirs, ours / earlier]


def _with_joint_index(setting: Setting) -> list[float]:
    """Once, in turns with the peer."""
    paths, ours, theirs = list(setting.stored.values()), 0.0, 0.0
    with on_cores(1), TemporaryDirectory(dir=setting.workspace) as scratch, palettedb.open(scratch) as db:
        for start in range(0, len(paths), TURN):
            files = [path.read_bytes() for path in paths[start : start + TURN]]
            theirs += milliseconds(Pdq, files)
            ours += milliseconds(db.index, [palettedb.Item(str(n), it) for n, it in enumerate(files, start)])
            ours += milliseconds(db.collection.joint_indexer.finish)
    return [ours / len(paths), theirs / len(paths), ours / theirs, float("nan")]


def run(setting: Setting) -> None:
    small = [path.read_bytes() for path in paths_in(setting.folder)]
    large = [_large_photo(setting, seed) for seed in range(LARGE_PHOTOS)]
    rows = [
        ("The folder, beside PDQ's hashing", *_row(setting, small, Pdq)),
        (f"All {len(setting.stored):,} real pictures, with their joint index", *_with_joint_index(setting)),
        ("12-megapixel JPEGs, beside Pillow's decoding at an eighth", *_row(setting, large, _draft)),
    ]
    table(("Indexing", "A picture, ms", "The peer, ms", "Times the peer", setting.times_earlier), rows)


def duplicates(setting: Setting) -> None:
    with on_cores(1):
        size = setting.size // 10
        given = setting.workspace, setting.stored, setting.sources, size, {"level": "same"}
        indexing, finding = work.duplicates_times(*given)
    row = (f"{size:,}", indexing / 1000, finding / 1000, finding / indexing)
    table(("Pictures", "Indexing, s", "`duplicates` at `same`, s", "Times the indexing"), [row])
