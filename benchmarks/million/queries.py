"""From a JPEG's bytes to ten hits, on one core."""

from functools import partial
from random import Random
from statistics import mean

import numpy as np
from PIL import ImageOps

import palettedb
from benchmarks.folders import paths_in
from benchmarks.million.setting import Setting, Timer, batches_in_turns, each_timed, in_turns, on_cores, table
from benchmarks.million.work import milliseconds, query_times
from benchmarks.peers import Pdq, PHash
from benchmarks.pictures import as_jpeg, opened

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
    for db in (small, large):
        db.query_batch(files)
    times = in_turns(works, files) | in_turns(slow, files[:50])
    peer = np.median(next(iter(times.values())))
    rows = [
        (name, np.median(each), np.percentile(each, 99), np.median(each) / peer)
        for name, each in times.items()
    ]
    table(("Query", "Median, ms", "p99, ms", "Times PDQ"), rows)


def _by_kind(setting: Setting, db: palettedb.Database) -> None:
    """Each kind of query beside the peers on the same files."""
    paths = paths_in(setting.folder)
    originals = [path.read_bytes() for path in Random(0).sample(paths, min(len(paths), TIMED // 2))]
    kinds = {
        "Resaves": [as_jpeg(ImageOps.scale(opened(file), 0.8), 75) for file in originals],
        "Edited copies": setting.files[:TIMED],
        "Strangers": setting.strangers[: TIMED // 2],
        "Phone photos": [photo.file for photo in setting.photos],
    }
    pdq, phash = (peer(originals[:10], db.count()) for peer in (Pdq, PHash))
    timers = {
        "PDQ": each_timed(pdq.query),
        "pHash": each_timed(phash.query),
        "auto": each_timed(db.query),
        "same": each_timed(partial(db.query, level="same")),
    }
    if setting.earlier:  # it may have no levels, and then `copies` is its quickest way to ask
        for name, method in (("earlier auto", "auto"), ("earlier same", "copies")):
            timers[name] = partial(
                setting.earlier.run, query_times, setting.earlier_large, {"method": method}
            )
    rows: dict[str, list] = {"auto": [], "same": []}
    for kind, files in ((kind, files) for kind, files in kinds.items() if files):
        copies = {name: _share_with_a_copy(db, files, name) for name in rows}
        times = batches_in_turns({name: partial(_second_round, each) for name, each in timers.items()}, files)
        for name, peer in (("auto", "PDQ"), ("same", "pHash")):
            ours, theirs, earlier = (
                np.median(times.get(each, np.nan)) for each in (name, peer, f"earlier {name}")
            )
            slowest = np.percentile(times[name], 99)
            rows[name].append((kind, copies[name], ours, slowest, theirs, ours / theirs, ours / earlier))
    for name, title, peer in (("same", '`level="same"`', "pHash"), ("auto", "`auto`", "PDQ")):
        times_of = ("Median, ms", "p99, ms", f"{peer}, ms", f"Times {peer}", setting.times_earlier)
        table((title, "Given a copy, %", *times_of), rows[name])


def _growth(setting: Setting, large: palettedb.Database, small: palettedb.Database) -> None:
    timers = {
        name: partial(_second_round, each_timed(db.query)) for name, db in (("all", large), ("few", small))
    }
    ours, tenth = map(np.median, batches_in_turns(timers, setting.strangers[: TIMED // 2]).values())
    header = "`auto`", "Median, ms", "Among a tenth of the pictures, ms", "Times as long"
    table(header, [("Strangers", ours, tenth, ours / tenth)])


def _second_round(timer: Timer, files: list[bytes]) -> list[float]:
    """The first brings what they read into the page cache, which may be too small for both releases."""
    timer(files)
    return timer(files)


def _share_with_a_copy(db: palettedb.Database, files: list[bytes], asking: str) -> float:
    level = "same" if asking == "same" else None
    return 100.0 * mean(any(hit.is_copy for hit in db.query(file, level=level)) for file in files)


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
        rows.append(("The same, for the second half of the photos", 100.0 * mean(found[len(found) // 2 :])))
    for share, where in {"100%": None, **FILTERS}.items():
        recall = mean(_recall(db, file, where) for file in setting.files[:300])
        rows.append((f"`similar`: part of the exact top ten, among {share} of the pictures", 100.0 * recall))
    table(("Accuracy", "%"), rows)


def run(setting: Setting) -> None:
    with palettedb.open(setting.large) as large, palettedb.open(setting.small) as small:
        for db in (small, large):
            db.warm_up()
        with on_cores(1):
            _by_kind(setting, large)
            _growth(setting, large, small)
            _latency(setting, large, small)
        _accuracy(setting, large)
        rate = len(setting.files) / milliseconds(large.query_batch, setting.files) * 1000
        print(f"\n`query_batch` on all cores: {rate:.0f} queries a second")
