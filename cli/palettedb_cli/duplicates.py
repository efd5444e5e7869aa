"""palettedb duplicates, choose and restore"""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from palettedb_cli import disk
from palettedb_cli.arguments import AsJson, Filter, Location, json_object, open_database
from palettedb_cli.aside.restoring import restore_all
from palettedb_cli.aside.setting import Outcome, check_folder, set_aside
from palettedb_cli.csv_output import CsvFile, check_target, write_csv
from palettedb_cli.interrupting import cancelled_by_ctrl_c
from palettedb_cli.output import counted, note, print_json, print_table, progress_bar, say
from palettedb_core.api import PaletteDB, Where
from palettedb_core.batches import batched
from palettedb_core.errors import CancelledError, InvalidArgumentError, NotFoundError
from palettedb_core.files import as_text
from palettedb_core.reasons import REASONS
from palettedb_core.records import Progress
from palettedb_core.relations import DEFAULT_LEVEL, SAME, admits
from palettedb_core.results import DuplicateGroup, Member
from palettedb_core.validation import check_verified_level

T = TypeVar("T")

DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Check and tell what would be moved, and move nothing.")
]
_COLUMNS = ("id", "relation", "path", "width", "height", "file_size", "format", "reason")


def duplicates(
    location: Location,
    where: Filter = None,
    level: Annotated[
        str,
        typer.Option(help="How far from its keeper a picture may be: identical, same, edited or related."),
    ] = DEFAULT_LEVEL,
    prefer: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Take keepers from here.")
    ] = None,
    protect: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Nothing here is a spare.")
    ] = None,
    as_indexed: Annotated[
        bool, typer.Option("--as-indexed", help="Go by the records, without looking at the files.")
    ] = False,
    move_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Set the spares aside there.")
    ] = None,
    dry_run: DryRun = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Move at a level wider than same without asking.")
    ] = False,
    csv: CsvFile = None,
    as_json: AsJson = False,
) -> None:
    """List groups of copies, each with the file to keep and why. Deletes nothing."""
    checked, matching = check_verified_level(level), json_object(where, "--where")
    check_target(csv, as_json)
    if (dry_run or yes) and not move_to:
        raise InvalidArgumentError("--dry-run and --yes go with --move-to")
    folder = move_to and check_folder(move_to)
    with open_database(location, readonly=True) as db, progress_bar() as show:
        preferred, protected = (_folders(db, each or ()) for each in (prefer, protect))
        unfit = None if as_indexed else _unfit(db, matching, "://" in location)
        groups = db.duplicates(
            matching, checked, prefer=preferred, protect=protected, exclude=unfit or (), progress=show
        )
        if groups and unfit is not None:
            from palettedb_cli.second_look import reranked

            groups = reranked(db, groups, show)
        digests = {
            each.id: each.digest for each in db.files(chain(*(g.ids for g in groups)) if folder else ())
        }
    outcomes: dict[str, Outcome] = {}
    interrupted = False
    if folder:
        if not (admits(SAME, checked) or dry_run or yes):
            _ask(groups, checked)
        total = sum(len(group.ids) - 1 for group in groups)
        done, interrupted = _gathered(set_aside(groups, digests, folder, dry_run), "setting aside", total)
        outcomes = {outcome.spare.id: outcome for outcome in done}
    if as_json:
        print_json([_as_object(group, outcomes) for group in groups])
    elif csv:
        _write(csv, groups, outcomes)
    else:
        _print(groups)
    if folder:
        _sum_up(list(outcomes.values()), folder, dry_run, is_data=as_json or str(csv) == "-")
    if interrupted or any(outcome.is_error for outcome in outcomes.values()):
        raise typer.Exit(130 if interrupted else 1)


def _folders(db: PaletteDB, folders: Iterable[Path]) -> list[str]:
    """A mistyped folder would protect nothing. One that is not on this machine may be the start of ids."""
    names = []
    for folder in folders:
        name = as_text(folder)
        begins_ids = next(db.ids(after=f"{name}/"), "").startswith(f"{name}/")
        if not (begins_ids or folder.exists()):
            raise NotFoundError(f"no such folder, on disk or among the ids: {name}")
        names += [as_text(os.path.realpath(folder))] * folder.exists() + [name] * begins_ids
    return names


def _unfit(db: PaletteDB, where: Where | None, is_remote: bool) -> dict[str, str] | None:
    """None if the files are on another machine, or were only ever uploads."""
    files = [each for ids in batched(db.ids(where), most=1000) for each in db.files(ids)]
    faults, found = disk.unfit(files)
    if faults and not found and (is_remote or not any(each.origin for each in files)):
        note("None of the files is on this machine, so the groups go by the records alone.")
        return None
    if faults:
        causes = ", ".join(f"{count:,} {fault}" for fault, count in Counter(faults.values()).most_common())
        note(f"Left out {counted(len(faults), 'file')} ({causes}). Run `index --prune` to catch up.")
    return faults


