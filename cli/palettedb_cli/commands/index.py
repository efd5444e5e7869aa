"""palettedb index"""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from palettedb_cli import folders, picture_files
from palettedb_cli.arguments import (
    AsJson,
    Features,
    Location,
    NoThumbnails,
    Schema,
    json_object,
    missing_feature,
    open_database,
    stored_features,
)
from palettedb_cli.catalogue.changes import Due, due_in_catalogue, has_fields, stored_record
from palettedb_cli.catalogue.reader import Catalogue, needs_hashes, open_table, read_catalogue
from palettedb_cli.commands.maintenance import print_info
from palettedb_cli.companions import note_companions
from palettedb_cli.data_sets import DataSet, IdColumn, PictureColumn, are_data_sets
from palettedb_cli.folder_diff import FolderDiff
from palettedb_cli.index_output import ID_TAKEN, file_changes, print_file_changes, print_summary
from palettedb_cli.interrupts import cancelled_by_ctrl_c
from palettedb_cli.output import note, print_json, progress_bar, say
from palettedb_core.api import OnProgress, PaletteDB
from palettedb_core.errors import CancelledError, InvalidArgumentError
from palettedb_core.files import as_text
from palettedb_core.records import Failure, IndexReport, Item, Progress
from palettedb_core.validation import check_changes, check_skip_copies
from palettedb_core.vectors import DEFAULT_MODEL

_STILLS = (".jpg", ".jpeg", ".png", ".heic", ".webp")  # most of a library


def index(
    location: Location,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...", help="Folders of pictures, files, or a data set's shards or URL."
        ),
    ] = None,
    prefix: Annotated[str, typer.Option(help="Begin every id with this and a slash.")] = "",
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="JSON", help="Set these fields on each.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Follow moved files, and drop the records of removed ones.")
    ] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A catalogue: id, path or pdq, and metadata.")
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Keep this column of --csv as text.")
    ] = None,
    picture_column: PictureColumn = None,
    id_column: IdColumn = None,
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
    features: Features = None,
    no_thumbnails: NoThumbnails = False,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="[NAME]",
            help=f"Search by meaning, with a Hugging Face name or a folder.  [without NAME: {DEFAULT_MODEL}]",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add the pictures in some folders, or in a data set.

    A rerun skips unchanged files, and reports moved and missing ones.
    Ids are paths relative to the folder. With several folders, they begin with the folder's name.
    """
    if model is not None and not (paths or csv):
        with open_database(location, create=Schema.of(features, no_thumbnails)) as db, progress_bar() as show:
            _add_model(db, model, show)
            return print_info(db.info(), as_json)
    if bool(paths) == bool(csv):
        raise typer.BadParameter("give either SOURCE or --csv FILE")
    is_data_set = are_data_sets(paths or (), picture_column, id_column)
    if (prune and csv) or (text and not csv):
        raise InvalidArgumentError("--prune goes with folders and data sets, and --text with --csv")
    if (level or among) and not skip_copies:
        raise InvalidArgumentError("--level and --among go with --skip-copies")
    sources = [] if is_data_set else folders.sources(list(map(Path, paths or ())), prefix)
    schema = Schema.of(features, no_thumbnails)
    catalogue, schema = _catalogue(csv, prefix, text or (), location, schema) if csv else (None, schema)
    fields = check_changes(json_object(metadata, "--metadata"))
    data_set = (
        DataSet(paths or (), picture_column, id_column, as_text(prefix), fields) if is_data_set else None
    )
    compared_with = json_object(among, "--among")
    skip_level = check_skip_copies(level or skip_copies, compared_with)
    passed_over: list[Failure] = []
    lost_rows: list[str] = []
    report, diff, due, interrupted = IndexReport(), None, Due([], 0), False

    def fields_of(id: str) -> Mapping[str, Any]:
        return {**catalogue.fields(id), **fields} if catalogue else fields

    with open_database(location, create=schema) as db, progress_bar() as show:

        def committed(so_far: IndexReport) -> None:
            nonlocal report
            report, total = so_far, len(due.files) + len(due.hashes)
            done = report.indexed + len(report.failed) + len(report.skipped) + len(passed_over) - hidden
            if not data_set:
                show(Progress("indexing", min(done, total), total))

        def store(items: Iterator[Item | Failure]) -> IndexReport:
            return db.index(
                items if records_files else map(_without_path, items),
                skip_copies=skip_level or False,
                among=compared_with,
                merge_metadata=True,
                replace_other_origins=replace_others,
                progress=committed,
            )

        records_files = db.info().thumbnails
        if prune and not records_files:
            raise InvalidArgumentError(
                "a collection without thumbnails records no files for --prune to follow: use `delete`"
            )
        try:
            with cancelled_by_ctrl_c():
                if model is not None:
                    _add_model(db, model, show)
                if catalogue:
                    due = due_in_catalogue(db, catalogue, fields)
                elif records_files and not data_set:
                    diff = FolderDiff(db, sources, location, passed_over.append)
                    due = _due_in_folders(db, diff, prune, fields)
                else:  # each file is read, and its digest shows whether it has changed
                    walks = (folders.walk(source, location, passed_over.append) for source in sources)
                    due = Due(list(chain.from_iterable(walks)), 0)
                if skip_level:  # no file is to be skipped for a link to it
                    due.files.sort(key=lambda file: os.path.islink(file.path))
                hidden = len(passed_over)
                committed(report)
                if data_set:
                    report, lost_rows = data_set.index(db, show, store, prune)
                else:
                    report = store(_items(db, location, due, catalogue, fields_of, passed_over))
                if records_files:
                    note_companions(db, _ids_with_neighbours(diff, due.files, passed_over, prune))
        except (CancelledError, KeyboardInterrupt):
            interrupted = True
    unchanged = data_set.tally.known if data_set else due.unchanged
    report = IndexReport(
        unchanged + report.indexed,
        unchanged + report.unchanged,
        passed_over + report.failed,
        report.skipped,
        report.replaced + (diff.replaced if diff else 0),
    )
    changes = file_changes(None if interrupted else diff) | ({"missing": lost_rows} if data_set else {})
    if as_json:
        print_json(asdict(report) | changes | {"pruned": prune and not interrupted})
    else:
        has_bare_hashes = catalogue and not all(row.path for row in catalogue.rows.values())
        print_summary(report, interrupted, "record" if has_bare_hashes else "picture", not data_set)
        print_file_changes(
            changes,
            prune,
            bool(lost_rows or (diff and diff.has_stale_records)),
            "row" if data_set else "file",
        )
        if catalogue and catalogue.columns:
            say(f"Columns: {', '.join(f'{name} ({it.kind})' for name, it in catalogue.columns.items())}.")
    if data_set:
        data_set.note_repeats()
    if interrupted:
        raise typer.Exit(130)
    if not (report.indexed or report.skipped) or any(f.reason == ID_TAKEN for f in report.failed):
        raise typer.Exit(1)


def _add_model(db: PaletteDB, name: str, progress: OnProgress) -> None:
    """With no name, the collection's own, or else the default."""
    own = db.info().model
    db.add_model(name or (own.name if own else DEFAULT_MODEL), progress=progress)


