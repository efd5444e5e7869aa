"""The routes that search, and that look at a picture."""

from dataclasses import dataclass

from palettedb_core.api import Where
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.options import DEFAULT_K, QueryOptions
from palettedb_core.records import ColorShare
from palettedb_core.results import Box, Hit
from palettedb_core.validation import brief
from palettedb_server.context import RequestContext
from palettedb_server.http import previews
from palettedb_server.http.route import Jpeg, Picture, route


@dataclass(frozen=True, slots=True)
class Found:
    """Hits, best first."""

    hits: list[Hit]


@dataclass(frozen=True, slots=True)
class Palette:
    """The main colours, largest share first."""

    colors: tuple[ColorShare, ...]


@route("POST", "/v1/query", "Query", reads=True)
def query(
    context: RequestContext,
    picture: Picture,
    options: QueryOptions,
    like: str | None = None,
    box: Box | None = None,
) -> Found:
    """Search by the picture in the body or by the stored one `like`, or by the part of either in `box`."""
    db = context.db
    if like is not None and box is None and not picture:
        return Found(db.query(like=like, **options.keywords()))
    return Found(db.query(_subject(context, picture, like, box), **options.keywords()))


@route("POST", "/v1/query-colors", "QueryColors", reads=True)
def query_colors(
    context: RequestContext,
    colors: dict[str, float | None] | list[str],
    k: int = DEFAULT_K,
    where: Where | None = None,
    ignore_background: bool = False,
) -> Found:
    """Find pictures with about these shares of these colours: a family such as "blue", or a CSS shade."""
    return Found(context.db.query_colors(colors, k, where, ignore_background=ignore_background))


@route("POST", "/v1/colors", "Colors", reads=True)
def colors(
    context: RequestContext, picture: Picture, like: str | None = None, box: Box | None = None
) -> Palette:
    """The main colours of a picture, which is named as in a query."""
    return Palette(context.db.colors(_subject(context, picture, like, box)))


@route("POST", "/v1/preview", "Preview", reads=True)
def preview(context: RequestContext, picture: Picture, name: str = "") -> Jpeg:
    """The picture in the body as a JPEG, upright and in sRGB. An error calls it `name`."""
    return Jpeg(previews.preview(picture, brief(name) if name else "the picture"))


def _subject(context: RequestContext, picture: bytes, like: str | None, box: Box | None) -> bytes:
    if like is not None:
        if picture:
            raise InvalidArgumentError("give either a picture as the body, or like=<a stored id>")
        picture = context.db.thumbnail(like)
    if box is None:
        return picture
    if not (0 <= box.left < box.right <= 1 and 0 <= box.top < box.bottom <= 1):
        raise InvalidArgumentError("a box is [left, top, right, bottom], as fractions of the picture")
    return previews.part(picture, box)
