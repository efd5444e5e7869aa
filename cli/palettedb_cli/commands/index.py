"""palettedb index"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from palettedb_cli import folders, picture_files
from palettedb_cli.arguments import AsJson, Location, json_object, open_database
from palettedb_cli.catalogue.reader import read_catalogue
from palettedb_cli.companions import note_companions
from palettedb_cli.folder_diff import FolderDiff
from palettedb_cli.interrupts import cancelled_by_ctrl_c
from palettedb_cli.output import counted, print_json, progress_bar, say
from palettedb_core.api import PaletteDB
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import CancelledError, InvalidArgumentError, unless_damaged
from palettedb_core.records import Failure, IndexReport, Item, Progress, same_metadata
from palettedb_core.validation import check_changes, check_skip_copies, merge_metadata

_ID_TAKEN = "id_taken"
_EXAMPLES = 5
_HEADINGS = {
    "not_a_picture": "not a picture",
    "unsupported_format": "unsupported format",
    "too_large": "too large",
    "linked_folder": "link to a folder",
    "bin": "recycle bin",
    "thumbnails": "folder of thumbnails",
    "set_aside": "folder of files set aside",
    _ID_TAKEN: "id taken by a different picture from another folder",
}


def index(
    location: Location,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[FOLDER]...", help="Folders of pictures, or files.")
    ] = None,
    prefix: Annotated[str, typer.Option(help="Begin every id with this and a slash.")] = "",
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="JSON", help="Set these fields on each.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Follow moved files, and drop the records of removed ones.")
    ] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A catalogue with id, path and metadata columns.")
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Keep this column of --csv as text.")
    ] = None,
    skip_copies: Annotated[bool, typer.Option("--skip-copies", help="Leave out copies.")] = False,
    level: Annotated[
        str | None, typer.Option(help="What --skip-copies leaves out: identical, same, edited or related.")
    ] = None,
    among: Annotated[
        list[str] | None, typer.Option(metavar="JSON", help="A filter for what --skip-copies compares with.")
    ] = None,
    replace_others: Annotated[
        bool, typer.Option("--replace", help="Replace pictures of the same id from other folders.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add the pictures in some folders. A rerun skips unchanged files, and reports moved and missing ones.

    Ids are paths relative to the folder. With several folders, they begin with the folder's name.
    """
    if bool(paths) == bool(csv):
        raise typer.BadParameter("give either FOLDER or --csv FILE")
    if (prune and csv) or (text and not csv):
        raise InvalidArgumentError("--prune goes with folders, and --text with --csv")
    if (level or among) and not skip_copies:
        raise InvalidArgumentError("--level and --among go with --skip-copies")
    sources = folders.sources(paths or (), prefix)
    catalogue = csv and read_catalogue(csv, prefix, text or ())
    fields = check_changes(json_object(metadata, "--metadata"))
    compared_with = json_object(among, "--among")
    skip_level = check_skip_copies(level or skip_copies, compared_with)
    passed_over: list[Failure] = []
    report, diff, left_alone, interrupted = IndexReport(), None, 0, False

    def fields_of(id: str) -> Mapping[str, Any]:
        return {**catalogue.fields[id], **fields} if catalogue else fields

    with open_database(location, create=True) as db, progress_bar() as show:

        def committed(so_far: IndexReport) -> None:
            nonlocal report
            report = so_far
            done = report.indexed + len(report.failed) + len(report.skipped) + len(passed_over) - hidden
            show(Progress("indexing", min(done, len(files)), len(files)))

        try:
            with cancelled_by_ctrl_c():
                if catalogue:
                    files, left_alone = _due_in_catalogue(db, catalogue.files, fields_of)
                else:
                    diff = FolderDiff(db, sources, location, passed_over.append)
                    files, left_alone = _due_in_folders(db, diff, prune, fields)
                if skip_level:  # no file is to be skipped for a link to it
                    files.sort(key=lambda file: os.path.islink(file.path))
                hidden = len(passed_over)
                committed(report)
                report = db.index(
                    _items(db, files, fields_of, passed_over, bool(catalogue)),
                    skip_copies=skip_level or False,
                    among=compared_with,
                    merge_metadata=True,
                    replace_other_origins=replace_others,
                    progress=committed,
                )
                note_companions(db, _ids_with_neighbours(diff, files, passed_over, prune))
        except (CancelledError, KeyboardInterrupt):
            interrupted = True
    report = IndexReport(
        left_alone + report.indexed,
        left_alone + report.unchanged,
        passed_over + report.failed,
        report.skipped,
        report.replaced + (diff.replaced if diff else 0),
    )
    changes = _file_changes(None if interrupted else diff)
    if as_json:
        print_json(asdict(report) | changes | {"pruned": prune and not interrupted})
    else:
        _print_summary(report, interrupted)
        _print_file_changes(changes, prune, bool(diff and diff.has_stale_records))
        if catalogue and catalogue.kinds:
            say(f"Columns: {', '.join(f'{name} ({kind})' for name, kind in catalogue.kinds.items())}.")
    if interrupted:
        raise typer.Exit(130)
    if not (report.indexed or report.skipped) or any(f.reason == _ID_TAKEN for f in report.failed):
        raise typer.Exit(1)


def _due_in_catalogue(
    db: PaletteDB, files: Sequence[folders.FoundFile], fields_of: Callable[[str], Mapping[str, Any]]
) -> tuple[list[folders.FoundFile], int]:
    """The catalogue's files that have to be indexed, and how many need nothing."""
    stamps = db.stamps(files[0].origin)
    due = [
        file
        for file in files
        if not (stamps.get(file.id) == file.stamp != "" and _has_fields(db, file.id, fields_of(file.id)))
    ]
    return due, len(files) - len(due)


