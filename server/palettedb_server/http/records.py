"""The routes that read, store and remove records. An id may hold any character, so it is a parameter."""

from collections import deque
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from palettedb_core.api import PaletteDB, Where
from palettedb_core.errors import InvalidArgumentError, NotFoundError
from palettedb_core.records import IndexReport, Info, Item, Record, Scalar
from palettedb_core.relations import Relation
from palettedb_core.validation import brief, check_count
from palettedb_server.http.route import Jpeg, Picture, route
from palettedb_server.visit import Visit

PAGE = 1000
_ORDERED_LETTERS = 100  # very long ids are in order only by their beginnings


@dataclass(frozen=True, slots=True)
class Counted:
    count: int


@dataclass(frozen=True, slots=True)
class Deleted:
    deleted: int


@dataclass(frozen=True, slots=True)
class Page:
    """Ids in order. If there are `more`, ask again with the last as `after`, or the first as `before`."""

    ids: list[str]
    more: bool


@dataclass(frozen=True, slots=True)
class Fields:
    fields: dict[str, list[Scalar]]


@route("POST", "/v1/index", "Index")
def index(
    visit: Visit,
    picture: Picture,
    id: str,
    metadata: dict[str, Any] | None = None,
    origin: str = "",
    skip_copies: bool | Relation = False,
    among: Where | None = None,
    merge_metadata: bool = False,
    replace_other_origins: bool = False,
) -> IndexReport:
    """Store the picture in the body. With `skip_copies`, only if it has no copy that matches `among`."""
    report = visit.db.index(
        [Item(id, picture, metadata, origin)],
        skip_copies=skip_copies,
        among=among,
        merge_metadata=merge_metadata,
        replace_other_origins=replace_other_origins,
    )
    for failure in report.failed:
        raise InvalidArgumentError(failure.message, failure.reason)
    return report


@route("PUT", "/v1/metadata", "SetMetadata")
def set_metadata(visit: Visit, body: dict[str, Any], id: str) -> None:
    """Replace a picture's metadata."""
    visit.db.set_metadata(id, body)


@route("PATCH", "/v1/metadata", "UpdateMetadata")
def update_metadata(visit: Visit, body: dict[str, Any], id: str) -> None:
    """Set these fields and keep the rest, atomically. Null removes a field."""
    visit.db.update_metadata(id, body)


@route("POST", "/v1/delete", "Delete")
def delete(visit: Visit, id: tuple[str, ...] = (), where: Where | None = None) -> Deleted:
    """Remove the pictures that each `id` names, or those that match a filter with a condition."""
    return Deleted(visit.db.delete(id or None, where=where))


@route("GET", "/v1/record", "Get", reads=True)
def record(visit: Visit, id: str) -> Record:
    """A stored record."""
    if (found := visit.db.get(id)) is None:
        raise NotFoundError(f"no picture has the id {brief(id)}")
    return found


@route("GET", "/v1/thumbnail", "Thumbnail", reads=True)
def thumbnail(visit: Visit, id: str) -> Jpeg:
    """A stored thumbnail."""
    return Jpeg(visit.db.thumbnail(id))


@route("GET", "/v1/count", "Count", reads=True)
def count(visit: Visit, where: Where | None = None) -> Counted:
    """How many pictures are stored, or match the filter."""
    return Counted(visit.db.count(where))


@route("GET", "/v1/ids", "ListIds", reads=True)
def ids(
    visit: Visit,
    where: Where | None = None,
    after: str | None = None,
    start: str = "",
    before: str | None = None,
    limit: int = PAGE,
) -> Page:
    """Up to `limit` ids: past the id `after`, from `start` on, or the last ones `before` an id."""
    limit = check_count(limit, "limit", PAGE)
    if before is not None:
        if after is not None or start:
            raise InvalidArgumentError("before goes with neither after nor start")
        page = _last_before(visit.db, where, before, limit + 1)
        return Page(page[-limit:], len(page) > limit)
    if start and after is None:
        after = start[:-1] + chr(max(0, ord(start[-1]) - 1)) + "\U0010ffff"
    page = list(islice(visit.db.ids(where, after=after), limit + 1))
    return Page(page[:limit], len(page) > limit)


def _last_before(db: PaletteDB, where: Where | None, id: str, count: int) -> list[str]:
    """Ids are listed only forwards, so this starts from ever shorter beginnings of the id."""
    ends = {id, next(db.ids(where, after=id), id)}
    for length in reversed(range(min(len(id), _ORDERED_LETTERS))):
        last = deque(
            takewhile(lambda each: each not in ends, db.ids(where, after=id[:length] or None)), count
        )
        if len(last) == count:
            break
    return list(last)


@route("GET", "/v1/fields", "Fields", reads=True)
def fields(visit: Visit) -> Fields:
    """By metadata field, the least and the greatest value of each type that it holds."""
    return Fields(visit.db.fields())


@route("POST", "/v1/choose", "Choose")
def choose(
    visit: Visit,
    keep: tuple[str, ...] = (),
    apart: tuple[str, ...] = (),
    forget: tuple[str, ...] = (),
    unkeep: tuple[str, ...] = (),
) -> None:
    """Tell `duplicates` of keepers, and of pictures that are not duplicates. `forget` comes first."""
    visit.db.choose(keep=keep, apart=apart, forget=forget, unkeep=unkeep)


@route("GET", "/v1/info", "Info", reads=True)
def info(visit: Visit) -> Info:
    """Size, format and tuning."""
    return visit.db.info()
