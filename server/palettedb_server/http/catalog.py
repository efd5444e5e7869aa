"""The routes that list, create and drop collections."""

from dataclasses import dataclass

from palettedb_server.http.route import route
from palettedb_server.visit import Visit


@dataclass(frozen=True, slots=True)
class Names:
    collections: list[str]


@route("GET", "/v1/collections", "ListCollections", reads=True)
def collections(visit: Visit) -> Names:
    """The collections that the token may use."""
    return Names(visit.collections())


@route("POST", "/v1/collections", "CreateCollection")
def create_collection(visit: Visit, name: str) -> None:
    """Make an empty collection."""
    visit.create_collection(name)


@route("DELETE", "/v1/collections", "DropCollection")
def drop_collection(visit: Visit, name: str) -> None:
    """Remove a collection with all its pictures."""
    visit.drop_collection(name)