def _catalogue(
    path: Path, prefix: str, texts: Sequence[str], location: str, schema: Schema
) -> tuple[Catalogue, Schema]:
    """A catalogue, and the schema for it: a new database gets `pdq` if some rows have only a hash.

    Where every row has a picture and the collection lacks the feature, a pdq column is metadata.
    """
    table = open_table(path)
    read = partial(read_catalogue, table, prefix, texts)
    if "pdq" not in table.columns:
        return read(with_hashes=False), schema
    if "pdq" in map(str.lower, texts):
        if needs_hashes(table):
            raise InvalidArgumentError("with --text pdq, each row needs an id and a path")
        return read(with_hashes=False), schema
    stored = stored_features(location)
    if "pdq" in (stored or schema.features or ()) or (stored is None and schema.thumbnails is False):
        return read(with_hashes=True), schema
    if not needs_hashes(table):
        note("The pdq column is kept as metadata. To match by its hashes, the collection needs that feature.")
        return read(with_hashes=False), schema
    if stored is not None:
        raise missing_feature("pdq")
    if schema.features:
        raise InvalidArgumentError(f"{path} has rows with only a hash, so --features needs pdq")

    from palettedb.collection.schema import DEFAULT_FEATURES

    # A feature takes its room in every record, which for a bare hash would be thousands of idle bytes.
    catalogue = read(with_hashes=True)
    features = [*(DEFAULT_FEATURES if any(row.path for row in catalogue.rows.values()) else ()), "pdq"]
    note(f"The new database's features: {', '.join(features)}. `add-feature` adds others.")
    return catalogue, Schema(features)


def _due_in_folders(db: PaletteDB, diff: FolderDiff, prune: bool, fields: Mapping[str, Any]) -> Due:
    """The files that are new, changed or without the `fields`, once the records follow those that left."""
    diff.find_moves(thorough=prune)
    if prune:
        diff.prune()
    else:
        diff.mark_stale()
    lacking = {
        id for id in (diff.unchanged if fields else ()) if not has_fields(stored_record(db, id), fields)
    }
    seen = set(diff.fresh)
    again = [file for file in (diff.files() if lacking else ()) if file.id in lacking and file not in seen]
    return Due(again + diff.fresh, len(diff.unchanged) - len(lacking))


def _ids_with_neighbours(
    diff: FolderDiff | None, files: Sequence[folders.FoundFile], passed_over: Sequence[Failure], prune: bool
) -> list[str]:
    """The ids whose companions may have changed. Only a prune looks where none is left."""
    ids = [file.id for file in files]
    if not diff:
        return ids
    places = {failure.id.rpartition("/")[0] for failure in passed_over}
    # A film has a record of its own, and so is not among those passed over.
    if changed := {id.rpartition("/")[0] for id in (*ids, *(each.id for each in diff.missing))}:
        known = (*ids, *diff.unchanged, *(each.id for each in diff.missing))
        places |= changed & {id.rpartition("/")[0] for id in known if not id.lower().endswith(_STILLS)}
    if not (prune or places):
        return []
    return [id for id in (*ids, *diff.unchanged) if prune or id.rpartition("/")[0] in places]


def _without_path(item: Item | Failure) -> Item | Failure:
    """An item whose origin still tells folders apart, but names none, and is short."""
    if isinstance(item, Failure):
        return item
    return replace(item, origin=hashlib.sha256(item.origin.encode()).hexdigest()[:10], file=None)


def _items(
    db: PaletteDB,
    location: str,
    due: Due,
    catalogue: Catalogue | None,
    fields_of: Callable[[str], Mapping[str, Any]],
    passed_over: list[Failure],
) -> Iterator[Item | Failure]:
    for file in picture_files.pictures(due.files, passed_over, location):
        item = picture_files.item_of(db, file, fields_of(file.id), is_listed=catalogue is not None)
        if isinstance(item, Failure):
            passed_over.append(item)
        else:
            yield replace(item, pdq=catalogue.rows[file.id].pdq) if catalogue else item
    if catalogue:
        # The file and not its folder, so that two partners' lists do not overwrite each other's ids.
        # A bare path would be taken for a folder that has lost its pictures.
        origin = f"list:{as_text(catalogue.path.resolve())}"
        for id in due.hashes:
            yield Item(id, None, fields_of(id), origin, pdq=catalogue.rows[id].pdq)
