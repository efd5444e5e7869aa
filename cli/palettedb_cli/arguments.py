"""The arguments that several commands share, and what they open."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from palettedb_cli.compile_notice import compile_notice
from palettedb_cli.connections import connect_to
from palettedb_cli.output import note, progress_bar_if_needed
from palettedb_core import extras, strict_json
from palettedb_core.api import PaletteDB
from palettedb_core.errors import InvalidArgumentError, NotFoundError, StorageError
from palettedb_core.methods import ABOUT
from palettedb_core.records import Info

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
Features = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Of a new database.  [default: copies,similar,colors,gmrf,csd]"),
]
NoThumbnails = Annotated[
    bool, typer.Option("--no-thumbnails", help="A new database keeps nothing viewable, only PDQ hashes.")
]

_NOT_AN_ADDRESS = "DB is a folder, or a server written as grpc://host:port"
_ADDRESS = re.compile(r".*://.*|grpcs?:.*|(?:\S+:\d+,)?(?:[\w.-]*|\[[\w:.]+\]):\d+(?:/[\w.-]*)?")


class Schema(NamedTuple):
    """What a new collection is to keep, and an existing one must. None leaves it open."""

    features: list[str] | None = None
    thumbnails: bool | None = None

    @classmethod
    def of(cls, features: list[str] | None, no_thumbnails: bool) -> "Schema":
        names = [name.strip() for given in features or () for name in given.split(",")]
        return cls(names or None, False if no_thumbnails else None)


ANY_SCHEMA = Schema()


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
    create: Schema | None = None,
    readonly: bool = False,
    as_stored: bool = False,
    scratch: Path | None = None,
) -> Iterator[PaletteDB]:
    """The database in a folder or at an address. To open an earlier release's for writing migrates it.

    With `readonly`, a copy in `scratch` is migrated instead. With `as_stored`, nothing is, and only `info`,
    `check` and `backup` may be called. With `create`, a folder that holds none gets one of that schema.
    """
    if "://" in location:
        with connect_to(location) as client:
            if create and create != ANY_SCHEMA:
                _require_schema(client.info(), create)
            yield client
        return

    folder = local_folder(location, _NOT_AN_ADDRESS)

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


def _require_schema(facts: Info, wanted: Schema) -> None:
    """A server's collection exists already, so the options can only be checked."""
    if wanted.thumbnails is False and facts.thumbnails:
        raise InvalidArgumentError(
            "the collection keeps thumbnails; make another with `palettedb collections --create NAME "
            "--no-thumbnails`, or start its server on a new folder with --no-thumbnails"
        )
    for name in wanted.features or ():
        if name not in facts.features:
            raise missing_feature(name)


def missing_feature(name: str) -> InvalidArgumentError:
    command = shlex.join(["palettedb", "add-feature", "DB", name])
    return InvalidArgumentError(
        f"the collection lacks the feature {name}: run `{command}`", "missing_feature"
    )


def stored_features(location: str) -> tuple[str, ...] | None:
    """A database's features, without migrating it. None where a folder holds none yet."""
    if "://" in location:
        with connect_to(location) as client:
            return client.info().features

    import palettedb

    try:
        return palettedb.info(local_folder(location, _NOT_AN_ADDRESS)).features
    except NotFoundError:
        return None


def _for_writing(folder: Path, create: Schema | None) -> "Database":
    import palettedb

    with progress_bar_if_needed() as show:
        return palettedb.open(
            folder, create=create is not None, progress=show, **(create or ANY_SCHEMA)._asdict()
        )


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


def postgres_required() -> AbstractContextManager[None]:
    return extras.required("postgres", "a cluster")


def json_object(texts: list[str] | None, option: str) -> dict[str, Any] | None:
    """The JSON object given to an option, or None. It is declared as a list, so that a repeat is seen."""
    if not texts:
        return None
    if len(texts) > 1:
        raise InvalidArgumentError(f"{option} is given more than once; join them in one JSON object")
    if not isinstance(value := strict_json.loads(texts[0], option), dict):
        raise InvalidArgumentError(f'{option} takes a JSON object, such as {{"room": "kitchen"}}')
    return value
