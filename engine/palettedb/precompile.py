"""Compiles kernels before they are called, in several processes. Run as a module, it is one of them."""

import gc
import logging
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from subprocess import Popen

from palettedb.collection.warm_up import WarmUp
from palettedb.kernels import cache, helpers, targets
from palettedb.kernels.numba_version import is_tested
from palettedb.progress import reporter
from palettedb_core.api import OnProgress
from palettedb_core.errors import PaletteDBError

_STEP_DONE = "step done\n"


def compile_for(variables: list[dict[str, str]], progress: OnProgress | None = None) -> None:
    """Every kernel, for the target of each set of environment variables."""
    workers = helpers.how_many() if is_tested() else 1  # numba's own cache has no locks
    steps = sum(map(len, WarmUp().stages()))
    cache.folders()  # warns of any that is passed over
    report, done = reporter("compiling", progress), count(1)

    def follow(worker: "Popen[str]") -> None:
        assert worker.stdout
        complaints = []
        for line in worker.stdout:
            if line == _STEP_DONE:
                report(next(done), steps * workers * len(variables))
            else:
                complaints.append(line.strip())
        if status := worker.wait():
            raise PaletteDBError(f"compiling failed: {complaints[-1] if complaints else f'status {status}'}")

    for each in variables:
        with ThreadPoolExecutor(workers) as pool, ExitStack() as stack:
            started = [stack.enter_context(helpers.spawn("all", n, workers, each)) for n in range(workers)]
            for worker in started:
                stack.callback(worker.kill)
            list(pool.map(follow, started))


class _Quitter(logging.Handler):
    """Ends this process if a kernel cannot be kept, which makes it useless."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.msg == cache.NOT_KEPT:
            sys.exit(record.getMessage())


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _work(task: str, number: int, workers: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.getLogger("palettedb.kernels").addHandler(_Quitter(logging.WARNING))
    gc.set_threshold(100_000)  # the compiler makes many objects, and the collector would walk them often
    if task == "all":
        del targets.usable()[1:]  # a family's code is not what was asked for
    stages = WarmUp().stages()
    for steps in {"all": stages, "indexing": stages[:2], "searching": stages[1:2]}[task]:
        # The first process goes forwards, as a caller does. The others go backwards, from different places.
        start = len(steps) * (number - 1) // max(workers - 1, 1)
        for step in steps[::-1][start:] + steps[::-1][:start] if number else steps:
            step()
            print(end=_STEP_DONE, flush=True)


if __name__ == "__main__":
    _work(sys.argv[1], *map(int, sys.argv[2:]))
