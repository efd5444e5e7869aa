"""Everything that reaches the terminal. Ids, names and metadata pass through here as plain text."""

import json
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from palettedb_core.api import OnProgress
from palettedb_core.progress import FileProgress, watching
from palettedb_core.records import Progress

if TYPE_CHECKING:
    import rich.progress

_JOINERS = "\u200c\u200d"  # part of ordinary Persian and Indic spelling, and of emoji
_NAME = 40  # letters of a file's, beside its bar
_SILENT_SECONDS = 5.0


def plain(text: str) -> str:
    """Spell out line breaks, escape codes and whatever else a terminal would act on."""
    return "".join(
        letter
        if letter.isprintable() or letter in _JOINERS or unicodedata.category(letter) == "Zs"
        else ascii(letter)[1:-1]
        for letter in text
    )


def say(line: str = "") -> None:
    print(plain(line), flush=True)


def note(line: str) -> None:
    print(plain(line), file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns. No row wraps, so that an id can be copied whole."""
    from rich.cells import cell_len

    lines = [[plain(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


@contextmanager
def progress_bar_if_needed() -> Iterator[OnProgress]:
    """A progress bar that appears only at the first report."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar()))
        yield lambda progress: bar()(progress)


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """A bar on standard error, if that is a terminal, and under it one for each long file under way."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return
    with _bars() as bars, watching(_FileBars(bars).show):
        task = bars.add_task("starting", total=None, count="")

        def show(progress: Progress) -> None:
            best = "" if progress.fitness is None else f" (best {progress.fitness:.3f})"
            stage, count = plain(progress.stage) + best, f"{progress.done}/{progress.total}"
            bars.update(task, description=stage, completed=progress.done, total=progress.total, count=count)

        yield show


@contextmanager
def file_bars() -> Iterator[None]:
    """The bars of long files alone. A search by a still shows, and loads, nothing."""
    with ExitStack() as stack:
        if sys.stderr.isatty():
            bars = cache(lambda: _FileBars(stack.enter_context(_bars())))
            stack.enter_context(watching(lambda progress: bars().show(progress)))
        yield


def _bars() -> "rich.progress.Progress":
    from rich import progress as bars
    from rich.console import Console

    label, count = (
        bars.TextColumn(it, markup=False) for it in ("{task.description}", "{task.fields[count]}")
    )
    columns = (label, bars.BarColumn(), count, bars.TimeRemainingColumn())
    return bars.Progress(*columns, console=Console(stderr=True), transient=True)


class _FileBars:
    """A bar lasts for one stage of one file. One that has gone silent, as on a failure, makes way."""

    def __init__(self, bars: "rich.progress.Progress") -> None:
        self._bars = bars
        self._shown: dict[tuple[str, str], tuple[rich.progress.TaskID, float]] = {}

    def show(self, progress: FileProgress) -> None:
        key, now = (progress.name, progress.stage), time.monotonic()
        if progress.done < progress.total:
            name = progress.name if len(progress.name) <= _NAME else f"...{progress.name[3 - _NAME :]}"
            label, count = plain(f"{progress.stage} {name}"), f"{progress.done / progress.total:.0%}"
            task = self._shown[key][0] if key in self._shown else self._bars.add_task(label, count=count)
            self._bars.update(task, completed=progress.done, total=progress.total, count=count)
            self._shown[key] = task, now
        for each, (task, heard) in list(self._shown.items()):
            if (each == key and progress.done == progress.total) or now > heard + _SILENT_SECONDS:
                self._bars.remove_task(task)
                del self._shown[each]
