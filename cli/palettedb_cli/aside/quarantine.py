"""Moves the spares of a review into a folder. Just before each goes, its files may still object."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from palettedb.companions.folders import Companions
from palettedb.duplicates.objections import Indexed, as_indexed, objection_of_files
from palettedb.duplicates.review import Review
from palettedb_cli.aside.drives import folder_inodes
from palettedb_cli.aside.journal import Entry, Journal
from palettedb_cli.aside.restore import restore_set
from palettedb_cli.aside.safe_move import make_folder, move
from palettedb_cli.metadata_merge import MetadataMerger
from palettedb_core.cancellation import checkpoint
from palettedb_core.disk import JOURNAL, digest_of
from palettedb_core.errors import InvalidArgumentError, PictureError
from palettedb_core.files import as_text, file_at, on_disk
from palettedb_core.results import Member


class Outcome(NamedTuple):
    """What became of a spare. `to` is empty if it stayed, and `problem` says why."""

    spare: Member
    to: str = ""
    companions: tuple[str, ...] = ()
    problem: str = ""
    is_error: bool = False


def check_folder(folder: Path) -> Path:
    """The resolved --move-to folder. It may hold no other files, since a walk will leave it out."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InvalidArgumentError(f"{folder} is not a folder")
    is_in_use = folder.is_dir() and not (folder / JOURNAL).exists()
    if is_in_use and any(path.is_file() and path.name[0] != "." for path in folder.rglob("*")):
        raise InvalidArgumentError(f"{folder} holds other files; give --move-to a new or empty folder")
    return folder.resolve()


class Quarantine:
    """The folder for spares. It mirrors the library, from the deepest folder that holds every group."""

    def __init__(self, review: Review, merger: MetadataMerger, folder: Path, dry_run: bool) -> None:
        self._pairs, self._merger = list(review.pairs()), merger
        self._folder, self._dry_run, self._journal = folder, dry_run, Journal(folder)
        folders = [os.path.dirname(on_disk(each.path)) for pair in self._pairs for each in pair]
        self._root = os.path.commonpath([each for each in folders if os.path.isabs(each)] or ["/"])
        self._listed = {path for paths in review.companions.values() for path in paths}
        self._beside, self._gone, self._taken = Companions(), set[Path](), {JOURNAL}

    def fill(self) -> Iterator[Outcome]:
        with ExitStack() as stack:
            if self._pairs and not self._dry_run:
                make_folder(self._folder)
                stack.enter_context(self._journal.locked())
            self._taken.update(entry.target for entries in self._journal.sets() for entry in entries)
            for keeper, spare in self._pairs:
                checkpoint()
                try:
                    yield self._set_aside(keeper, spare)
                except OSError as error:
                    yield Outcome(spare, problem=f"it cannot be moved: {error.strerror}", is_error=True)

    def _set_aside(self, keeper: Member, spare: Member) -> Outcome:
        if problem := self._objection(keeper, spare):
            return Outcome(spare, problem=problem)
        picture = Path(on_disk(spare.path))
        companions = self._beside.leaving_with(picture, self._gone)
        if new := [path for path in companions if as_text(path) not in self._listed]:
            return Outcome(spare, problem=f"its companion {as_text(new[0].name)} was not listed")
        if not self._dry_run and (problem := self._merger.merge(keeper, spare)):
            return Outcome(spare, problem=problem, is_error=True)
        sources = [picture, *companions]
        targets = self._free_names([os.path.relpath(path, self._root) for path in sources])
        if not self._dry_run:
            self._move(keeper, spare, sources, targets)
        self._gone.update(sources)
        return Outcome(spare, as_text(self._folder / targets[0]), tuple(map(as_text, companions)))

    def _objection(self, keeper: Member, spare: Member) -> str:
        if not (keeper.path and spare.path):
            pathless = "it" if keeper.path else "the keeper"
            return f"the database has no path for {pathless}; index its folder again"
        paths = Path(on_disk(keeper.path)), Path(on_disk(spare.path))
        if any(path.resolve().is_relative_to(self._folder) for path in paths):
            return f"it or its keeper is already in {self._folder}"
        before = list(map(file_at, paths))
        try:
            with as_indexed(Indexed.of(keeper), "the keeper"), as_indexed(Indexed.of(spare), "it"):
                pass
        except PictureError as error:
            return str(error)
        if found := objection_of_files(keeper, spare, self._beside):
            return found
        return "" if list(map(file_at, paths)) == before else "one of the two changed during the check"

    def _move(self, keeper: Member, spare: Member, sources: list[Path], targets: list[str]) -> None:
        """Move a spare and its companions: all of them or none."""
        device, inodes = sources[0].stat().st_dev, folder_inodes(sources[0])
        entries = [
            Entry(
                str(source),
                target,
                device,
                keeper.path,
                source != sources[0],
                digest_of(source) or "",
                inodes,
            )
            for source, target in zip(sources, targets, strict=True)
        ]
        self._journal.add(entries, self._merger.metadata_of(spare))
        try:
            for source, target in zip(sources, targets, strict=True):
                move(source, self._folder / target)
        except OSError:
            with suppress(OSError):
                restore_set(entries, self._folder, dry_run=False)
            raise

    def _free_names(self, names: list[str]) -> list[str]:
        """The names, all under a numbered folder if one is taken, so that a sidecar keeps its picture's."""
        choices = ([name if number == 1 else f"{number}/{name}" for name in names] for number in count(1))
        free = next(each for each in choices if not any(map(self._is_taken, each)))
        self._taken.update(free)
        return free

    def _is_taken(self, name: str) -> bool:
        return name in self._taken or os.path.lexists(self._folder / name)
