"""The arguments that several commands share, and what they open."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from palettedb_cli.connections import connect_to
from palettedb_cli.output import note, progress_bar_if_needed
from palettedb_core import strict_json
from palettedb_core.api import PaletteDB
from palettedb_core.errors import InvalidArgumentError, StorageError
from palettedb_core.methods import ABOUT

if TYPE_CHECKING:
    from palettedb import Database

Location = Annotated[
    str, typer.Argument(metavar="DB", help="A database folder, or grpc://host:port[/collection].")
]
Method = Annotated[str, typer.Option("--method", "-m", help=f"One of {', '.join(ABOUT)}.")]
Count = Annotated[int, typer.Option("-k", help="How many hits.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Filter = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="JSON", help='A filter, such as \'{"price": {"lte": 100}}\'.'),
]

_ADDRESS = re.compile(r".*://.*|grpcs?:.*|(?:\S+:\d+,)?(?:[\w.-]*|\[[\w:.]+\]):\d+(?:/[\w.-]*)?")


def local_folder(name: str, remedy: str) -> Path:
    """A folder argument as a path. An address is refused, lest it become a new folder."""
    if not name:
        raise InvalidArgumentError(f"the folder's name is empty: {remedy}")
    if _ADDRESS.fullmatch(name) and not os.path.isdir(name):
        raise InvalidArgumentError(f"an address was given for a folder: {remedy}")
    return Path(name)


@contextmanager
def open_database(
    location: str,
    *,
    create: bool = False,
    readonly: bool = False,
    as_stored: bool = False,
    scratch: Path | None = None,
) -> Iterator[PaletteDB]:
    """The database in a folder or at an address. To open an earlier release's for writing migrates it.

    With `readonly`, a copy in `scratch` is migrated instead. With `as_stored`, nothing is, and only `info`,
    `check` and `backup` may be called.
    """
    if "://" in location:
        with connect_to(location) as client:
            yield client
        return

    folder = local_folder(location, "DB is a folder, or a server written as grpc://host:port")

    from palettedb_cli.compile_notice import compile_notice

    with compile_notice():
        opened: AbstractContextManager[Database]
        if as_stored:
            opened = _as_stored(folder)
        elif readonly:
            opened = _for_reading(folder, scratch)
        else:
            opened = _for_writing(folder, create)
        with opened as db:
            yield db


def _for_writing(folder: Path, create: bool) -> "Database":
    import palettedb

    with progress_bar_if_needed() as show:
        return palettedb.open(folder, create=create, progress=show)


@contextmanager
def _for_reading(folder: Path, scratch: Path | None) -> Iterator["Database"]:
    import palettedb
    from palettedb.as_stored import upgraded_copy

    with ExitStack() as stack:
        try:
            db = stack.enter_context(palettedb.open(folder, readonly=True))
        except StorageError as error:
            if error.reason != "older_format":
                raise
            _note_earlier_release(folder, "so this works on a temporary, upgraded copy")
            with progress_bar_if_needed() as show:
                db = stack.enter_context(upgraded_copy(folder, scratch, show))
        yield db


@contextmanager
def _as_stored(folder: Path) -> Iterator["Database"]:
    from palettedb.as_stored import open_as_stored
    from palettedb.collection.migration import is_outdated

    with open_as_stored(folder) as db:
        if is_outdated(db.collection.store):
            _note_earlier_release(folder, "and is left as it is")
        yield db


def _note_earlier_release(folder: Path, so: str) -> None:
    command = shlex.join(["palettedb", "upgrade", str(folder)])
    note(f"{folder} is from an earlier release, {so}. To upgrade it for good, run `{command}`.")


@contextmanager
def postgres_required() -> Iterator[None]:
    """Turns a failed import of psycopg into an error that names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != "psycopg":
            raise
        raise InvalidArgumentError("a cluster needs psycopg: pip install 'palettedb[postgres]'") from None


def json_object(texts: list[str] | None, option: str) -> dict[str, Any] | None:
    """The JSON object given to an option, or None. It is declared as a list, so that a repeat is seen."""
    if not texts:
        return None
    if len(texts) > 1:
        raise InvalidArgumentError(f"{option} is given more than once; join them in one JSON object")
    if not isinstance(value := strict_json.loads(texts[0], option), dict):
        raise InvalidArgumentError(f'{option} takes a JSON object, such as {{"room": "kitchen"}}')
    return value
