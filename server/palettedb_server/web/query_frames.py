"""A query file's own frames, which the page sets beside the stored ones."""

from base64 import b64encode
from dataclasses import dataclass

from palettedb.collection.viewing import moments_of
from palettedb.pictures.showing import as_jpeg
from palettedb_core.errors import LimitError
from palettedb_core.records import Extent
from palettedb_core.validation import check_at
from palettedb_server.context import RequestContext
from palettedb_server.http.bodies import Upload

AT_ONCE = 24
_SIDE = 1200


@dataclass(frozen=True, slots=True)
class QueryFrames:
    extent: Extent
    jpegs: list[str]  # in base64


def query_frames(context: RequestContext, image: Upload, at: list[float]) -> QueryFrames:
    """Many in one call, since a video is sent and decoded from its start for each."""
    if len(at) > AT_ONCE:
        raise LimitError(f"at has more than the limit of {AT_ONCE} times or pages")
    extent, images = moments_of(image, "the query", _SIDE, [check_at(each) or 0 for each in at])
    return QueryFrames(extent, [b64encode(as_jpeg(each)).decode() for each in images])
