"""palettedb add-vectors"""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, TextIO

import typer

from palettedb_cli.arguments import ANY_SCHEMA, AsJson, Location, open_database
from palettedb_cli.index_output import print_summary
from palettedb_cli.output import print_json, progress_bar
from palettedb_core import strict_json
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, IndexReport, Item, Progress
from palettedb_core.validation import check_id

_LINE_LETTERS = 2**22  # room for the most vectors of the greatest length, and for metadata
_KEYS = {"id", "vectors", "metadata"}
_EXAMPLE = '{"id": "a.jpg", "vectors": {"clip": [0.1, 0.7]}}'


def add_vectors(
    location: Location,
    path: Annotated[Path, typer.Argument(metavar="FILE", help=f"JSON Lines such as {_EXAMPLE}.")],
    as_json: AsJson = False,
) -> None:
    """Give records vectors, and merge in any metadata. A new id becomes a record with no picture."""
    with (
        path.open(encoding="utf-8-sig") as file,
        open_database(location, create=ANY_SCHEMA) as db,
        progress_bar() as show,
    ):

        def committed(so_far: IndexReport) -> None:
            show(Progress("indexing", so_far.indexed + len(so_far.failed), 0))

        try:
            report = db.index(_items(file), merge_metadata=True, progress=committed)
        except UnicodeDecodeError:
            raise InvalidArgumentError(f"{path} is not UTF-8 text") from None
    if as_json:
        print_json(asdict(report))
    else:
        print_summary(report, False, "record")
    if not report.indexed:
        raise typer.Exit(1)


def _items(file: TextIO) -> Iterator[Item | Failure]:
    for number, line in enumerate(iter(lambda: file.readline(_LINE_LETTERS), ""), 1):
        if len(line) == _LINE_LETTERS:
            raise InvalidArgumentError(f"line {number} is past the limit of {_LINE_LETTERS:,} letters")
        try:
            yield from [_item(line)] if line.strip() else ()
        except InvalidArgumentError as error:
            yield Failure(f"line {number}", error.reason, error.message)


def _item(line: str) -> Item:
    given = strict_json.loads(line, "it")
    if not isinstance(given, dict) or not {"id", "vectors"} <= given.keys() <= _KEYS:
        raise InvalidArgumentError(f"it is not an object such as {_EXAMPLE}, with or without metadata")
    id = check_id(str(given["id"]) if type(given["id"]) is int else given["id"])
    return Item(id, metadata=given.get("metadata"), vectors=given["vectors"])
