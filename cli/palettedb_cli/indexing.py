"""palettedb index"""

import hashlib
import os
import re
import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from palettedb_cli import folders
from palettedb_cli.arguments import AsJson, Location, json_object, open_database
from palettedb_cli.output import counted, print_json, progress_bar, say
from palettedb_core import limits
from palettedb_core.api import PaletteDB
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import CancelledError, PictureError
from palettedb_core.inputs import read_file
from palettedb_core.records import Failure, IndexReport, Item, Metadata, Progress, same_metadata
from palettedb_core.validation import check_metadata

_ID_TAKEN = "id_taken"
_EXAMPLES = 5
_HEAD_BYTES = 4096
_HEADINGS = {
    "not_a_picture": "not a picture",
    "unsupported_format": "unsupported format",
    "too_large": "too large",
    "linked_folder": "link to a folder",
    _ID_TAKEN: "id taken by a different picture from another folder",
}


def index(
    location: Location,
    paths: Annotated[list[Path], typer.Argument(metavar="FOLDER...", help="Folders of pictures, or files.")],
    prefix: Annotated[str, typer.Option(help="Begin every id with this and a slash.")] = "",
    metadata: Annotated[str | None, typer.Option(metavar="JSON", help="Set these fields on each.")] = None,
    skip_copies: Annotated[bool, typer.Option("--skip-copies", help="Leave out copies.")] = False,
    replace_others: Annotated[
        bool, typer.Option("--replace", help="Replace pictures of the same id from other folders.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add the pictures in some folders. A rerun skips unchanged files.

    Ids are paths relative to the folder. With several folders, they begin with the folder's name.
    """
    sources = folders.sources(paths, prefix)
    fields = check_metadata(json_object(metadata, "--metadata"))
    passed_over: list[Failure] = []
    report = IndexReport()
    left_alone = 0
    interrupted = False
    with open_database(location, create=True) as db, progress_bar() as show:
        # Counted by a walk of its own, so that the names need not be held in memory.
        walks = (folders.walk(source, location, lambda failure: None) for source in sources)
        total = sum(1 for walk in walks for _ in walk) if sys.stderr.isatty() else 0

        def committed(so_far: IndexReport) -> None:
            nonlocal report
            report = so_far
            done = left_alone + report.indexed + len(report.failed) + len(report.skipped) + len(passed_over)
            show(Progress("indexing", min(done, total), total))

        def leave_alone() -> None:
            nonlocal left_alone
            left_alone += 1
            committed(report)

        committed(report)
        files = (file for source in sources for file in folders.walk(source, location, passed_over.append))
        try:
            with _cancelled_by_ctrl_c():
                report = db.index(
                    _items(db, _pictures(files, passed_over), fields, replace_others, leave_alone),
                    skip_copies=skip_copies,
                    replace_other_origins=replace_others,
                    progress=committed,
                )
        except (CancelledError, KeyboardInterrupt):
            interrupted = True
    report = IndexReport(
        left_alone + report.indexed,
        left_alone + report.unchanged,
        passed_over + report.failed,
        report.skipped,
    )
    if as_json:
        print_json(asdict(report))
    else:
        _sum_up(report, interrupted)
    if interrupted:
        raise typer.Exit(130)
    if not (report.indexed or report.skipped) or any(f.reason == _ID_TAKEN for f in report.failed):
        raise typer.Exit(1)


@contextmanager
def _cancelled_by_ctrl_c() -> Iterator[None]:
    """The first Ctrl-C stops between pictures, so that the summary is exact. A second one does not wait."""
    pressed = False

    def on_press(number: int, frame: object) -> None:
        nonlocal pressed
        if pressed:
            raise KeyboardInterrupt
        pressed = True

    before = signal.signal(signal.SIGINT, on_press)
    try:
        with cancellable(lambda: pressed):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


def _pictures(files: Iterable[folders.File], passed_over: list[Failure]) -> Iterator[folders.File]:
    """Judge each file by its first bytes, so that videos and archives are neither read nor uploaded."""
    from palettedb.pictures.formats import format_of

    for file in files:
        checkpoint()
        try:
            if os.path.isfile(file.path):
                with open(file.path, "rb") as start:
                    format_of(start.read(_HEAD_BYTES))
        except PictureError as error:
            passed_over.append(Failure(file.id, error.reason, f"{file.path!r} {error}"))
        except OSError as error:
            passed_over.append(
                Failure(file.id, "unreadable", f"{file.path!r} cannot be read: {error.strerror}")
            )
        else:
            yield file


def _items(
    db: PaletteDB,
    files: Iterable[folders.File],
    fields: Metadata,
    replacing: bool,
    leave_alone: Callable[[], None],
) -> Iterator[Item]:
    """Files carry no metadata, so a rerun must keep what has been stored since.

    An unchanged file gives no item at all, which could undo a change made before the next commit.
    """
    is_rerun = db.count() > 0
    for file in files:
        stored = db.get(file.id) if is_rerun and len(file.id.encode()) <= limits.ID_BYTES else None
        if stored is None:
            yield Item(file.id, file.path, fields, file.origin)
            continue
        same_file, same_folder = _digest(file) == stored.digest, file.origin == stored.origin
        kept = stored.metadata if same_file or same_folder or not replacing else {}
        metadata = {**kept, **fields}
        if same_file and same_folder and same_metadata(metadata, kept):
            leave_alone()
        else:
            yield Item(file.id, file.path, metadata, file.origin)


def _digest(file: folders.File) -> str | None:
    try:
        return hashlib.sha256(read_file(file.path) or b"").hexdigest()
    except PictureError:  # indexing it will say why
        return None


def _sum_up(report: IndexReport, interrupted: bool) -> None:
    say(f"Indexed {counted(report.indexed - report.unchanged, 'picture')}; {report.unchanged:,} unchanged.")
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
        for failure in failures[:_EXAMPLES]:
            say(f"  {failure.id if reason in ('not_a_picture', 'unsupported_format') else failure.message}")
        if len(failures) > _EXAMPLES:
            say(f"  and {len(failures) - _EXAMPLES:,} more, which --json lists")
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
