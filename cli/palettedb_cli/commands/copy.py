"""palettedb copy"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from palettedb_cli.arguments import local_folder, open_database, postgres_required
from palettedb_cli.connections import connect_to
from palettedb_cli.output import counted, progress_bar, say
from palettedb_core.api import OnProgress
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.validation import check_collection
from palettedb_datasets.names import is_postgres

if TYPE_CHECKING:
    from palettedb import Database


def copy(
    source: Annotated[str, typer.Argument(help="A database folder, grpc://host:port or postgresql://...")],
    destination: Annotated[str, typer.Argument(help="A new folder, or postgresql://...")],
    collection: Annotated[
        str | None, typer.Option(help="Its name in PostgreSQL, for servers with --collections.")
    ] = None,
) -> None:
    """Copy a database into a cluster or out of one, with its tuning. No original picture is needed."""
    name = "" if collection is None else check_collection(collection)
    if name and not (is_postgres(source) or is_postgres(destination)):
        raise InvalidArgumentError("--collection names one in PostgreSQL, and neither side is postgresql://")
    with progress_bar() as show:
        if is_postgres(destination):
            with postgres_required():
                from palettedb_cluster.transfer import copy_in

            with _as_folder(source, name, Path(tempfile.gettempdir()), show) as db:
                count = copy_in(db, destination, name, show)
        else:
            from palettedb_storage.backup import require_vacant

            folder = local_folder(destination, "a copy goes to a new folder, or to postgresql://")
            require_vacant(folder)
            nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
            with _as_folder(source, name, nearest, show) as db:
                db.backup(folder)
                count = db.count()
    say(f"Copied {counted(count, 'picture')}.")


@contextmanager
def _as_folder(source: str, name: str, scratch: Path, show: OnProgress) -> Iterator["Database"]:
    if is_postgres(source):
        with postgres_required():
            from palettedb_cluster.transfer import copied_out

        with copied_out(source, name, scratch, show) as gathered:
            yield gathered
    elif "://" in source:
        import palettedb
        from palettedb_storage import staging_folder

        with staging_folder(scratch) as backup:
            with connect_to(source) as client:
                client.backup(backup)
            with palettedb.open(backup, progress=show) as fetched:
                yield fetched
    else:
        with open_database(source, readonly=True, scratch=scratch) as db:
            yield cast("Database", db)
