"""The summary of a run of `index`."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from palettedb_cli.folder_diff import FolderDiff
from palettedb_cli.output import counted, say
from palettedb_cli.picture_files import how_to_install
from palettedb_core.records import Failure, IndexReport
from palettedb_datasets.names import PARQUET, TAR, ZIP, kind_of

ID_TAKEN = "id_taken"
_EXAMPLES = 5
_HEADINGS = {
    "not_a_picture": "not a picture",
    "unsupported_format": "unsupported format",
    "too_large": "too large",
    "linked_folder": "link to a folder",
    "bin": "recycle bin",
    "thumbnails": "folder of thumbnails",
    "set_aside": "folder of files set aside",
    ID_TAKEN: "id taken by a different picture from another folder",
}


def file_changes(diff: FolderDiff | None) -> dict[str, list[Any]]:
    """What became of the files that were not where their records said, as --json gives it."""
    moved, missing, unreachable = (diff.moved, diff.missing, diff.unreachable) if diff else ([], [], [])
    return {
        "moved": [{"id": old.id, "to": to.id} for old, to in moved],
        "missing": [each.id for each in missing],
        "unreachable": [each.id for each in unreachable],
        "merged": [each._asdict() for each in (diff.merges if diff else ())],
    }


def print_file_changes(changes: Mapping[str, list[Any]], pruned: bool, can_prune: bool, noun: str) -> None:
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
            say(heading.format(counted(len(lines), noun)))
            _list_some(lines)
    if can_prune and not pruned and (moved or changes["missing"]):
        say(f"Add --prune to follow the moves and drop the records of missing {noun}s.")


def _list_some(lines: Sequence[str]) -> None:
    for line in lines[:_EXAMPLES]:
        say(f"  {line}")
    if len(lines) > _EXAMPLES:
        say(f"  and {len(lines) - _EXAMPLES:,} more, which --json lists")


def print_summary(report: IndexReport, interrupted: bool, noun: str, are_files: bool = True) -> None:
    say(f"Indexed {counted(report.indexed - report.unchanged, noun)}; {report.unchanged:,} unchanged.")
    if report.replaced:
        say(f"Replaced {counted(report.replaced, f'different {noun}')} of the same id.")
    if report.skipped:
        say(f"Skipped {len(report.skipped):,} as copies:")
        for skipped in report.skipped:
            say(f"  {skipped.id} is a copy of {skipped.copy_of}")
    _print_failures(report.failed, are_files)
    if has_taken_ids := any(each.reason == ID_TAKEN for each in report.failed):
        say("To keep both, index with --prefix NAME. To overwrite the stored ones, add --replace.")
    if interrupted:
        say("Interrupted. Run the same command again to resume.")
    elif not (report.indexed or report.skipped or has_taken_ids):
        say(f"No {noun} was indexed.")


def _print_failures(failed: Sequence[Failure], are_files: bool) -> None:
    """Files that are no pictures are told by their kinds. A row is told with its place."""
    by_reason = defaultdict(list)
    for failure in failed:
        by_reason[failure.reason].append(failure)
    for reason, failures in sorted(by_reason.items()):
        heading = f"Skipped {len(failures):,}, {_HEADINGS.get(reason, reason.replace('_', ' '))}"
        if is_by_kind := are_files and reason in ("not_a_picture", "unsupported_format"):
            kinds = Counter(map(_kind, failures)).most_common(4 * _EXAMPLES)
            heading += f" ({', '.join(f'{count:,} {kind}' for kind, count in kinds)})"
        say(f"{heading}:")
        _list_some([failure.id if is_by_kind else failure.message for failure in failures])
    for advice in sorted(set(filter(None, map(how_to_install, failed)))):
        say(advice)
    if are_files and any(kind_of(each.id) in (PARQUET, TAR, ZIP) for each in failed):
        say("To index the pictures in a Parquet file or an archive, give it alone.")


def _kind(failure: Failure) -> str:
    """The format that the decoder recognised, or else the file's extension."""
    named = re.search(r"unsupported format, ([\w ]+);[^;]*$", failure.message)
    return named[1] if named else Path(failure.id).suffix.lower() or "with no extension"
