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
from palettedb_server.context import RequestContext
from palettedb_server.http.route import Jpeg, Picture, route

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
    context: RequestContext,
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
    report = context.db.index(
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
def set_metadata(context: RequestContext, body: dict[str, Any], id: str) -> None:
    """Replace a picture's metadata."""
    context.db.set_metadata(id, body)


@route("PATCH", "/v1/metadata", "UpdateMetadata")
def update_metadata(context: RequestContext, body: dict[str, Any], id: str) -> None:
    """Set these fields and keep the rest, atomically. Null removes a field."""
    context.db.update_metadata(id, body)


@route("POST", "/v1/delete", "Delete")
def delete(context: RequestContext, id: tuple[str, ...] = (), where: Where | None = None) -> Deleted:
    """Remove the pictures that each `id` names, or those that match a filter with a condition."""
    return Deleted(context.db.delete(id or None, where=where))


@route("GET", "/v1/record", "Get", reads=True)
def record(context: RequestContext, id: str) -> Record:
    """A stored record."""
    if (found := context.db.get(id)) is None:
        raise NotFoundError(f"no picture has the id {brief(id)}")
    return found


@route("GET", "/v1/thumbnail", "Thumbnail", reads=True)
def thumbnail(context: RequestContext, id: str) -> Jpeg:
    """A stored thumbnail."""
    return Jpeg(context.db.thumbnail(id))


@route("GET", "/v1/count", "Count", reads=True)
def count(context: RequestContext, where: Where | None = None) -> Counted:
    """How many pictures are stored, or match the filter."""
    return Counted(context.db.count(where))


@route("GET", "/v1/ids", "ListIds", reads=True)
def ids(
    context: RequestContext,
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
        page = _last_before(context.db, where, before, limit + 1)
        return Page(page[-limit:], len(page) > limit)
    if start and after is None:
        after = start[:-1] + chr(max(0, ord(start[-1]) - 1)) + "\U0010ffff"
    page = list(islice(context.db.ids(where, after=after), limit + 1))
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
def fields(context: RequestContext) -> Fields:
    """By metadata field, the least and the greatest value of each type that it holds."""
    return Fields(context.db.fields())


@route("POST", "/v1/choose", "Choose")
def choose(
    context: RequestContext,
    keep: tuple[str, ...] = (),
    apart: tuple[str, ...] = (),
    forget: tuple[str, ...] = (),
    unkeep: tuple[str, ...] = (),
) -> None:
    """Tell `duplicates` of keepers, and of pictures that are not duplicates. `forget` comes first."""
    context.db.choose(keep=keep, apart=apart, forget=forget, unkeep=unkeep)


@route("GET", "/v1/info", "Info", reads=True)
def info(context: RequestContext) -> Info:
    """Size, format and tuning."""
    return context.db.info()
