"""Puts back what was set aside. It needs no database, and may be stopped and run again."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from palettedb_cli.aside.journal import Entry, Journal
from palettedb_cli.aside.moving import move, partial_of, sync
from palettedb_cli.disk import digest_of, nearest_folder
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import NotFoundError
from palettedb_core.files import as_text


class Restored(NamedTuple):
    path: str
    problem: str = ""


def restore_all(folder: Path, dry_run: bool) -> Iterator[Restored]:
    """The last move first. The journal goes once nothing that it names is left in the folder."""
    if not (journal := Journal(folder)).path.is_file():
        raise NotFoundError(f"nothing is set aside in {folder}: it has no {journal.path.name}")
    with journal.locked():
        entries = journal.entries()
        for entry in reversed(entries):
            checkpoint()
            try:
                problem = _restore(entry, folder / entry.target, dry_run)
            except OSError as error:
                problem = f"it cannot be moved: {error.strerror}"
            if problem is not None:
                yield Restored(as_text(entry.source), problem)
        if dry_run:
            return
        for entry in entries:
            for emptied in Path(entry.target).parents[:-1]:
                with suppress(OSError):
                    (folder / emptied).rmdir()
        if not any(os.path.lexists(folder / entry.target) for entry in entries):
            journal.path.unlink()


def _restore(entry: Entry, aside: Path, dry_run: bool) -> str | None:
    """Empty if it is back, the problem if it is not, and None if there was nothing to do."""
    home = Path(entry.source)
    for partial in () if dry_run else map(partial_of, (aside, home)):
        if os.path.lexists(partial):
            partial.unlink()
    if not os.path.lexists(aside):
        return None if os.path.lexists(home) else f"it is no longer at {as_text(aside)}"
    if os.path.lexists(home):
        is_twice = home.resolve() != aside.resolve() and not home.is_symlink()
        if not (is_twice and digest_of(home) == (digest_of(aside) or "")):
            return f"another file has its place, so it stays at {as_text(aside)}"
        if not dry_run:  # a move that was stopped half-way
            sync(home.parent)
            aside.unlink()
    elif not home.parent.is_dir() and os.stat(nearest_folder(entry.source)).st_dev != entry.device:
        return f"its drive seems not to be mounted; mount it, or make the folder {as_text(home.parent)}"
    elif not dry_run:
        move(aside, home)
    return ""