def _due_in_folders(
    db: PaletteDB, diff: FolderDiff, prune: bool, fields: Mapping[str, Any]
) -> tuple[list[folders.FoundFile], int]:
    diff.find_moves(thorough=prune)
    if prune:
        diff.prune()
    else:
        diff.mark_stale()
    lacking = {id for id in diff.unchanged if not _has_fields(db, id, fields)} if fields else set()
    seen = set(diff.fresh)
    again = [file for file in (diff.files() if lacking else ()) if file.id in lacking and file not in seen]
    return again + diff.fresh, len(diff.unchanged) - len(lacking)


def _ids_with_neighbours(
    diff: FolderDiff | None, files: Sequence[folders.FoundFile], passed_over: Sequence[Failure], prune: bool
) -> list[str]:
    """The ids whose companions may have changed. Only a prune looks where none is left."""
    ids = [file.id for file in files]
    if not diff:
        return ids
    places = {failure.id.rpartition("/")[0] for failure in passed_over}
    if not (prune or places):
        return []
    return [id for id in (*ids, *diff.unchanged) if prune or id.rpartition("/")[0] in places]


def _has_fields(db: PaletteDB, id: str, fields: Mapping[str, Any]) -> bool:
    checkpoint()
    with unless_damaged():
        if record := db.get(id):
            stored = {name: record.metadata.get(name) for name in fields}
            return same_metadata(merge_metadata({}, stored), merge_metadata({}, fields))
    return False


def _items(
    db: PaletteDB,
    files: Sequence[folders.FoundFile],
    fields_of: Callable[[str], Mapping[str, Any]],
    passed_over: list[Failure],
    are_listed: bool,
) -> Iterator[Item]:
    for file in picture_files.pictures(files, passed_over):
        if isinstance(item := picture_files.item_of(db, file, fields_of(file.id), are_listed), Failure):
            passed_over.append(item)
        else:
            yield item


def _file_changes(diff: FolderDiff | None) -> dict[str, list[Any]]:
    moved, missing, unreachable = (diff.moved, diff.missing, diff.unreachable) if diff else ([], [], [])
    return {
        "moved": [{"id": old.id, "to": to.id} for old, to in moved],
        "missing": [each.id for each in missing],
        "unreachable": [each.id for each in unreachable],
        "merged": [each._asdict() for each in (diff.merges if diff else ())],
    }


def _print_file_changes(changes: Mapping[str, list[Any]], pruned: bool, can_prune: bool) -> None:
    moved = [f"{each['id']} is now {each['to']}" for each in changes["moved"]]
    merged = [f"{each['id']} into {each['into']}" for each in changes["merged"] if not each["problem"]]
    unmerged = [f"{each['id']}: {each['problem']}" for each in changes["merged"] if each["problem"]]
    kinds = (
        (moved, "Followed {} that moved:" if pruned else "{} moved:"),
        (changes["missing"], "Dropped the records of {} now missing:" if pruned else "{} missing:"),
        (merged, "Merged the metadata of {} into that of a copy:"),
        (unmerged, "Kept the records of {} now missing:"),
        (changes["unreachable"], "Kept the records of {} whose folder is empty, unmounted or unreadable:"),
    )
    for lines, heading in kinds:
        if lines:
            say(heading.format(counted(len(lines), "file")))
            _list_some(lines)
    if can_prune and (moved or changes["missing"]):
        say("Add --prune to follow the moves and drop the records of missing files.")


def _list_some(lines: Sequence[str]) -> None:
    for line in lines[:_EXAMPLES]:
        say(f"  {line}")
    if len(lines) > _EXAMPLES:
        say(f"  and {len(lines) - _EXAMPLES:,} more, which --json lists")


def _print_summary(report: IndexReport, interrupted: bool) -> None:
    say(f"Indexed {counted(report.indexed - report.unchanged, 'picture')}; {report.unchanged:,} unchanged.")
    if report.replaced:
        say(f"Replaced {counted(report.replaced, 'different picture')} of the same id.")
    if report.skipped:
        say(f"Skipped {len(report.skipped):,} as copies:")
        for skipped in report.skipped:
            say(f"  {skipped.id} is a copy of {skipped.copy_of}")
    by_reason = defaultdict(list)
    for failure in report.failed:
        by_reason[failure.reason].append(failure)
    for reason, failures in sorted(by_reason.items()):
        heading = f"Skipped {len(failures):,}, {_HEADINGS.get(reason, reason.replace('_', ' '))}"
        if reason in ("not_a_picture", "unsupported_format"):
            kinds = Counter(map(_kind, failures)).most_common(4 * _EXAMPLES)
            heading += f" ({', '.join(f'{count:,} {kind}' for kind, count in kinds)})"
        say(f"{heading}:")
        is_by_kind = reason in ("not_a_picture", "unsupported_format")
        _list_some([failure.id if is_by_kind else failure.message for failure in failures])
    if _ID_TAKEN in by_reason:
        say(
            "To keep both, index this folder with --prefix NAME. To overwrite the stored ones, add --replace."
        )
    if interrupted:
        say("Interrupted. Run the same command again to resume.")
    elif not (report.indexed or report.skipped or _ID_TAKEN in by_reason):
        say("No picture was indexed.")


def _kind(failure: Failure) -> str:
    """The format that the decoder recognised, or else the file's extension."""
    named = re.search(r"unsupported format, ([\w ]+);[^;]*$", failure.message)
    return named[1] if named else Path(failure.id).suffix.lower() or "with no extension"
