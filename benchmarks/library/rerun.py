"""A rerun of `index` over unchanged files, against listing and stat-ing them."""

import contextlib
import io
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from PIL import Image

import palettedb
from benchmarks.library.versions import saved, with_exif
from palettedb.library import facts
from palettedb_cli.main import run
from palettedb_core.batches import batched
from palettedb_core.files import file_at

_LISTING = """
import os, sys
for folder, _, names in os.walk(root):
    for name in names:
        os.stat(os.path.join(folder, name))
"""


def _seconds(work: Callable[[], object]) -> tuple[float, float]:
    def clocks() -> tuple[float, float]:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return time.perf_counter(), sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = clocks()
    work()
    after = clocks()
    return after[0] - before[0], after[1] - before[1]


def _fill(root: Path, database: Path, count: int) -> None:
    """Every file has the same bytes, so one is indexed, and its entry is stored for the others."""
    jpeg, ids = (
        with_exif(saved(Image.new("RGB", (64, 48)))),
        [f"{n // 500:03}/IMG_{n:05}.jpg" for n in range(count)],
    )
    for id in ids:
        (root / id).parent.mkdir(parents=True, exist_ok=True)
        (root / id).write_bytes(jpeg)
    with palettedb.open(database) as db:
        db.index([palettedb.Item(ids[0], jpeg, {"taken": "2024-05-17T14:03:59", "camera": "Acme Snap 7"})])
        with db.collection.store.read() as reader:
            entry = reader.entry(reader.serial(ids[0]))
        for batch in batched(ids, most=4096):
            with db.collection.write(len(batch)) as writer:
                for id in batch:
                    file = file_at(root / id)
                    known = facts.with_file(entry.record.facts, file)
                    record = entry.record._replace(id=id, origin=os.path.dirname(file.path), facts=known)
                    writer.put(entry._replace(record=record))


def times(scratch: Path, count: int, rounds: int = 3) -> dict[str, tuple[float, float]]:
    """The least wall and CPU seconds of each. A `scratch` from an earlier run is used again."""
    root = scratch / "files"
    if not root.exists():
        _fill(root, scratch / "db", count)
    index = ["index", str(scratch / "db"), str(root)]

    def as_process(*arguments: str) -> Callable[[], object]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    works = {
        "listing, in a running process": lambda: exec(_LISTING, {"root": str(root)}),
        "rerun, in a running process": lambda: run(index),
        "listing, as a process": as_process("-c", f"root = {str(root)!r}{_LISTING}"),
        "rerun, as a process": as_process("-m", "palettedb_cli", *index),
    }
    with contextlib.redirect_stdout(said := io.StringIO()):
        taken = [[_seconds(work) for work in works.values()] for _ in range(rounds)]
    assert said.getvalue() == f"Indexed 0 pictures; {count:,} unchanged.\n" * rounds
    by_work = zip(works, zip(*taken, strict=True), strict=True)
    return {name: (min(wall for wall, _ in each), min(cpu for _, cpu in each)) for name, each in by_work}
