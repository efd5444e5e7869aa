"""Puts back what was set aside. It needs no database, and may be stopped and run again."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from palettedb_cli.aside.drives import is_mounted
from palettedb_cli.aside.journal import Entry, Journal
from palettedb_cli.aside.safe_move import move, partial_of, sync
from palettedb_core.cancellation import checkpoint
from palettedb_core.disk import digest_of, nearest_folder
from palettedb_core.errors import NotFoundError
from palettedb_core.files import as_text


class Restored(NamedTuple):
    path: str
    problem: str = ""


def restore_all(folder: Path, dry_run: bool) -> Iterator[Restored]:
    """Undo a folder's moves, the last first. The journal goes once nothing that it names is left."""
    if not (journal := Journal(folder)).path.is_file():
        raise NotFoundError(f"nothing is set aside in {folder}: it has no {journal.path.name}")
    with journal.locked():
        sets = journal.sets()
        for entries in reversed(sets):
            checkpoint()
            try:
                yield from restore_set(entries, folder, dry_run)
            except OSError as error:
                yield Restored(as_text(entries[0].source), f"it cannot be moved: {error.strerror}")
        if dry_run:
            return
        targets = [Path(entry.target) for entries in sets for entry in entries]
        for target in targets:
            for emptied in target.parents[:-1]:
                with suppress(OSError):
                    (folder / emptied).rmdir()
        if not any(os.path.lexists(folder / target) for target in targets):
            journal.path.unlink()


def undo_partial_moves(folder: Path) -> None:
    """Put back each picture that a killed run parted from a companion, so that they can go together."""
    if not (journal := Journal(folder)).path.is_file():
        return
    with journal.locked():
        sets = journal.sets()
        last = {entry.source: entry for entries in sets for entry in entries}
        for picture, *companions in sets:
            left = (each for each in companions if last[each.source] is each)
            if os.path.lexists(folder / picture.target) and any(
                digest_of(each.source) == each.digest for each in left
            ):
                restore_set([picture, *companions], folder, dry_run=False)


def restore_set(entries: Sequence[Entry], folder: Path, dry_run: bool) -> list[Restored]:
    """Put back a picture and its companions, all or none. The picture is the last to move."""
    places = [(entry, Path(entry.source), folder / entry.target) for entry in reversed(entries)]
    for _, home, aside in () if dry_run else places:
        for partial in filter(os.path.lexists, map(partial_of, (aside, home))):
            partial.unlink()
    due = [(entry, home, aside) for entry, home, aside in places if os.path.lexists(aside)]
    told = [
        Restored(as_text(home), f"it is no longer at {as_text(aside)}")
        for _, home, aside in places
        if not (os.path.lexists(aside) or os.path.lexists(home))
    ]
    if not due:
        return told
    if obstacle := _obstacle(entries, folder):
        return told + [
            Restored(as_text(home), f"{obstacle}, so it stays at {as_text(aside)}") for _, home, aside in due
        ]
    for _, home, aside in () if dry_run else due:
        if os.path.lexists(home):  # a move that was stopped half-way
            sync(home.parent)
            aside.unlink()
        else:
            move(aside, home)
    return told + [Restored(as_text(home)) for _, home, _ in due]


def _obstacle(entries: Sequence[Entry], folder: Path) -> str:
    picture = entries[0]
    if not (os.path.lexists(picture.source) or is_mounted(picture)):
        return f"its drive seems not to be mounted at or above {as_text(nearest_folder(picture.source))}"
    for entry in entries:
        home, aside = Path(entry.source), folder / entry.target
        if not os.path.lexists(home):
            continue
        if os.path.lexists(aside):
            is_twice = home.resolve() != aside.resolve() and not home.is_symlink()
            is_own = is_twice and digest_of(home) == (digest_of(aside) or "")
        else:  # companions must not join another picture, even if their own was deleted
            is_own = entry is not picture or entry.digest in ("", digest_of(home))
        if not is_own:
            place = "its place" if len(entries) == 1 else f"the place of {as_text(home.name)}"
            return f"another file has {place}"
    return ""
