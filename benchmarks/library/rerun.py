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

from benchmarks.library.versions import saved
from palettedb_cli.main import run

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


def times(scratch: Path, count: int, rounds: int = 5) -> dict[str, tuple[float, float]]:
    """The least wall and CPU seconds of each. A `scratch` from an earlier run is used again."""
    root = scratch / "files"
    if not root.exists():
        for number in range(count):
            (folder := root / f"{number // 500:03}").mkdir(parents=True, exist_ok=True)
            tiny = Image.frombytes("RGB", (4, 4), os.urandom(48))
            (folder / f"IMG_{number:05}.png").write_bytes(saved(tiny, "PNG"))
    index = ["index", str(scratch / "db"), str(root)]

    def as_process(*arguments: str) -> Callable[[], object]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    works = {
        "listing, in a running process": lambda: exec(_LISTING, {"root": str(root)}),
        "rerun, in a running process": lambda: run(index),
        "listing, as a process": as_process("-c", f"root = {str(root)!r}{_LISTING}"),
        "rerun, as a process": as_process("-m", "palettedb_cli", *index),
    }
    with contextlib.redirect_stdout(io.StringIO()):
        run(index)
        taken = [[_seconds(work) for work in works.values()] for _ in range(rounds)]
    by_work = zip(works, zip(*taken, strict=True), strict=True)
    return {name: (min(wall for wall, _ in each), min(cpu for _, cpu in each)) for name, each in by_work}
