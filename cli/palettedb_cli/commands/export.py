"""palettedb export"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from palettedb_cli.arguments import Filter, Location, json_object, open_database
from palettedb_cli.catalogue.writer import write_catalogue
from palettedb_cli.csv_output import check_target
from palettedb_cli.output import counted, note, progress_bar, say
from palettedb_core.records import Progress

_PROGRESS_STEP = 1024


def export(
    location: Location,
    csv: Annotated[Path, typer.Option(metavar="FILE", help="Write it there, or to - for stdout.")],
    where: Filter = None,
) -> None:
    """Write each record's id, PDQ hash and metadata, as `index --csv` reads them."""
    check_target(csv, as_json=False)
    matching = json_object(where, "--where")
    ids, hashes, metadata, animations = [], [], [], 0
    with open_database(location, readonly=True) as db, progress_bar() as show:
        has_hashes, total = "pdq" in db.info().features, db.count(matching)
        for record in db.records(matching):
            ids.append(record.id)
            hashes.append(record.pdq)
            metadata.append(record.metadata)
            animations += record.frames > 1
            if len(ids) % _PROGRESS_STEP == 0:
                show(Progress("exporting", len(ids), max(total, len(ids))))
    write_catalogue(csv, ids, hashes if has_hashes else None, metadata)
    (note if str(csv) == "-" else say)(f"Exported {counted(len(ids), 'record')}.")
    if lacking := hashes.count(None):
        command = shlex.join(["palettedb", "add-feature", location, "pdq"])
        note(f"Without a hash: {counted(lacking, 'record')}. Run `{command}` first.")
    if has_hashes and animations:
        note(f"With the hash of the first frame alone: {counted(animations, 'animation')}.")
