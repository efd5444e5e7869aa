"""From a JPEG's bytes to ten hits, on one core."""

from functools import partial
from random import Random
from statistics import mean

import numpy as np
from PIL import ImageOps

import palettedb
from benchmarks.million.setting import Setting, in_turns, milliseconds, on_cores, table
from benchmarks.peers import Pdq, PHash
from benchmarks.pictures import as_jpeg, opened, paths_in

TIMED = 600
FILTERS = {"1%": {"bucket": 7}, "50%": {"bucket": {"lt": 50}}}


def _color_query(db: palettedb.Database, colors: int, file: bytes) -> None:
    random = Random(len(file))
    db.query_colors({f"#{random.getrandbits(24):06x}": random.uniform(0.1, 0.3) for _ in range(colors)})


def _latency(setting: Setting, large: palettedb.Database, small: palettedb.Database) -> None:
    files = setting.files[:TIMED]
    pdq, phash = (peer(files[:10], large.count()) for peer in (Pdq, PHash))
    codes = np.ones(large.count() * 8, np.uint64)
    works = {
        "PDQ, 8 orientations, faiss flat": pdq.query,
        "pHash, faiss flat": phash.query,
        "Reading 64 bytes a picture": lambda _: codes.max(),
    }
    for method in ("auto", "similar"):
        works[f"`{method}`"] = partial(large.query, method=method)
        works[f"`{method}`, a tenth of the pictures"] = partial(small.query, method=method)
        for share, where in FILTERS.items():
            works[f"`{method}`, filter matching {share}"] = partial(large.query, method=method, where=where)
    for colors, name in enumerate(("one colour", "two colours", "three colours"), 1):
        works[f"`query_colors`, {name}"] = partial(_color_query, large, colors)
    slow = {f"`{method}`": partial(large.query, method=method) for method in ("gmrf", "csd1", "region")}
    times = in_turns(works, files) | in_turns(slow, files[:50])
    peer = np.median(next(iter(times.values())))
    rows = [
        (name, np.median(each), np.percentile(each, 99), np.median(each) / peer)
        for name, each in times.items()
    ]
    table(("Query", "Median, ms", "p99, ms", "Times PDQ"), rows)


def _by_kind(setting: Setting, db: palettedb.Database) -> None:
    """Each kind of query beside the peers on the same files."""
    originals = [path.read_bytes() for path in paths_in(setting.folder)[: TIMED // 2]]
    kinds = {
        "Resaves": [as_jpeg(ImageOps.scale(opened(file), 0.8), 75) for file in originals],
        "Edited copies": setting.files[: TIMED // 2],
        "Strangers": setting.strangers[: TIMED // 2],
        "Phone photos": [photo.file for photo in setting.photos],
    }
    pdq, phash = (peer(originals[:10], db.count()) for peer in (Pdq, PHash))
    works = {
        "PDQ": pdq.query,
        "pHash": phash.query,
        "auto": db.query,
        "same": partial(db.query, level="same"),
    }
    rows = []
    for kind, files in kinds.items():
        if files:
            times = in_turns(works, files)
            by_pdq, by_phash, auto, same = map(np.median, times.values())
            rows.append((kind, auto, np.percentile(times["auto"], 99), auto / by_pdq, same, same / by_phash))
    table(("Query", "`auto`, ms", "p99, ms", "Times PDQ", '`level="same"`, ms', "Times pHash"), rows)


def _recall(db: palettedb.Database, file: bytes, where: dict | None) -> float:
    quick, exact = (db.query(file, method="similar", where=where, exact=exact) for exact in (False, True))
    return len({hit.id for hit in quick} & {hit.id for hit in exact}) / len(exact)


def _accuracy(setting: Setting, db: palettedb.Database) -> None:
    firsts = [hits[0] for hits in db.query_batch(setting.files)]
    right = [hit.id == copy.original for hit, copy in zip(firsts, setting.copies, strict=True)]
    rows = [
        ("`auto`: original first", 100.0 * mean(right)),
        (
            "`auto`: first and called a copy",
            100.0 * mean(r and hit.is_copy for r, hit in zip(right, firsts, strict=True)),
        ),
    ]
    if setting.photos:
        found = [db.query(photo.file)[0].id == photo.original for photo in setting.photos]
        rows.append(("`auto`: the photographed picture first", 100.0 * mean(found)))
    for share, where in {"100%": None, **FILTERS}.items():
        recall = mean(_recall(db, file, where) for file in setting.files[:300])
        rows.append((f"`similar`: part of the exact top ten, among {share} of the pictures", 100.0 * recall))
    table(("Accuracy", "%"), rows)


def run(setting: Setting) -> None:
    with palettedb.open(setting.large) as large, palettedb.open(setting.small) as small:
        for db in (small, large):
            db.warm_up()
            db.query_batch(setting.files[TIMED:])  # brings the indexes into memory, as a day's traffic would
        with on_cores(1):
            _by_kind(setting, large)
            _latency(setting, large, small)
        _accuracy(setting, large)
        rate = len(setting.files) / milliseconds(large.query_batch, setting.files) * 1000
        print(f"\n`query_batch` on all cores: {rate:.0f} queries a second")
