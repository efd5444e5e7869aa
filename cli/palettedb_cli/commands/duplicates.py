"""palettedb duplicates, choose and restore"""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from palettedb_cli import group_output, ray_duplicates
from palettedb_cli.arguments import AsJson, Filter, Location, json_object, open_database
from palettedb_cli.aside.restore import restore_all, undo_partial_moves
from palettedb_cli.csv_output import CsvFile, check_target
from palettedb_cli.data_sets import IdColumn, ParquetFile, PictureColumn, check_parquet, write_groups
from palettedb_cli.interrupts import cancelled_by_ctrl_c
from palettedb_cli.output import counted, note, progress_bar, say
from palettedb_core.api import PaletteDB
from palettedb_core.errors import CancelledError, InvalidArgumentError, NotFoundError
from palettedb_core.files import as_text
from palettedb_core.records import Progress
from palettedb_core.relations import DEFAULT_LEVEL, SAME, admits
from palettedb_core.results import DuplicateGroup
from palettedb_core.validation import check_verified_level

T = TypeVar("T")

DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Check and tell what would be moved, and move nothing.")
]


def duplicates(
    location: Annotated[
        str,
        typer.Argument(
            metavar="DB", help="A database folder, grpc://host:port, a data set or postgresql://..."
        ),
    ],
    where: Filter = None,
    level: Annotated[
        str,
        typer.Option(help="How far from its keeper a picture may be: identical, same, edited or related."),
    ] = DEFAULT_LEVEL,
    across: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Only groups whose members differ in it: leaks.")
    ] = None,
    prefer: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Take keepers from here.")
    ] = None,
    protect: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Nothing here is a spare.")
    ] = None,
    as_indexed: Annotated[
        bool, typer.Option("--as-indexed", help="Go by the records, without looking at the files.")
    ] = False,
    reviewed: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only what this list of the page's has is a spare.")
    ] = None,
    move_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Set the spares aside there.")
    ] = None,
    dry_run: DryRun = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Move at a level wider than same without asking.")
    ] = False,
    ray: Annotated[
        str | None,
        typer.Option(
            metavar="[ADDRESS]", help="Search a data set on this Ray.  [without ADDRESS: start one here]"
        ),
    ] = None,
    collection: Annotated[str | None, typer.Option(help="Its name in PostgreSQL.")] = None,
    picture_column: PictureColumn = None,
    id_column: IdColumn = None,
    parquet: ParquetFile = None,
    csv: CsvFile = None,
    as_json: AsJson = False,
) -> None:
    """List groups of copies, each with the file to keep and why. Deletes nothing."""
    from palettedb.duplicates.review import read_list, review
    from palettedb_cli.aside.quarantine import Outcome, Quarantine, check_folder
    from palettedb_cli.metadata_merge import MetadataMerger

    checked, matching = check_verified_level(level), json_object(where, "--where")
    check_target(csv, as_json)
    check_parquet(parquet, bool(csv or as_json))
    of_source = {"collection": collection, "picture_column": picture_column, "id_column": id_column}
    if ray_duplicates.is_for_ray(location, ray):
        if reviewed or move_to or dry_run or yes:
            raise InvalidArgumentError("a data set's rows are only listed; --move-to goes with a database")
        starts = {"prefer": list(map(as_text, prefer or ())), "protect": list(map(as_text, protect or ()))}
        options = {"level": checked, "across": across, "where": matching, **starts, **of_source}
        return ray_duplicates.run(location, ray or "", parquet, csv, as_json, **options)
    if any(each is not None for each in of_source.values()):
        raise InvalidArgumentError("--collection, --picture-column and --id-column do not go with a database")
    if (dry_run or yes) and not move_to:
        raise InvalidArgumentError("--dry-run and --yes go with --move-to")
    folder, listed = move_to and check_folder(move_to), read_list(reviewed) if reviewed else None
    if folder and not dry_run:
        undo_partial_moves(folder)
    outcomes: list[Outcome] = []
    interrupted, is_data = False, as_json or str(csv) == "-"
    with ExitStack() as stack:
        with open_database(location, readonly=True) as db, progress_bar() as show:
            if folder and not db.info().thumbnails:
                raise InvalidArgumentError("a collection without thumbnails records no files for --move-to")
            preferred, protected = (_folders(db, each or ()) for each in (prefer, protect))
            found = review(
                db,
                matching,
                checked,
                is_remote="://" in location,
                across=across,
                prefer=preferred,
                protect=protected,
                as_indexed=as_indexed,
                progress=show,
            )
            if across and not found.groups:
                group_output.note_one_value(db, across)
            found = found.with_companions() if folder and as_indexed else found
            found = found if listed is None else found.within(listed)
            writable = cache(lambda: stack.enter_context(open_database(location)))
            quarantine = folder and Quarantine(found, MetadataMerger(db, found, writable), folder, dry_run)
        group_output.note_left_out(found)
        if quarantine:
            if not (admits(SAME, checked) or dry_run or yes):
                _ask(found.groups, checked)
            outcomes, interrupted = _run_with_progress(
                quarantine.fill(), "setting aside", len(list(found.pairs()))
            )
    if parquet:
        write_groups(parquet, found.groups, across)
        say(f"{counted(len(found.groups), 'group')} of copies.")
    else:
        group_output.write(found, outcomes if folder else None, across, as_json, csv)
    group_output.print_dropped(found, listed or (), is_data)
    if folder:
        group_output.print_summary(found, outcomes, folder, dry_run, is_data)
    if interrupted or any(outcome.is_error for outcome in outcomes):
        raise typer.Exit(130 if interrupted else 1)


def _folders(db: PaletteDB, folders: Iterable[Path]) -> list[str]:
    """Folder options as paths or starts of ids. One that is neither is refused: it would protect nothing."""
    names = []
    for folder in folders:
        name = as_text(folder)
        begins_ids = next(db.ids(after=f"{name}/"), "").startswith(f"{name}/")
        if not (begins_ids or folder.exists()):
            raise NotFoundError(f"no such folder, on disk or among the ids: {name}")
        names += [as_text(os.path.realpath(folder))] * folder.exists() + [name] * begins_ids
    return names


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


def _run_with_progress(steps: Iterable[T], stage: str, total: int) -> tuple[list[T], bool]:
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
    done, interrupted = _run_with_progress(restore_all(folder, dry_run), "restoring", 0)
    problems = [each for each in done if each.problem]
    for path, problem in problems:
        say(f"Cannot restore {path}: {problem}.")
    say(f"{'Would restore' if dry_run else 'Restored'} {counted(len(done) - len(problems), 'file')}.")
    if interrupted or problems:
        raise typer.Exit(130 if interrupted else 1)
