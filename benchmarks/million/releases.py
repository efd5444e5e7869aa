"""Another release, in a process of its own. This file imports no palettedb, so that one can be chosen."""

import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

_FOLDERS = ("engine", "core", "storage", "cli", "client", "protos", "server")


def _prefer(folders: list[str]) -> None:
    sys.path[:0] = folders


def _on(cores: set[int], work: Callable[..., Any], *arguments: Any) -> Any:
    os.sched_setaffinity(0, cores)
    return work(*arguments)


class Release:
    def __init__(self, checkout: Path) -> None:
        if not (checkout / "engine" / "palettedb").is_dir():  # or this release would be timed against itself
            sys.exit(f"{checkout} is no checkout of palettedb")
        self.name, self.folders = checkout.name, [str(checkout.resolve() / name) for name in _FOLDERS]
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prefer, (self.folders,))

    def run(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """On the caller's cores. `work` is of `benchmarks.million.work`, which any release can import."""
        return self._pool.submit(_on, os.sched_getaffinity(0), work, *arguments).result()

    def close(self) -> None:
        self._pool.shutdown()
