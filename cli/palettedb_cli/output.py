"""Everything that reaches the terminal. Ids, names and metadata pass through here as plain text."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

from palettedb_core.api import OnProgress
from palettedb_core.records import Progress

_JOINERS = "\u200c\u200d"  # part of ordinary Persian and Indic spelling, and of emoji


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
    """A bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return

    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = (label, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def show(progress: Progress) -> None:
            best = "" if progress.fitness is None else f" (best {progress.fitness:.3f})"
            stage = plain(progress.stage) + best
            bar.update(task, description=stage, completed=progress.done, total=progress.total)

        yield show
