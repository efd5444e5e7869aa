"""Moves the spares of some groups into a folder."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import NamedTuple

from palettedb_cli.aside.checking import objection
from palettedb_cli.aside.journal import Entry, Journal
from palettedb_cli.aside.moving import make_folder, move
from palettedb_cli.aside.sidecars import Sidecars
from palettedb_cli.folders import JOURNAL
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import as_text, on_disk
from palettedb_core.results import DuplicateGroup, Member


class Outcome(NamedTuple):
    """`to` is empty if the spare stayed. `problem` says why, or what went wrong with a sidecar."""

    spare: Member
    to: str = ""
    sidecars: int = 0
    problem: str = ""
    is_error: bool = False


def check_folder(folder: Path) -> Path:
    """A walk leaves out a folder with a journal, which must not hide pictures that were never set aside."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InvalidArgumentError(f"{folder} is not a folder")
    is_in_use = folder.is_dir() and not (folder / JOURNAL).exists()
    if is_in_use and any(path.is_file() and path.name[0] != "." for path in folder.rglob("*")):
        raise InvalidArgumentError(f"{folder} holds other files; give --move-to a new or empty folder")
    return folder.resolve()


def set_aside(
    groups: Sequence[DuplicateGroup], digests: Mapping[str, str], folder: Path, dry_run: bool
) -> Iterator[Outcome]:
    """The folder takes the shape of the library, from the deepest folder that holds every group."""
    folders = [os.path.dirname(on_disk(each.path)) for group in groups for each in group.members if each.path]
    root = os.path.commonpath([each for each in folders if os.path.isabs(each)] or ["/"])
    journal, sidecars = Journal(folder), Sidecars()
    with ExitStack() as stack:
        if groups and not dry_run:
            make_folder(folder)
            stack.enter_context(journal.locked())
        taken = {JOURNAL, *(entry.target for entry in journal.entries())}
        for keeper, spare in ((group.members[0], spare) for group in groups for spare in group.members[1:]):
            checkpoint()
            if problem := objection(keeper, spare, digests, folder):
                yield Outcome(spare, problem=problem)
                continue
            sources = [picture := Path(on_disk(spare.path))]
            moved: list[str] = []
            try:
                sources += sidecars.of(picture)
                targets = _free_names([os.path.relpath(path, root) for path in sources], folder, taken)
                taken.update(targets)
                if not dry_run:
                    device, pairs = picture.stat().st_dev, zip(sources, targets, strict=True)
                    journal.add([Entry(str(source), target, device, keeper.path) for source, target in pairs])
                for source, target in zip(sources, targets, strict=True):
                    if not dry_run:
                        move(source, folder / target)
                    moved.append(as_text(folder / target))
            except OSError as error:
                what = f"its sidecar {as_text(sources[len(moved)].name)}" if moved else "it"
                problem = f"{what} cannot be moved: {error.strerror}"
            yield Outcome(spare, "".join(moved[:1]), len(moved[1:]), problem or "", bool(problem))


def _free_names(names: list[str], folder: Path, taken: set[str]) -> list[str]:
    """Where one is taken, all go under a numbered folder, so that a sidecar keeps its picture's name."""
    choices = ([name if number == 1 else f"{number}/{name}" for name in names] for number in count(1))
    return next(each for each in choices if not any(n in taken or os.path.lexists(folder / n) for n in each))
