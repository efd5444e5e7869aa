"""Memory, disk and the time to start, each in a fresh process."""

import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import palettedb
from benchmarks.distractors import collages
from benchmarks.memory import private_bytes
from benchmarks.million.setting import Setting, apart, table
from benchmarks.million.work import milliseconds
from benchmarks.pictures import items_in


def _searching(path: Path, files: Sequence[bytes]) -> tuple[float, float, int, int, int]:
    started = time.perf_counter()
    with palettedb.open(path) as db:
        count, opened = db.count(), time.perf_counter() - started
        db.query(files[0])
        answered = time.perf_counter() - started
        db.warm_up()
        for number, file in enumerate(files):
            db.query(file, where={"bucket": {"lt": 50}} if number % 2 else None)
        return opened, answered, count, private_bytes(), db.info().disk_bytes


def _indexing(workspace: Path, sources: Path, count: int) -> int:
    """The most private memory at any commit."""
    levels = []
    with TemporaryDirectory(dir=workspace) as scratch, palettedb.open(scratch) as db:
        items = (palettedb.Item(*collage) for collage in collages(sources, count))
        db.index(items, progress=lambda _: levels.append(private_bytes()))
    return max(levels)


def _command_seconds(*arguments: object) -> float:
    command = [sys.executable, "-m", "palettedb_cli", *map(str, arguments)]
    once = partial(subprocess.run, command, check=True, capture_output=True)
    return median(milliseconds(once) for _ in range(5)) / 1000


def run(setting: Setting) -> None:
    opened, answered, count, memory, disk = apart(_searching, setting.large, setting.files[:500])
    with TemporaryDirectory(dir=setting.workspace) as scratch:
        with palettedb.open(scratch) as db:
            db.index(items := items_in(setting.folder)[:200])
        floor = apart(_searching, Path(scratch), setting.files[:500])[3]
        command = _command_seconds("query", scratch, items[0].image)
    rows = [
        ("Disk, KB a picture", disk / count / 1000),
        ("Private memory of a searching process, MB", memory / 1e6),
        ("The same with 200 pictures, MB", floor / 1e6),
        *(
            (
                f"Private memory while indexing {size:,}, MB",
                apart(_indexing, setting.workspace, setting.sources, size) / 1e6,
            )
            for size in (count // 200, count // 25)
        ),
        ("Opening, s", opened),
        ("Opening, loading the kernels and a first query, s", answered),
        ("`palettedb query` on 200 pictures, s", command),
        ("`palettedb --help`, s", _command_seconds("--help")),
    ]
    table(("Footprint", ""), rows)
