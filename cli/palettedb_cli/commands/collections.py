"""palettedb collections"""

from typing import Annotated

import typer

from palettedb_cli.arguments import AsJson
from palettedb_cli.connections import connect_to
from palettedb_cli.output import print_json, say
from palettedb_core.errors import InvalidArgumentError


def collections(
    address: Annotated[str, typer.Argument(metavar="SERVER", help="grpc://host:port.")],
    create: Annotated[str | None, typer.Option(metavar="NAME", help="Make an empty one.")] = None,
    drop: Annotated[str | None, typer.Option(metavar="NAME", help="Remove one with its pictures.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a server's collections, after creating or dropping one."""
    if create is not None and drop is not None:
        raise InvalidArgumentError("give either --create or --drop")
    with connect_to(address) as client:
        if create is not None:
            client.create_collection(create)
        if drop is not None:
            client.drop_collection(drop)
        names = client.collections()
    if as_json:
        return print_json(names)
    for name in names:
        say(name)
