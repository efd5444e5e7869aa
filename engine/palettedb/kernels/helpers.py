"""Other processes that compile into the same cache, since numba's compiler keeps to one core."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from palettedb.cores import cores, memory

_MOST = 8  # more would only wait for one another's kernels
_BYTES_EACH = 2**30  # several times what one takes, to leave room for the caller's own work


def how_many() -> int:
    """The processes that may compile at once."""
    return max(1, min(cores(), _MOST, memory() // _BYTES_EACH))


def spawn(task: str, number: int, count: int, variables: Mapping[str, str]) -> "subprocess.Popen[str]":
    """One of `count` runs of `palettedb.compiling_ahead`. It ends when its input closes, as at our exit."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "palettedb.compiling_ahead", task, str(number), str(count)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, **variables, "PALETTEDB_CORES": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
    )


@cache
def start() -> None:
    """Gets help with what indexing and a usual query need. The caller does without it where it fails."""
    if Path(sys.executable or "").name.startswith("python"):  # not a program that only embeds Python
        for number in range(1, count := how_many()):
            with suppress(OSError):
                threading.Thread(target=_reap, args=[spawn("usual", number, count, {})], daemon=True).start()


def _reap(helper: "subprocess.Popen[str]") -> None:
    with helper:
        assert helper.stdout
        helper.stdout.read()
