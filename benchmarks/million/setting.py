"""What every part of the benchmark is given, and how they time and report."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.million.releases import Release
from benchmarks.million.work import milliseconds
from benchmarks.pictures import Copy

Timer = Callable[[Sequence[Any]], list[float]]


@dataclass(frozen=True)
class Setting:
    folder: Path
    sources: Path  # of collages
    workspace: Path
    copies: Sequence[Copy]
    strangers: Sequence[bytes]
    photos: Sequence[Copy]
    stored: dict[str, Path]  # the real pictures
    size: int
    earlier: Release | None
    wheel: Path | None = None

    @property
    def times_earlier(self) -> str:
        return f"Times {self.earlier.name if self.earlier else 'the earlier release'}"

    @property
    def earlier_large(self) -> Path:
        return self.workspace / "earlier.db"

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


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a fresh process."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def in_turns(works: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any]) -> dict[str, np.ndarray]:
    """Each work's time on each input. They take turns, so that a slow spell of the machine falls on all."""
    return batches_in_turns({name: each_timed(work) for name, work in works.items()}, inputs)


def each_timed(work: Callable[[Any], object]) -> Timer:
    return lambda batch: [milliseconds(work, each) for each in batch]


def batches_in_turns(timers: Mapping[str, Timer], inputs: Sequence[Any]) -> dict[str, np.ndarray]:
    times: dict[str, list[float]] = {name: [] for name in timers}
    for start in range(0, len(inputs), 50):
        for name, timer in timers.items():
            times[name] += timer(inputs[start : start + 50])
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
