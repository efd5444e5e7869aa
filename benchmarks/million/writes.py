"""Adding to a large collection, in bulk and one picture at a time, all of it durable."""

from functools import partial
from itertools import count
from statistics import median
from tempfile import TemporaryDirectory

import lmdb

import palettedb
from benchmarks.distractors import collages
from benchmarks.folders import paths_in
from benchmarks.million.setting import Setting, on_cores, table
from benchmarks.million.work import milliseconds
from palettedb import Item
from palettedb.collection.palettes import built_in
from palettedb.collection.rows import described, extras_of
from palettedb.collection.schema import features_in, schema_of
from palettedb.pictures.decoding import decode

ADDED = 4096
SINGLES = 300


def run(setting: Setting) -> None:
    items = [Item(f"added/{id}", file) for id, file in collages(setting.sources, ADDED, 10**9)]
    rows = []
    for path in (setting.small, setting.large):
        with TemporaryDirectory(dir=setting.workspace) as scratch, palettedb.open(path) as db:
            db.backup(copy := f"{scratch}/copy.db")
            with palettedb.open(copy) as db, on_cores(1):
                rows.append((f"{db.count():,}", milliseconds(db.index, items) / ADDED))
                if path == setting.large:
                    table((f"Adding {ADDED:,} collages to", "A picture, ms"), rows)
                    _singles(setting, db, scratch)


def _singles(setting: Setting, db: palettedb.Database, scratch: str) -> None:
    features = features_in(schema_of())

    def describe(file: bytes) -> None:
        picture = decode(file)
        described(picture, built_in(), features)
        extras_of(picture, features)

    def commit(file: bytes) -> None:
        with bare.begin(write=True) as transaction:
            transaction.put(str(next(keys)).encode(), file[:10_000])

    keys, originals = count(), [path.read_bytes() for path in paths_in(setting.folder)]
    times: dict[str, list[float]] = {}

    def timed(name: str, *call: object) -> None:
        times.setdefault(name, []).append(milliseconds(*call))

    db.query_batch(setting.files)
    with lmdb.open(f"{scratch}/bare", map_size=2**30) as bare:
        for number in range(SINGLES):
            first, second = (originals[(2 * number + step) % len(originals)] for step in (0, 1))
            queries = iter(setting.files[(3 * number + step) % len(setting.files)] for step in range(3))
            timed("Describing a picture", describe, first)
            timed("A bare durable LMDB commit", commit, first)
            timed("A query after that commit", db.query, next(queries))
            timed("Adding a picture", partial(db.index, [Item(f"single/{number}", first)]))
            timed("A query after adding", db.query, next(queries))
            timed("Replacing a picture", partial(db.index, [Item(f"single/{number // 2}", second)]))
            timed("A query after replacing", db.query, next(queries))
    table(("One at a time", "Median, ms"), [(name, median(each)) for name, each in times.items()])
