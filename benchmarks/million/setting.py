"""What every part of the benchmark is given, and how they time and report."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.pictures import Copy


@dataclass(frozen=True)
class Setting:
    folder: Path
    sources: Path  # of collages
    workspace: Path
    copies: Sequence[Copy]
    strangers: Sequence[bytes]
    photos: Sequence[Copy]

    @property
    def large(self) -> Path:
        return self.workspace / "large.db"

    @property
    def small(self) -> Path:
        return self.workspace / "small.db"

    @property
    def files(self) -> list[bytes]:
        return [copy.file for copy in self.copies]


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Holds this thread, and those that it starts, to some of the cores."""
    every = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(every)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, every)


def milliseconds(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def in_turns(works: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any]) -> dict[str, np.ndarray]:
    """Each work's time on each input. They take turns, so that a slow spell of the machine falls on all."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for start in range(0, len(inputs), 50):
        for name, work in works.items():
            times[name] += [milliseconds(work, each) for each in inputs[start : start + 50]]
    return {name: np.array(each) for name, each in times.items()}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in (header, ["---"] * len(header), *rows):
        print(
            "|",
            " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row),
            "|",
            flush=True,
        )
