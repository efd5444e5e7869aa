"""How HTTP differs from Python in the verbs that search, and that look at a picture."""

from dataclasses import dataclass
from typing import Any

from palettedb_core.arguments import Id
from palettedb_core.errors import InvalidArgumentError, PictureError
from palettedb_core.options import QueryOptions
from palettedb_core.records import ColorShare
from palettedb_core.results import Box, Hit, Hits
from palettedb_core.validation import brief
from palettedb_proto import wire
from palettedb_server.context import RequestContext
from palettedb_server.http import previews
from palettedb_server.http.bodies import Upload
from palettedb_server.http.responses import Problem


@dataclass(frozen=True, slots=True)
class BatchResult:
    """One picture's hits, or why it could not be read."""

    hits: list[Hit]
    error: Problem | None = None


def query(
    context: RequestContext,
    image: Upload = b"",
    like: Id | None = None,
    box: Box | None = None,
    vector: list[float] | None = None,
    **options: Any,
) -> Hits:
    """With `box`, the search is by that part of the picture, given or stored."""
    options["vector"] = vector
    others = like, *map(options.get, ("pdq", "vector", "text", "colors"))
    if not image and box is None and any(each is not None for each in others):
        return context.db.query(like=like, **options)
    return context.db.query(_subject(context, image, like, box), **options)


def query_batch(context: RequestContext, images: list[Upload], **options: Any) -> list[BatchResult]:
    wire.check_batch_hits(len(images), QueryOptions(**options).k)
    return [
        BatchResult([], Problem(it.reason, it.message)) if isinstance(it, PictureError) else BatchResult(it)
        for it in context.db.query_batch(images, **options)
    ]


def colors(
    context: RequestContext, image: Upload = b"", like: Id | None = None, box: Box | None = None
) -> tuple[ColorShare, ...]:
    """The picture is named as in a query."""
    return context.db.colors(_subject(context, image, like, box))


def preview(context: RequestContext, image: Upload = b"", name: str = "") -> bytes:
    """The picture in the body as a JPEG, upright and in sRGB. An error calls it `name`."""
    return previews.preview(image, brief(name) if name else "the picture")


def _subject(context: RequestContext, picture: Upload, like: str | None, box: Box | None) -> Upload:
    if like is not None:
        if picture:
            raise InvalidArgumentError("give either a picture as the body, or like=<a stored id>")
        picture = context.db.thumbnail(like)
    if box is None:
        return picture
    if not (0 <= box.left < box.right <= 1 and 0 <= box.top < box.bottom <= 1):
        raise InvalidArgumentError("a box is [left, top, right, bottom], as fractions of the picture")
    return previews.part(picture, box)
