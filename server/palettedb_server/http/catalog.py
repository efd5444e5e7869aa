"""The routes that list, create and drop collections."""

from dataclasses import dataclass

from palettedb_server.context import RequestContext
from palettedb_server.http.route import route


@dataclass(frozen=True, slots=True)
class Names:
    collections: list[str]


@route("GET", "/v1/collections", "ListCollections", reads=True)
def collections(context: RequestContext) -> Names:
    """The collections that the token may use."""
    return Names(context.collections())


@route("POST", "/v1/collections", "CreateCollection")
def create_collection(context: RequestContext, name: str) -> None:
    """Make an empty collection."""
    context.create_collection(name)


@route("DELETE", "/v1/collections", "DropCollection")
def drop_collection(context: RequestContext, name: str) -> None:
    """Remove a collection with all its pictures."""
    context.drop_collection(name)
