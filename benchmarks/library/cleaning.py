"""Cleans a generated library with the command line, and restores it, with and without kills."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.library.clutter import contents, fill

# Runs a command that dies just before its nth step on a file under a folder, and prints how many it took.
# Each pair is compared at full size only once, since that is most of the time of every run.
_MORTAL = """
import os, signal, sys
from palettedb_cli.main import run
last, watched, steps = int(sys.argv[1]), sys.argv[2], 0
if sys.argv[3] == "duplicates":
    import joblib, palettedb.library.fullsize as fullsize
    fullsize.WholeFile.__getstate__ = lambda file: {"data": file.data}  # all that joblib hashes
    fullsize.loss = joblib.Memory(sys.argv[4] + " compared", verbose=0).cache(fullsize.loss)
def step():
    global steps
    if (steps := steps + 1) == last:
        os.kill(os.getpid(), signal.SIGKILL)
def on_event(event, arguments):
    changes = ("os.link", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.utime")
    writes = event == "open" and arguments[2] & os.O_CREAT
    if (writes or event in changes) and str(arguments[0]).startswith(tuple(watched.split(os.pathsep))):
        step()
sys.addaudithook(on_event)
fsync = os.fsync
os.fsync = lambda descriptor: (step(), fsync(descriptor))
status = run(sys.argv[3:])
print(steps)
sys.exit(status)
"""


class Result(NamedTuple):
    """Of one cleaning. `lost` counts pictures that the library no longer shows.

    `orphans` counts the sidecars that were parted from their pictures.
    """

    lost: int
    orphans: int
    spares: int
    is_restored: bool


class Cleaning:
    """`aside` may be on another file system."""

    def __init__(self, jpegs: Sequence[bytes], count: int, scratch: Path, aside: Path, seed: int) -> None:
        self.root, self.db, self.aside = scratch / "library", scratch / "db", aside
        self.library = fill(self.root, jpegs, count, seed)
        self._run("index", self.db, self.root)
        (self.root / "0 moved").mkdir()
        for path in self.library.to_move:
            shutil.move(path, self.root / "0 moved")
        self._run("index", self.db, self.root)
        self.before = contents(self.root)
        self._steps = {"duplicates": 0, "restore": 0}

    def _run(self, *arguments: object, last_step: int = 0) -> int:
        watched = f"{self.root}:{self.aside}"
        command = [sys.executable, "-c", _MORTAL, str(last_step), watched, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != (-signal.SIGKILL if last_step else 0):
            raise RuntimeError(f"{arguments} ended with {done.returncode}: {done.stdout}{done.stderr}")
        return 0 if last_step else int(done.stdout.split()[-1])

    def _shown(self) -> list[str]:
        pictures = (self.library.picture.get(digest) for digest, _, _ in contents(self.root).values())
        return [picture for picture in pictures if picture]

    def _orphans(self) -> int:
        sidecars = (path for folder in (self.root, self.aside) for path in folder.rglob("*.xmp"))
        return sum(list(path.parent.glob(f"{path.stem}.*")) == [path] for path in sidecars)

    def clean(self, random: Random | None = None) -> Result:
        """With `random`, the move or the restore is killed. A killed move is resumed, or just restored."""
        shown = self._shown()
        move = "duplicates", self.db, "--move-to", self.aside
        killed = random and random.choice(("duplicates", "duplicates", "restore"))
        if random and killed == "duplicates":
            self._run(*move, last_step=random.randint(1, self._steps[killed]))
        if is_finished := not random or killed == "restore" or random.random() < 0.5:
            steps = self._run(*move)
            self._steps["duplicates"] = self._steps["duplicates"] or steps
        left, orphans = self._shown(), self._orphans() if is_finished else 0
        if random and killed == "restore":
            self._run("restore", self.aside, last_step=random.randint(1, self._steps[killed]))
        if any(self.aside.glob("*.jsonl")):
            steps = self._run("restore", self.aside)
            self._steps["restore"] = self._steps["restore"] or steps
        is_restored = contents(self.root) == self.before and not contents(self.aside)
        shutil.rmtree(self.aside, ignore_errors=True)
        return Result(len(set(shown) - set(left)), orphans, len(shown) - len(left), is_restored)
