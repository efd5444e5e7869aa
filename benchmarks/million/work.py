"""What is timed of this release and of an earlier one alike."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import palettedb
from benchmarks.distractors import collages

_opened = cache(palettedb.open)


def milliseconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return 1000 * (time.perf_counter() - started)


def items(files: dict[str, Path], sources: Path, start: int, size: int) -> Iterator[palettedb.Item]:
    pictures = chain(islice(files.items(), start, None), collages(sources, size, max(start - len(files), 0)))
    for number, (id, image) in zip(range(start, size), pictures, strict=False):
        yield palettedb.Item(id, image, {"bucket": number % 100})


def build(path: Path, files: dict[str, Path], sources: Path, size: int) -> None:
    """Goes on from where an earlier run stopped."""
    with palettedb.open(path) as db:
        db.index(items(files, sources, db.count(), size))


def query_times(path: Path, options: dict[str, Any], files: Iterable[bytes]) -> list[float]:
    return [milliseconds(_opened(path).query, file, **options) for file in files]


def indexing_time(workspace: Path, files: Sequence[bytes]) -> float:
    """Into a new database."""
    with TemporaryDirectory(dir=workspace) as scratch, palettedb.open(scratch) as db:
        return milliseconds(db.index, [palettedb.Item(str(n), file) for n, file in enumerate(files)])


def duplicates_times(
    workspace: Path, files: dict[str, Path], sources: Path, size: int, options: dict[str, Any]
) -> tuple[float, float]:
    """To index a new database, and then to find its duplicates."""
    made = list(items(files, sources, 0, size))
    with TemporaryDirectory(dir=workspace) as scratch, palettedb.open(scratch) as db:
        return milliseconds(db.index, made), milliseconds(db.duplicates, **options)
