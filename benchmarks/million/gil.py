"""The share of a query's time that holds the GIL, by py-spy. Run as a module, this is what it watches."""

import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import palettedb
from benchmarks.million.setting import Setting, table

SECONDS, RATE = 15, 200


def _watched(db: palettedb.Database, files: list[bytes]) -> None:
    end, queries = time.monotonic() + SECONDS, cycle(files)
    while time.monotonic() < end:
        db.query(next(queries))


def _samples(setting: Setting, folder: str, *options: str) -> int:
    spy, record = Path(sys.executable).with_name("py-spy"), Path(folder, "record")
    command = [spy, "record", "-f", "raw", "-r", str(RATE), "-o", record, *options, "--"]
    subprocess.run([*command, sys.executable, "-m", __name__, setting.large, folder], capture_output=True)
    return sum(int(line.split()[-1]) for line in record.read_text().splitlines() if "_watched (" in line)


def run(setting: Setting) -> None:
    rows = []
    for kind, files in (("Edited copies", setting.files), ("Strangers", setting.strangers)):
        with TemporaryDirectory(dir=setting.workspace) as folder:
            for number, file in enumerate(files[:300]):
                Path(folder, f"{number}.jpg").write_bytes(file)
            rows.append((kind, 100 * _samples(setting, folder, "--gil") / _samples(setting, folder)))
    table(("`auto`", "Holding the GIL, %"), rows)


if __name__ == "__main__":
    with palettedb.open(sys.argv[1]) as database:
        database.query_batch(pictures := [path.read_bytes() for path in Path(sys.argv[2]).glob("*.jpg")])
        _watched(database, pictures)
