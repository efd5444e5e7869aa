"""palettedb export"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from palettedb_cli.arguments import Filter, Location, json_object, open_database
from palettedb_cli.catalogue.frames import frame_rows
from palettedb_cli.catalogue.writer import write_catalogue
from palettedb_cli.csv_output import check_target
from palettedb_cli.output import counted, note, progress_bar, say
from palettedb_core.records import Metadata, Progress

_PROGRESS_STEP = 1024


def export(
    location: Location,
    csv: Annotated[Path, typer.Option(metavar="FILE", help="Write it there, or to - for stdout.")],
    where: Filter = None,
) -> None:
    """Write each record's id, PDQ hashes and metadata, as `index --csv` reads them."""
    check_target(csv, as_json=False)
    matching = json_object(where, "--where")
    hashes: dict[str, str | None] = {}
    metadata: dict[str, Metadata] = {}
    with open_database(location, readonly=True) as db, progress_bar() as show:
        has_hashes, total = "pdq" in db.info().features, db.count(matching)
        done = bare = 0
        for done, record in enumerate(db.records(matching), 1):
            rows = {record.id: record.pdq} | frame_rows(db, record) if record.digest or record.pdq else {}
            bare += not rows
            for id, pdq in rows.items():
                hashes[id], metadata[id] = pdq, record.metadata
            if done % _PROGRESS_STEP == 0:
                show(Progress("exporting", done, max(total, done)))
    write_catalogue(csv, list(hashes), list(hashes.values()) if has_hashes else None, list(metadata.values()))
    if bare:
        note(f"Left out, with neither a picture nor a hash: {counted(bare, 'record')}.")
    done -= bare
    frames = f" and {counted(len(hashes) - done, 'later frame')}" if len(hashes) > done else ""
    (note if str(csv) == "-" else say)(f"Exported {counted(done, 'record')}{frames}.")
    if lacking := list(hashes.values()).count(None):
        command = shlex.join(["palettedb", "add-feature", location, "pdq"])
        note(f"Without a hash: {counted(lacking, 'record')}. Run `{command}` first.")