def _ask(groups: Sequence[DuplicateGroup], level: str) -> None:
    if not (different := sum(not admits(SAME, each.relation) for group in groups for each in group.members)):
        return
    warning = f"At the level {level}, {counted(different, 'spare')} would go though visibly different"
    print(f"{warning}. Move them? [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        answer = sys.stdin.readline() if sys.stdin else ""
    except OSError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        note("")
        raise InvalidArgumentError("nothing was moved; see them with --dry-run, and agree with --yes")


def _gathered(steps: Iterable[T], stage: str, total: int) -> tuple[list[T], bool]:
    """What was done, and whether Ctrl-C stopped it."""
    done: list[T] = []
    try:
        with progress_bar() as show, cancelled_by_ctrl_c():
            for step in steps:
                done.append(step)
                show(Progress(stage, len(done), max(total, len(done))))
    except CancelledError:
        note("Interrupted. Run the same command again to resume.")
        return done, True
    return done, False


def _fate(member: Member, outcomes: dict[str, Outcome]) -> dict[str, str]:
    outcome = outcomes.get(member.id, Outcome(member))
    return {"moved_to": outcome.to, "problem": outcome.problem} if outcomes else {}


def _as_object(group: DuplicateGroup, outcomes: dict[str, Outcome]) -> dict[str, object]:
    members = [asdict(each) | _fate(each, outcomes) for each in group.members]
    return {"keeper": group.keeper, "ids": group.ids, "reasons": group.reasons, "members": members}


def _write(file: Path, groups: Sequence[DuplicateGroup], outcomes: dict[str, Outcome]) -> None:
    rows = (
        (
            number,
            "spare" if place else "keep",
            *(getattr(each, name) for name in _COLUMNS),
            *_fate(each, outcomes).values(),
        )
        for number, group in enumerate(groups, 1)
        for place, each in enumerate(group.members)
    )
    write_csv(file, ("group", "role", *_COLUMNS, *(("moved_to", "problem") if outcomes else ())), rows)


def _print(groups: Sequence[DuplicateGroup]) -> None:
    rows = [
        (
            str(number),
            each.relation if place else "keep",
            each.id,
            f"{each.width} x {each.height}",
            f"{each.format} {-(-each.file_size // 1000):,} kB" if each.file_size else "",
            REASONS.get(each.reason, each.reason),
        )
        for number, group in enumerate(groups, 1)
        for place, each in enumerate(group.members)
    ]
    if rows:
        print_table(("Group", "", "Id", "Pixels", "File", "The keeper"), rows)
    say(f"{counted(len(groups), 'group')} of copies.")


def _sum_up(outcomes: Sequence[Outcome], folder: Path, dry_run: bool, is_data: bool) -> None:
    tell = note if is_data else say
    for spare, to, _, problem, _ in outcomes:
        if to and dry_run and not is_data:
            tell(f"Would move {spare.path} to {to}")
        if problem:
            tell(f"{'Moved' if to else 'Left'} {spare.path or spare.id}{', but' if to else ':'} {problem}.")
    moved = [outcome for outcome in outcomes if outcome.to]
    sidecars = sum(outcome.sidecars for outcome in moved)
    verb = "Would move" if dry_run else "Moved"
    what = counted(len(moved), "spare") + (f" and {counted(sidecars, 'sidecar')}" if sidecars else "")
    tell(f"{verb} {what} to {as_text(folder)}; left {len(outcomes) - len(moved):,}.")
    if moved and not dry_run:
        tell("`palettedb restore` on that folder puts them back. `index --prune` drops their records.")


def choose(
    location: Location,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Stored pictures.")],
    keep: Annotated[bool, typer.Option("--keep", help="Each is the keeper of its group.")] = False,
    apart: Annotated[bool, typer.Option("--not-duplicates", help="These never share a group.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Drop the earlier choices for these.")] = False,
) -> None:
    """Overrule `duplicates`. A choice lasts until the picture's content changes."""
    if not (keep or apart or forget):
        raise InvalidArgumentError("give --keep, --not-duplicates or --forget")
    ids = list(map(as_text, ids))
    with open_database(location) as db:
        db.choose(keep=ids * keep, apart=ids * apart, forget=ids * forget)
    say(f"{'Stored' if keep or apart else 'Forgot'} the choices for {counted(len(ids), 'picture')}.")


def restore(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="As given to duplicates --move-to.")],
    dry_run: DryRun = False,
) -> None:
    """Put back the files that were set aside in a folder. Overwrites nothing."""
    done, interrupted = _gathered(restore_all(folder, dry_run), "restoring", 0)
    problems = [each for each in done if each.problem]
    for path, problem in problems:
        say(f"Cannot restore {path}: {problem}.")
    say(f"{'Would restore' if dry_run else 'Restored'} {counted(len(done) - len(problems), 'file')}.")
    if interrupted or problems:
        raise typer.Exit(130 if interrupted else 1)
