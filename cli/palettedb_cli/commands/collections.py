"""palettedb collections"""

from typing import Annotated

import typer

from palettedb_cli.arguments import ANY_SCHEMA, AsJson, Features, NoThumbnails, Schema
from palettedb_cli.connections import connect_to
from palettedb_cli.output import print_json, say
from palettedb_core.errors import InvalidArgumentError


def collections(
    address: Annotated[str, typer.Argument(metavar="SERVER", help="grpc://host:port.")],
    create: Annotated[str | None, typer.Option(metavar="NAME", help="Make an empty one.")] = None,
    drop: Annotated[str | None, typer.Option(metavar="NAME", help="Remove one with its pictures.")] = None,
    features: Features = None,
    no_thumbnails: NoThumbnails = False,
    as_json: AsJson = False,
) -> None:
    """List a server's collections, after creating or dropping one."""
    if create is not None and drop is not None:
        raise InvalidArgumentError("give either --create or --drop")
    if (schema := Schema.of(features, no_thumbnails)) != ANY_SCHEMA and create is None:
        raise InvalidArgumentError("--features and --no-thumbnails go with --create")
    with connect_to(address) as client:
        if create is not None:
            client.create_collection(create, features=schema.features, thumbnails=not no_thumbnails)
        if drop is not None:
            client.drop_collection(drop)
        names = client.collections()
    if as_json:
        return print_json(names)
    for name in names:
        say(name)
