"""What building the joint index costs a process that searches and writes meanwhile, on both cores."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from statistics import median

import palettedb
from benchmarks.memory import private_bytes
from benchmarks.million.setting import Setting, apart, table
from benchmarks.million.work import milliseconds
from palettedb_storage import joint_build

QUIET_SECONDS, PAUSE_SECONDS = 5, 0.02


def _retire(db: palettedb.Database) -> None:
    """So that all of it is due."""
    with db.collection.store.commit() as writer:
        writer.manifest.scraps += [each.group for each in writer.manifest.joint]
        writer.manifest.joint, writer.has_changed = [], True


def _meanwhile(
    db: palettedb.Database, reader: palettedb.Database, files: Sequence[bytes], work: Callable[[], object]
) -> tuple[float, ...]:
    """The work's seconds, the median query, the longest wait for the write lock, and the most memory."""

    def wait_for_the_lock() -> None:
        with db.collection.store.records(write=True):
            pass

    def writing() -> tuple[float, int]:
        waits, levels = [], []
        while not job.done():
            waits.append(milliseconds(wait_for_the_lock))
            levels.append(private_bytes())
            time.sleep(PAUSE_SECONDS)
        return max(waits), max(levels)

    with ThreadPoolExecutor(2) as pool:
        job, queries, pictures = pool.submit(milliseconds, work), [], cycle(files)
        writer = pool.submit(writing)
        while not job.done():
            queries.append(milliseconds(reader.query, next(pictures)))
    return job.result() / 1000, median(queries), *writer.result()


def _measure(path: Path, files: Sequence[bytes]) -> list[object]:
    """It searches through a read-only opening, which starts no build of its own."""
    with palettedb.open(path) as db, palettedb.open(path, readonly=True) as reader:
        _retire(db)
        db.collection.joint_indexer.finish()  # which loads the kernels
        _retire(db)
        reader.query_batch(files)
        _, before, _, quiet = _meanwhile(db, reader, files, lambda: time.sleep(QUIET_SECONDS))
        seconds, during, wait, busy = _meanwhile(
            db, reader, files, lambda: joint_build.build_next(db.collection.store)
        )
        return [f"{db.count():,}", seconds, wait, during / before, (busy - quiet) / 1e6]


def run(setting: Setting) -> None:
    rows = [apart(_measure, path, setting.strangers[:50]) for path in (setting.small, setting.large)]
    header = (
        "Building, s",
        "A write's longest wait, ms",
        "A stranger, times its time before",
        "More private memory, MB",
    )
    table(("Pictures", *header), rows)
