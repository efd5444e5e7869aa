"""Cold starts: with no kernel compiled, and with nothing of the database in memory."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import palettedb
from benchmarks.folders import paths_in
from benchmarks.million.setting import Setting, apart, table
from benchmarks.million.work import milliseconds

LATER = 20


def _first_run(setting: Setting, folders: Sequence[str] = (), wheel: Path | None = None) -> float:
    """Seconds to install any wheel, to index 200 pictures and to find an edited copy, by command line."""
    with TemporaryDirectory(dir=setting.workspace.resolve()) as name:
        (photos := Path(name, "photos")).mkdir()
        for number, path in enumerate(
            [setting.folder / setting.copies[0].original, *paths_in(setting.folder)[:199]]
        ):
            shutil.copy(path, photos / f"{number}{path.suffix}")
        Path(name, "query.jpg").write_bytes(setting.copies[0].file)
        variables = os.environ | {
            "NUMBA_CACHE_DIR": f"{name}/kernels",
            "PYTHONPATH": f"{name}/site" if wheel else os.pathsep.join(folders),
        }
        options = {"cwd": name, "env": variables, "check": True, "capture_output": True}
        commands = [["palettedb_cli", "index", "db", "photos"], ["palettedb_cli", "query", "db", "query.jpg"]]
        if wheel:
            commands.insert(
                0, ["pip", "install", "--no-index", "--no-deps", "--target", "site", wheel.resolve()]
            )
        taken = sum(milliseconds(subprocess.run, [sys.executable, "-m", *it], **options) for it in commands)
        if wheel and (compiled := [file.name for file in Path(name).glob("kernels/*/*.nbc")]):
            raise RuntimeError(f"{wheel} lacks kernels that this machine needs, such as {compiled[0]}")
        return taken / 1000


def _bytes_read() -> int:
    return int(
        dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())["read_bytes"]
    )


def _cold_reads(warm: Path, path: Path, files: Sequence[bytes]) -> list[float]:
    """MB for each query. The first counts the opening too."""
    with palettedb.open(warm) as db:  # so that no library or kernel is still to be read
        db.query_batch(files)
    with (path / "data.mdb").open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    marks = [_bytes_read()]
    with palettedb.open(path) as db:
        for query in files:
            db.query(query)
            marks.append(_bytes_read())
    return [(after - before) / 1e6 for before, after in pairwise(marks)]


def run(setting: Setting) -> None:
    ours = _first_run(setting)
    earlier = _first_run(setting, setting.earlier.folders) if setting.earlier else float("nan")
    table(
        ("With no kernel compiled", "s", setting.times_earlier),
        [("`index`, then `query`", ours, ours / earlier)],
    )
    if setting.wheel:
        row = "`pip install`, `index`, then `query`", _first_run(setting, wheel=setting.wheel)
        table(("With a wheel that carries its kernels", "s"), [row])
    rows = []
    for kind, files in (("Edited copies", setting.files), ("Strangers", setting.strangers)):
        first, *later = apart(_cold_reads, setting.small, setting.large, files[: LATER + 1])
        rows.append((kind, first, later[0], mean(later)))
    table(("Read with a cold page cache, MB", "First query", "Second", f"Mean of the next {LATER}"), rows)
