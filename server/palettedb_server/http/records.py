"""How HTTP differs from Python in the verbs that store and read records."""

from collections import deque
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Annotated, Any

from palettedb_core.api import PaletteDB, Where
from palettedb_core.arguments import Bounded, Id, Ids
from palettedb_core.errors import InvalidArgumentError, NotFoundError
from palettedb_core.records import IndexReport, Item, Record
from palettedb_core.validation import brief, check_pdq
from palettedb_server.context import RequestContext
from palettedb_server.http.bodies import Upload
from palettedb_server.http.route import Download

_LIMIT = Bounded("limit", 1, 1000)
_ORDERED_LETTERS = 100  # very long ids are in order only by their beginnings


@dataclass(frozen=True, slots=True)
class Page:
    """Ids in order. If there are `more`, ask again with the last as `after`, or the first as `before`."""

    ids: list[str]
    more: bool


@dataclass(frozen=True, slots=True)
class RecordPage:
    """Records in the order of their ids. If there are `more`, ask again with the last id as `after`."""

    records: list[Record]
    more: bool


def index(
    context: RequestContext,
    id: Id,
    image: Upload | None = None,
    description: Upload | None = None,
    pdq: Annotated[str, check_pdq] | None = None,
    metadata: dict[str, Any] | None = None,
    origin: str = "",
    vectors: dict[str, list[float] | None] | None = None,
    **options: Any,
) -> IndexReport:
    """Here a request holds one item, and its failure is the request's."""
    if not isinstance(description, bytes | None):
        raise InvalidArgumentError("the description is a video or a PDF, which goes as the image")
    if image is None and description is None and pdq is None and vectors is None:
        image = b""  # an empty file, which the error then says
    report = context.db.index(
        [Item(id, image, metadata, origin, pdq=pdq, description=description, vectors=vectors)], **options
    )
    for failure in report.failed:
        raise InvalidArgumentError(failure.message, failure.reason)
    return report


def delete(context: RequestContext, id: Ids = (), **options: Any) -> int:
    return context.db.delete(id or None, **options)


def get(context: RequestContext, id: Id) -> Record:
    """Here an unknown id is an error."""
    if (found := context.db.get(id)) is None:
        raise NotFoundError(f"no picture has the id {brief(id)}")
    return found


def backup(context: RequestContext) -> Download:
    """Here the answer is the copy. Saved as `data.mdb` in a new folder, it opens as it is."""
    return context.backup()


def records(
    context: RequestContext, limit: Annotated[int, _LIMIT] = _LIMIT.most, **options: Any
) -> RecordPage:
    """Here a page has up to `limit` records."""
    page = list(islice(context.db.records(**options), _LIMIT(limit) + 1))
    return RecordPage(page[:limit], len(page) > limit)


def ids(
    context: RequestContext,
    where: Where | None = None,
    after: Id | None = None,
    start: str = "",
    before: str | None = None,
    limit: Annotated[int, _LIMIT] = _LIMIT.most,
) -> Page:
    """Here a page has up to `limit` ids: past `after`, from `start` on, or the last ones `before` an id."""
    limit = _LIMIT(limit)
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
