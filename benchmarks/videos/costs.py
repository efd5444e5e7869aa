"""CPU beside vPDQ's hashing, bytes a second, and the memory for an hour."""

import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from random import Random
from statistics import median

import numpy as np

import palettedb
from benchmarks.million.setting import on_cores, table
from benchmarks.videos import vpdq
from benchmarks.videos.files import RATE, SMALL, pixels_of, seconds_of, written
from palettedb import Item

HD_RATE, HD = 30, (1280, 720)
_RECORDS = 48  # so that their rows are in a segment, and no longer take whole pages in the tail
ROUNDS, HD_VIDEOS, HOUR = 3, 6, 3600


def in_hd(path: Path) -> Iterator[np.ndarray]:
    """Enlarged, at twice the rate, and with a camera's grain, without which it would decode too quickly."""
    random = np.random.default_rng(0)
    grains = random.normal(0, 2, (4, HD[1], HD[0], 1)).astype(np.int16)
    for pixels in pixels_of(path, HD):
        for _ in range(HD_RATE // RATE):
            yield (pixels + random.choice(grains)).clip(0, 255).astype(np.uint8)


def _processes() -> list[Path]:
    """This one and its decoders."""
    children = (each.read_text().split() for each in Path("/proc/self/task").glob("*/children"))
    return [Path("/proc/self"), *(Path("/proc", pid) for pids in children for pid in pids)]


def cpu_of(work: Callable[[], object]) -> float:
    """Milliseconds, with those of the decoders."""

    def used() -> float:
        threads = (each for process in _processes()[1:] for each in process.glob("task/*/schedstat"))
        return (
            1000 * (time.process_time() + sum(os.times()[2:4]))
            + sum(int(each.read_text().split()[0]) for each in threads) / 1e6
        )

    before = used()
    work()
    return used() - before


def _costs(name: str, stored: list[Path], queries: dict[str, list[Path]]) -> Iterator[tuple]:
    times: dict[str, list[tuple[float, float]]] = {kind: [] for kind in ("indexing", *queries)}
    for _ in range(ROUNDS + 1):  # the first loads the kernels, and starts a decoder
        with tempfile.TemporaryDirectory() as folder, palettedb.open(folder) as db:
            works = {"indexing": (stored, partial(db.index, [Item(path.name, path) for path in stored]))}
            works |= {kind: (it, lambda it=it: list(map(db.query, it))) for kind, it in queries.items()}
            for kind, (paths, work) in works.items():
                seconds = sum(map(seconds_of, paths))
                peer = cpu_of(lambda paths=paths: list(map(vpdq.hashes, paths)))
                times[kind].append((cpu_of(work) / seconds, peer / seconds))
    for kind, (_, *rounds) in times.items():
        ours, theirs = map(median, zip(*rounds, strict=True))
        yield f"{name}, {kind}", ours, theirs, ours / theirs


def _kilobytes(paths: list[Path]) -> float:
    """For a second of video, in a compacted file and beyond an empty one."""
    paths = paths * -(-_RECORDS // len(paths))
    with tempfile.TemporaryDirectory() as folder, palettedb.open(folder) as db:
        db.compact()
        empty = db.info().disk_bytes
        db.index(Item(str(n), path) for n, path in enumerate(paths))
        db.compact()
        return (db.info().disk_bytes - empty) / 1000 / sum(map(seconds_of, paths))


def cpu(folder: Path, workspace: Path) -> None:
    stored, strangers = (sorted((folder / name).glob("*.mp4")) for name in ("stored", "strangers"))

    def made(kind: str, paths: list[Path], frames: Callable, rate: int) -> list[Path]:
        return [written(workspace / f"{kind}-{path.name}", frames(path), rate) for path in paths]

    def mirrored(frames: Callable) -> Callable:
        return lambda path: (pixels[:, ::-1] for pixels in frames(path))

    small, few = (
        partial(pixels_of, size=SMALL),
        [Random(0).sample(it, HD_VIDEOS) for it in (stored, strangers)],
    )
    queries = {"a mirrored copy": made("mirrored", stored, mirrored(small), RATE), "a stranger": strangers}
    hd, hd_queries = (
        made("hd", few[0], in_hd, HD_RATE),
        {
            "a mirrored copy": made("hd-mirrored", few[0], mirrored(in_hd), HD_RATE),
            "a stranger": made("hd", few[1], in_hd, HD_RATE),
        },
    )
    with on_cores(1):
        rows = [*_costs("As given", stored, queries), *_costs("720p", hd, hd_queries)]
    table(("CPU for a second of video", "ms", "vPDQ's hashing, ms", "Times vPDQ"), rows)
    still = written(workspace / "still.mp4", [next(small(stored[-1]))] * 600, 1)
    kinds = {"As given": stored, "720p": hd, "A still scene of ten minutes": [still]}
    table(("Stored", "KB a second"), [(name, _kilobytes(paths)) for name, paths in kinds.items()])


def _an_hour(paths: list[Path]) -> Iterator[np.ndarray]:
    """The clips again and again, each time a different window on a pair of them, so that none repeats."""
    for seed in count():
        random = Random(seed)
        left, top = random.randrange(SMALL[0]), random.randrange(SMALL[1] // 2)
        clips = (pixels_of(path, (SMALL[0], 3 * SMALL[1] // 2)) for path in random.sample(paths, 2))
        for pair in zip(*clips, strict=False):
            yield np.hstack(pair)[top : top + SMALL[1], left : left + SMALL[0]]


def _private_megabytes() -> float:
    lines = (line for each in _processes() for line in (each / "status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1000


def _watched(folder: str, verb: str, path: Path) -> tuple[str, float, float]:
    """In a fresh process: what it found, its seconds of CPU, and its peak of private memory."""
    peak, done, found = 0.0, threading.Event(), []

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.05):
            peak = max(peak, _private_megabytes())

    with palettedb.open(folder) as db:
        (watcher := threading.Thread(target=watch)).start()
        work = (
            partial(db.index, [Item("hour", path)])
            if verb == "index"
            else lambda: found.extend(db.query(path))
        )
        seconds = cpu_of(work) / 1000
        done.set()
        watcher.join()
    spans = [f"{it.start:.1f} to {it.end:.1f} s" for hit in found[:1] for it in hit.spans[:3]]
    return f"{found[0].relation}, {', '.join(spans)}" if found else "", seconds, peak


def hour(folder: Path, workspace: Path) -> None:
    frames = partial(_an_hour, sorted(folder.glob("*/*.mp4")))
    whole = written(workspace / "hour.mp4", islice(frames(), HOUR * RATE), RATE, "ultrafast")
    smaller = partial(pixels_of, whole, (256, 144))
    part = (pixels[20:, 30:] for pixels in islice(smaller(), 2400 * RATE, 2405 * RATE))
    works = {
        "Indexing": ("index", whole),
        "A smaller copy of all of it": (
            "query",
            written(workspace / "again.mp4", smaller(), RATE, "ultrafast"),
        ),
        "5 s from 2,400 s on, cropped": ("query", written(workspace / "part.mp4", part, RATE)),
    }
    rows = []
    with tempfile.TemporaryDirectory(dir=workspace) as db:
        for name, work in works.items():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                rows.append((name, *pool.apply(_watched, (db, *work))))
    table(("An hour of video", "Found", "CPU, s", "Private memory, MB"), rows)
