"""palettedb info, delete, backup, compact, check and upgrade"""

from dataclasses import asdict
from typing import Annotated

import typer

from palettedb_cli.arguments import AsJson, Filter, Location, json_object, local_folder, open_database
from palettedb_cli.output import counted, print_json, progress_bar, say
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import as_text
from palettedb_core.records import Info


def info(location: Location, as_json: AsJson = False) -> None:
    """Show a database's size, format, features and tuning."""
    with open_database(location, as_stored=True) as db:
        facts = db.info()
    print_info(facts, as_json)


def print_info(facts: Info, as_json: bool) -> None:
    if as_json:
        return print_json(asdict(facts))
    say(f"{counted(facts.count, 'picture')}, {facts.disk_bytes / 1e6:,.1f} MB on disk")
    say(f"Format {facts.format_version}, generation {facts.generation}, revision {facts.revision}")
    say(f"Features: {', '.join(facts.features)}{'' if facts.thumbnails else '; no thumbnails'}")
    for name, length in facts.vectors.items():
        say(f"Vectors named {name}: {counted(length, 'number')} each")
    if model := facts.model:
        say(f"Model: {model.name} at {model.revision[:12]}, for pictures{' and text' * model.reads_text}")
    if facts.thumbnails:
        say(f"Palettes: {'fitted to this collection' if facts.palette_fitted else 'built in'}")
    if facts.lacking_detail:
        lacking = counted(facts.lacking_detail, "picture")
        say(f"Without the fine detail that `same` needs: {lacking}. Index their files again to add it.")
    for feature, count in facts.lacking.items():
        say(f"Without the feature {feature}: {counted(count, 'record')}")
    if facts.lacking_frames:
        lacking = counted(facts.lacking_frames, "animation")
        say(f"Known by the first frame or page alone: {lacking}. Index their files again to add the rest.")
    if facts.uncounted_shards:
        say(f"What records lack is not known for {counted(facts.uncounted_shards, 'shard')}.")
    for method, parameters in facts.parameters.items():
        if parameters and facts.thumbnails and method in (facts.methods or facts.parameters):
            say(f"{method}: {', '.join(f'{name} = {value:g}' for name, value in parameters.items())}")
    for each in facts.servers:
        behind = counted(each.lag, "write")
        say(f"Server {each.address}: shard {each.shard}/{each.shards}, {each.state}, {behind} behind")


def delete(
    location: Location,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    where: Filter = None,
) -> None:
    """Remove pictures from the database. Their files are left alone."""
    wanted = list(dict.fromkeys(map(as_text, ids or ())))
    if bool(wanted) == bool(where):
        raise InvalidArgumentError("give either ids or --where")
    with open_database(location) as db:
        deleted = db.delete(wanted or None, where=json_object(where, "--where"))
    missing = f"; {counted(len(wanted) - deleted, 'id')} not found" if deleted < len(wanted) else ""
    say(f"Deleted {counted(deleted, 'picture')}{missing}.")


def backup(
    location: Location,
    destination: Annotated[str, typer.Argument(metavar="FOLDER", help="A new folder on this machine.")],
) -> None:
    """Write a compact, consistent copy in the same format, while the database stays in use."""
    folder = local_folder(destination, "a backup goes to a new folder on this machine")
    with open_database(location, as_stored=True) as db:
        db.backup(folder)
    say(f"Backed up to {destination}.")


def compact(location: Location) -> None:
    """Rewrite the file without its free space, leaving nothing of deleted or replaced pictures."""
    with open_database(location) as db, progress_bar() as show:
        before = db.info().disk_bytes
        db.compact(progress=show)
        after = db.info().disk_bytes
    say(f"Compacted from {before / 1e6:,.1f} MB to {after / 1e6:,.1f} MB.")


def check(location: Location, as_json: AsJson = False) -> None:
    """Read the whole database, and fail if anything is inconsistent."""
    with open_database(location, as_stored=True) as db, progress_bar() as show:
        report = db.check(progress=show)
    if as_json:
        print_json(asdict(report))
    else:
        for problem in report.problems:
            say(problem)
        verdict = counted(len(report.problems), "problem") if report.problems else "consistent"
        say(f"Checked {counted(report.records, 'record')}: {verdict}.")
    if report.problems:
        raise typer.Exit(1)


def upgrade(location: Location) -> None:
    """Migrate a database of an earlier release, which then cannot open it. Back it up first."""
    with open_database(location) as db:
        facts = db.info()
    say(f"Up to date: {counted(facts.count, 'picture')} in format {facts.format_version}.")
