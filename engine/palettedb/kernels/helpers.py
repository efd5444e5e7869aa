"""Other processes that compile into the same cache, since numba's compiler keeps to one core."""

import fcntl
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import IO

from palettedb import forks
from palettedb.cores import cores, memory
from palettedb.kernels.trust import require_trusted

_MOST = 8  # more would only wait for one another's kernels
_BYTES_EACH = 2**30  # several times what one takes, to leave room for the caller's own work
_PACKAGES = ("palettedb", "palettedb_core", "palettedb_storage")
_task = ContextVar("task", default="searching")


@contextmanager
def expecting_indexing() -> Iterator[None]:
    """Helpers that start within this block take the kernels for indexing before those of a search."""
    token = _task.set("indexing")
    try:
        yield
    finally:
        _task.reset(token)


def how_many() -> int:
    """The processes that may compile at once."""
    return max(1, min(cores(), _MOST, memory() // _BYTES_EACH))


def lock_file(path: Path) -> IO[bytes]:
    """Opened, and made if need be, for its owner alone: whoever can read it can lock it."""
    return open(path, "ab", opener=partial(os.open, mode=0o600))


def import_path() -> list[str]:
    """Where palettedb came from, and the rest of ours but the current folder and what others can write to."""
    packages = filter(None, map(sys.modules.get, _PACKAGES))
    roots = {Path(package.__path__[0]).parent for package in packages}
    kept = []
    for entry in map(Path, sys.path):
        with suppress(OSError):
            if entry.absolute() in roots:
                kept.append(str(entry.absolute()))
            elif entry.is_absolute():
                require_trusted(entry)
                kept.append(str(entry))
    return kept


@forks.postponed()  # a child would keep the ends of the pipes that are about to be closed
def spawn(task: str, number: int, count: int, variables: Mapping[str, str]) -> "subprocess.Popen[str]":
    """One of `count` runs of `palettedb.precompile`. It ends when its input closes, as at our exit."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "palettedb.precompile", task, str(number), str(count)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={
            **os.environ,
            **variables,
            "PALETTEDB_CORES": "1",
            "PYTHONPATH": os.pathsep.join(import_path()),
        },
        start_new_session=True,
    )


@cache
def start(folder: Path) -> None:
    """Gets help with what a usual query needs, or indexing. The caller does without it where it fails."""
    if how_many() > 1 and Path(sys.executable or "").name.startswith("python"):  # not one that embeds it
        with suppress(RuntimeError):
            threading.Thread(target=_supervise, args=[folder, _task.get()], daemon=True).start()


def _supervise(folder: Path, task: str) -> None:
    """Of several processes that start together, only one gets helpers."""
    with suppress(OSError), lock_file(folder / "helpers.lock") as lock, ExitStack() as stack:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        count = how_many()
        for helper in [stack.enter_context(spawn(task, number, count, {})) for number in range(1, count)]:
            assert helper.stdout
            helper.stdout.read()
